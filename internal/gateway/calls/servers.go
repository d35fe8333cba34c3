package calls

import (
	"slices"
	"time"

	"github.com/ambit-net/ambit/internal/gateway/session"
	"github.com/ambit-net/ambit/internal/gateway/uplink"
	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/world/schema"
)

const (
	announceEvery = time.Second
	// announcementLife is how long a gateway that has fallen silent is still sent calls.
	announcementLife = 3 * announceEvery
)

// Servers knows who serves which methods: clients of this gateway by their serve commands, and other
// gateways by their announcements. Methods are named as Type.Method.
type Servers struct {
	schema     *schema.Schema
	up         *uplink.Uplink
	local      []localServer
	remote     []remoteGateway
	announceAt time.Time
}

type localServer struct {
	session *session.Session
	methods []string
}

type remoteGateway struct {
	name    string
	methods []string
	until   time.Time
}

// Serve replaces the methods that a session serves.
func (r *Servers) Serve(s *session.Session, names []string) *clientpb.Failure {
	server := localServer{session: s}
	for _, name := range names {
		methods := slices.DeleteFunc(methodsNamed(r.schema, name), func(m typeMethod) bool { return m.Target != schema.ToServer })
		if len(methods) == 0 {
			return clientpb.Failf(clientpb.Code_CODE_INVALID, "the world has no call to the server named %q", name)
		}
		for _, m := range methods {
			server.methods = append(server.methods, m.fullName())
		}
	}
	slices.Sort(server.methods)
	server.methods = slices.Compact(server.methods)
	if i := r.indexOf(s); i >= 0 {
		r.local[i] = server
	} else {
		r.local = append(r.local, server)
	}
	r.Announce(false)
	return nil
}

// Remove is for a session that has ended.
func (r *Servers) Remove(s *session.Session) {
	if i := r.indexOf(s); i >= 0 {
		r.local = slices.Delete(r.local, i, i+1)
		r.Announce(false)
	}
}

func (r *Servers) indexOf(s *session.Session) int {
	return slices.IndexFunc(r.local, func(server localServer) bool { return server.session == s })
}

// Announce tells every gateway what this one serves, and may ask them to do the same.
func (r *Servers) Announce(asking bool) {
	r.announceAt = r.up.Now.Add(announceEvery)
	r.up.Post(&nodepb.Envelope{Route: nodepb.Route_ROUTE_GATEWAYS, Body: r.announcement(asking)})
}

func (r *Servers) announcement(asking bool) *nodepb.Envelope_ServedMethods {
	var methods []string
	for _, server := range r.local {
		methods = append(methods, server.methods...)
	}
	slices.Sort(methods)
	return &nodepb.Envelope_ServedMethods{ServedMethods: &nodepb.ServedMethods{Methods: slices.Compact(methods), Asking: asking}}
}

// Receive takes a gateway's announcement, or the question of a group whose rules want to call a server.
func (r *Servers) Receive(envelope *nodepb.Envelope) {
	from, heard := envelope.GetFrom(), envelope.GetServedMethods()
	if !envelope.GetFromGateway() && len(r.local) > 0 {
		r.up.Post(&nodepb.Envelope{Route: nodepb.Route_ROUTE_GRAIN, To: from, Body: r.announcement(false)})
	}
	if !envelope.GetFromGateway() || from == r.up.Name {
		return
	}
	r.remote = slices.DeleteFunc(r.remote, func(g remoteGateway) bool { return g.name == from })
	r.remote = append(r.remote, remoteGateway{from, heard.GetMethods(), r.up.Now.Add(announcementLife)})
	if heard.GetAsking() && len(r.local) > 0 {
		r.Announce(false)
	}
}

func (r *Servers) housekeep() {
	r.remote = slices.DeleteFunc(r.remote, func(g remoteGateway) bool { return r.up.Now.After(g.until) })
	if len(r.local) > 0 && !r.up.Now.Before(r.announceAt) {
		r.Announce(false)
	}
}

// pickGateway returns a gateway that serves any of the methods, or "". It goes by the entity, so that an entity's
// calls reach one server and stay in order.
func (r *Servers) pickGateway(entity uint64, methods []typeMethod) string {
	serves := func(served []string) bool {
		return slices.ContainsFunc(methods, func(m typeMethod) bool { return slices.Contains(served, m.fullName()) })
	}
	var names []string
	if slices.ContainsFunc(r.local, func(server localServer) bool { return serves(server.methods) }) {
		names = append(names, r.up.Name)
	}
	for _, g := range r.remote {
		if serves(g.methods) {
			names = append(names, g.name)
		}
	}
	if len(names) == 0 {
		return ""
	}
	slices.Sort(names)
	return names[entity%uint64(len(names))]
}

// pickServer returns a session that serves a method on a map, or nil. It goes by the high bits of the
// entity's id, since the low bits chose the gateway.
func (r *Servers) pickServer(entity uint64, method, mapName string) *session.Session {
	var able []*session.Session
	for _, server := range r.local {
		if slices.Contains(server.methods, method) && server.session.AllowsMap(mapName) {
			able = append(able, server.session)
		}
	}
	if len(able) == 0 {
		return nil
	}
	return able[entity>>32%uint64(len(able))]
}

// nextGateway returns another gateway that serves a method and has yet to decline a call, or "".
func (r *Servers) nextGateway(method string, declinedBy []string) (next string) {
	for _, g := range r.remote {
		if slices.Contains(g.methods, method) && !slices.Contains(declinedBy, g.name) {
			next = max(next, g.name)
		}
	}
	return next
}
