package session

import (
	"errors"

	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/world/schema"
)

// A client may give values in protobuf's encoding. They become JSON here, so the rest of the cluster knows one form.
// The command names its entity's type, since the gateway may not have the entity, and must not reveal whether it has.

// toJSON rewrites a command in place.
func (s *Session) toJSON(command *clientpb.Command) *clientpb.Failure {
	w := s.registry.World
	c := converter{schema: w.Schema}
	if err := c.command(command); err != nil {
		return clientpb.Invalid(err)
	}
	if c.converted && command.SizeVT() > w.Limits.MessageBytes {
		return clientpb.Failf(clientpb.Code_CODE_TOO_LARGE, "as JSON, the command is larger than the limit message_bytes, %d", w.Limits.MessageBytes)
	}
	if c.method != nil {
		if s.binaryCalls == nil {
			s.binaryCalls = map[uint64]*schema.Method{}
		}
		s.binaryCalls[command.GetNumber()] = c.method
	}
	return nil
}

// convertResult gives a call's result the form that its arguments had. The reply may be nil.
func (s *Session) convertResult(number uint64, reply *clientpb.Reply) {
	method := s.binaryCalls[number]
	if method == nil {
		return
	}
	delete(s.binaryCalls, number)
	if reply.GetResult() == "" {
		return
	}
	data, err := method.ResultToData(reply.GetResult())
	reply.Result, reply.ResultData = "", data
	if err != nil {
		reply.Failure = clientpb.Failf(clientpb.Code_CODE_UNKNOWN, "the result is not that of %s for the type that the command names", method.Name)
	}
}

type converter struct {
	schema    *schema.Schema
	converted bool
	// method is set if the command is a call with args_data.
	method *schema.Method
}

func (c *converter) command(command *clientpb.Command) error {
	typeName := command.GetType()
	command.Type = ""
	switch op := command.GetOp().(type) {
	case *clientpb.Command_Set:
		return errors.Join(c.writes(typeName, op.Set.GetFields()), c.writes(typeName, op.Set.GetConditions()), c.edits(typeName, op.Set.GetEdits()))
	case *clientpb.Command_Spawn:
		return c.writes(op.Spawn.GetType(), op.Spawn.GetFields())
	case *clientpb.Command_Call:
		return c.call(typeName, op.Call)
	case *clientpb.Command_Transact:
		for _, part := range op.Transact.GetCommands() {
			if err := c.command(part); err != nil {
				return err
			}
		}
	}
	return nil
}

func (c *converter) typeNamed(name string) (*schema.Type, error) {
	c.converted = true
	if name == "" {
		return nil, errors.New("a command with a value in binary needs the type of its entity")
	}
	return c.schema.Type(name)
}

func (c *converter) convert(typeName, fieldName string, data []byte, toJSON func(*schema.Field, []byte) (string, error)) (string, error) {
	typ, err := c.typeNamed(typeName)
	if err != nil {
		return "", err
	}
	field, err := typ.Field(fieldName)
	if err != nil {
		return "", err
	}
	return toJSON(field, data)
}

func (c *converter) writes(typeName string, writes []*clientpb.Write) error {
	for _, write := range writes {
		if value, isBinary := write.GetValue().(*clientpb.Write_Data); isBinary {
			text, err := c.convert(typeName, write.GetField(), value.Data, (*schema.Field).DataToJSON)
			if err != nil {
				return err
			}
			write.Value = &clientpb.Write_Json{Json: text}
		}
	}
	return nil
}

func (c *converter) edits(typeName string, edits []*clientpb.Edit) error {
	for _, edit := range edits {
		var text string
		var err error
		switch change := edit.GetChange().(type) {
		case *clientpb.Edit_AppendData:
			text, err = c.convert(typeName, edit.GetField(), change.AppendData, (*schema.Field).DataToJSON)
			edit.Change = &clientpb.Edit_Append{Append: text}
		case *clientpb.Edit_RemoveData:
			text, err = c.convert(typeName, edit.GetField(), change.RemoveData, (*schema.Field).DataToJSON)
			edit.Change = &clientpb.Edit_Remove{Remove: text}
		case *clientpb.Edit_PutData:
			text, err = c.convert(typeName, edit.GetField(), change.PutData, (*schema.Field).DataToJSON)
			edit.Change = &clientpb.Edit_Put{Put: text}
		case *clientpb.Edit_DeleteData:
			text, err = c.convert(typeName, edit.GetField(), change.DeleteData, (*schema.Field).KeysToJSON)
			edit.Change = &clientpb.Edit_Delete{Delete: text}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (c *converter) call(typeName string, call *clientpb.Call) error {
	if call.GetArgsData() == nil {
		return nil
	}
	typ, err := c.typeNamed(typeName)
	if err != nil {
		return err
	}
	c.method, err = typ.Method(call.GetMethod())
	if err != nil {
		return err
	}
	call.Args, err = c.method.ArgsToJSON(call.GetArgsData())
	call.ArgsData = nil
	return err
}
