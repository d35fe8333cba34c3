package client

import (
	"errors"

	"github.com/ambit-net/ambit/internal/proto/clientpb"
)

// Transact makes up to 16 of [Set], [Own], [Spawn] and [Destroy] take effect together or not at all, wherever their
// entities are. A Set may write only transactional fields. It needs the server role.
//
// The reply has [Reply.Replies]. If a command is refused, the [Error] is that command's and has its Index.
type Transact struct{ Commands []Command }

func (t Transact) encode() (*clientpb.Command, error) {
	transact := &clientpb.Transact{}
	for i, command := range t.Commands {
		if command == nil {
			return nil, errorOf(clientpb.Invalid(errors.New("the command is nil")).At(i))
		}
		encoded, err := command.encode()
		if err != nil {
			return nil, errorOf(failureOf(err).At(i))
		}
		transact.Commands = append(transact.Commands, encoded)
	}
	return &clientpb.Command{Op: &clientpb.Command_Transact{Transact: transact}}, nil
}
