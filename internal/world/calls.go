package world

import (
	"cmp"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/ambit-net/ambit/internal/world/schema"
	"github.com/ambit-net/ambit/internal/world/spelling"
	ambitv1 "github.com/ambit-net/ambit/proto/ambit/v1"
)

func (r *typeReader) readCalls(service protoreflect.ServiceDescriptor) {
	t := r.calledType(service)
	if t == nil {
		return
	}
	for _, d := range schema.Each(service.Methods()) {
		method := r.readMethod(d)
		if other, err := t.Method(method.Name); err == nil {
			r.mistakes.addAt(d, "%s already has the call %s; rename one", t.Name, label(other.Descriptor))
			continue
		}
		t.Methods = append(t.Methods, method)
	}
}

// calledType returns the type that a service's calls belong to. A service of the game's own has none.
func (r *typeReader) calledType(service protoreflect.ServiceDescriptor) *schema.Type {
	calls := option[*ambitv1.CallsOptions](service, ambitv1.E_Calls)
	if calls == nil {
		for _, d := range schema.Each(service.Methods()) {
			if proto.HasExtension(d.Options(), ambitv1.E_Call) {
				r.mistakes.addAt(service, `%s has calls but names no entity type; add option (ambit.v1.calls).entity = "TYPE";`, service.Name())
			}
		}
		return nil
	}
	for _, t := range r.types {
		if t.Name == calls.Entity || string(t.Message.FullName()) == calls.Entity {
			return t
		}
	}
	names := spelling.Names(r.types, func(t *schema.Type) string { return t.Name })
	r.mistakes.addAt(service, "the calls of %s belong to %s, which is not an entity type; %s", service.Name(), spelling.Quote(calls.Entity), spelling.Hint(calls.Entity, names))
	return nil
}

// readMethod resolves and checks the options of a call.
func (r *typeReader) readMethod(d protoreflect.MethodDescriptor) *schema.Method {
	o := cmp.Or(option[*ambitv1.CallOptions](d, ambitv1.E_Call), &ambitv1.CallOptions{})
	r.checkEnums(d, o)
	method := &schema.Method{
		Name: string(d.Name()), Descriptor: d,
		Target:  choice[schema.Target](o.Target),
		Caller:  choice[schema.Caller](o.Caller),
		Level:   choice[schema.Level](o.Level),
		MaxRate: r.positive(d, "max_rate", o.MaxRate, 0),
	}
	r.readTeamTarget(method, o)
	if o.Caller == ambitv1.Caller_CALLER_UNSPECIFIED && method.Target == schema.ToServer {
		method.Caller = schema.ByOwner
	}
	if d.IsStreamingClient() || d.IsStreamingServer() {
		r.mistakes.addAt(d, "%s streams, but a call has one request and one reply; remove the word stream", label(d))
	}
	if method.Level != schema.Foreground && method.Target != schema.ToViewers {
		r.mistakes.addAt(d, "%s has a level, which chooses among viewers; add target: TARGET_VIEWERS, or remove it", label(d))
	}
	if method.Target != schema.ToServer && d.Output().Fields().Len() > 0 {
		r.mistakes.addAt(d, "%s returns %s, but only a call to the server has a result; return google.protobuf.Empty", label(d), d.Output().Name())
	}
	r.checkValues(d, d.Input())
	r.checkValues(d, d.Output())
	return method
}
