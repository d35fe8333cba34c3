package clientpb

import (
	"errors"

	"google.golang.org/protobuf/encoding/protowire"
)

const (
	commandsInMessage, transactInCommand, commandsInTransact = 3, 26, 1
	// maxTransactDepth lets a transaction within a transaction be decoded, so that it is refused with a reply.
	maxTransactDepth = 8
	// shallowBytes is a size of message that cannot nest deeply enough to matter.
	shallowBytes = 256
)

// CheckNesting refuses an encoded ClientMessage whose transactions nest deeply. Call it before decoding what a
// stranger sent: the decoder recurses without a limit, and a megabyte could make its stack grow to hundreds.
func CheckNesting(message []byte) error {
	if len(message) <= shallowBytes {
		return nil
	}
	return checkNesting(message, commandsInMessage, 0)
}

// checkNesting follows one field of a message, which leads either to commands or to a transaction.
func checkNesting(message []byte, follow protowire.Number, depth int) error {
	if depth > maxTransactDepth {
		return errors.New("its transactions are nested")
	}
	for len(message) > 0 {
		number, kind, size := protowire.ConsumeField(message)
		if size < 0 {
			return protowire.ParseError(size)
		}
		field := message[:size]
		message = message[size:]
		if number != follow || kind != protowire.BytesType {
			continue
		}
		_, _, tagSize := protowire.ConsumeTag(field)
		inner, _ := protowire.ConsumeBytes(field[tagSize:])
		next, nextDepth := protowire.Number(transactInCommand), depth
		if follow == transactInCommand {
			next, nextDepth = commandsInTransact, depth+1
		}
		if err := checkNesting(inner, next, nextDepth); err != nil {
			return err
		}
	}
	return nil
}
