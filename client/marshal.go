package client

import "github.com/ambit-net/ambit/internal/proto/clientpb"

// MarshalCommand returns a command as the protocol's Command message, without a number.
// It is how game logic speaks the same commands as a client.
func MarshalCommand(command Command) ([]byte, error) {
	var encoded clientpb.Command
	if err := command.encode(&encoded); err != nil {
		return nil, err
	}
	return encoded.MarshalVT()
}
