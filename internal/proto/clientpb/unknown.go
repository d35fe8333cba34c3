package clientpb

import "google.golang.org/protobuf/reflect/protoreflect"

// Parts of a command may be stored as they came, such as an input that waits. No limit counts a field that this build
// does not know, and a group refuses to load a record that has one. So such a field must get no further than the gateway.

// DropUnknown removes the fields that this build does not know, at any depth.
func (c *Command) DropUnknown() {
	// Moves and inputs come in every tick, and are spared the reflection.
	if !c.IsMove() && !c.isKnownInput() {
		dropUnknown(c.ProtoReflect())
	}
}

func (c *Command) isKnownInput() bool {
	input := c.GetInput()
	return input != nil && len(c.unknownFields)+len(input.unknownFields)+len(input.Sightings) == 0
}

func dropUnknown(message protoreflect.Message) {
	message.SetUnknown(nil)
	message.Range(func(field protoreflect.FieldDescriptor, value protoreflect.Value) bool {
		switch {
		case field.Message() == nil:
		case field.IsList():
			for i := range value.List().Len() {
				dropUnknown(value.List().Get(i).Message())
			}
		default:
			dropUnknown(value.Message())
		}
		return true
	})
}
