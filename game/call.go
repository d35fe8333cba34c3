package game

import (
	"errors"
	"strings"
	"time"

	"github.com/ambit-net/ambit/client"
	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/world/logic"
	"github.com/ambit-net/ambit/internal/world/schema"
)

// Call is a call to the server.
type Call struct {
	// From is the user who called, and is empty for game logic.
	From string
	// SeenAt is when the caller saw the world, if it said. It is the caller's own word.
	SeenAt time.Time
	// Origin is where the entity stood on its owner's screen, if the owner used [predict.Manager.Aim]. That is up to
	// a step or two behind the entity's position, and never further. For any other call it is the position.
	Origin client.Point
	// sightings is a pointer so that a Call can be compared.
	sightings *[]*clientpb.Sighting
	args      string
}

func callOf(call logic.Call) Call {
	return Call{From: call.From, SeenAt: call.SeenAt, Origin: call.Origin, sightings: &call.Sightings, args: call.Args}
}

// Args reads the arguments into a protobuf message, or anything that takes their JSON.
func (c Call) Args(into any) error { return schema.JSONToGo([]byte(c.args), into) }

// Handle answers a TARGET_SERVER method in the entity's own group, in place of any serving client.
// The result is a protobuf message or anything that encodes to its JSON. An error reaches the caller
// with its [client.Code], or else as invalid, and undoes all that the handler did. The reply waits until
// the handler's changes are stored, and a call that is repeated with its key gets the same reply without running again.
// A handler whose reply depends on a request passes the reply on to a [ReplyContinuation].
func (l *Logic) Handle(typeName, method string, run func(Context, Entity, Call) (any, error)) {
	handler := func(s logic.Scope, e logic.Entity, call logic.Call) (string, *clientpb.Failure) {
		result, err := run(Context{scope: s}, Entity{scope: s, held: e}, callOf(call))
		if err != nil || result == nil {
			return "", failureOf(err)
		}
		text, err := schema.GoToJSON(result)
		must(err)
		return text, nil
	}
	l.forType("handler "+method, typeName, func(typ *schema.Type, rules *logic.TypeRules) error {
		m, err := typ.Method(method)
		switch {
		case err != nil:
			return err
		case m.Target != schema.ToServer:
			return errors.New("only a method with TARGET_SERVER has a handler")
		case rules.Handlers[method] != nil:
			return errors.New("the method has a handler already")
		case rules.Handlers == nil:
			rules.Handlers = map[string]logic.Handler{}
		}
		rules.Handlers[method] = handler
		return nil
	})
}

const codePrefix = "CODE_"

func failureOf(err error) *clientpb.Failure {
	if err == nil {
		return nil
	}
	failure := clientpb.Invalid(err)
	if code, ok := errors.AsType[client.Code](err); ok {
		if number, known := clientpb.Code_value[codePrefix+strings.ToUpper(string(code))]; known {
			failure.Code = clientpb.Code(number)
		}
	}
	if detailed, ok := err.(*client.Error); ok { //nolint:errorlint // A wrapped one keeps its wrapper's words.
		failure.Message = detailed.Message
	}
	return failure
}

// errorOf gives a group's refusal the form that it would have at a client.
func errorOf(err error) error {
	if refusal, ok := errors.AsType[logic.RefusalError](err); ok {
		code := strings.ToLower(strings.TrimPrefix(refusal.GetCode().String(), codePrefix))
		detailed := &client.Error{Code: client.Code(code), Message: refusal.GetMessage()}
		if refusal.Index != nil {
			detailed.Index = new(int(refusal.GetIndex()))
		}
		return detailed
	}
	return err
}
