package behaviour_test

import (
	"strings"
	"testing"
	"time"

	"github.com/ambit-net/ambit/client"
)

// Each list of codes is for a Sailor that is the user's own, another's, another's and hidden, and destroyed.
const (
	allowed     = "ok ok ok not_found"
	serversOnly = "forbidden forbidden forbidden forbidden"
	ifSeen      = "ok ok not_found not_found"
	byOwner     = "ok not_authority not_found not_found"
)

var entityOps = []struct {
	name                      string
	command                   func(id client.ID) client.Command
	player, spectator, server string
}{
	{"follow", func(id client.ID) client.Command { return client.View{Follow: id} }, "ok forbidden not_found not_found", ifSeen, allowed},
	{"pin", func(id client.ID) client.Command { return client.Pin{ID: id, Level: foreground} }, ifSeen, ifSeen, allowed},
	{
		"move", func(id client.ID) client.Command { return client.Set{ID: id, At: new(east(1))} },
		byOwner, serversOnly, "ok not_authority not_authority not_found",
	},
	{
		"set a client's field", func(id client.ID) client.Command { return client.Set{ID: id, Fields: fields{"motto": "x"}} },
		byOwner, serversOnly, "ok not_authority not_authority not_found",
	},
	{
		"edit a server's field", func(id client.ID) client.Command {
			return client.Set{ID: id, Edits: []client.Edit{{Field: "kit.coins", Add: 1}}}
		},
		"not_authority not_authority not_found not_found", serversOnly, allowed,
	},
	{"call as the owner", func(id client.ID) client.Command { return say(id, "Sing", "") }, "ok forbidden not_found not_found", serversOnly, allowed},
	{"call as a server", func(id client.ID) client.Command { return say(id, "Whisper", "") }, "forbidden forbidden not_found not_found", serversOnly, allowed},
	{"get", func(id client.ID) client.Command { return client.Get{ID: id} }, serversOnly, serversOnly, allowed},
	{"teleport", func(id client.ID) client.Command { return client.Teleport{ID: id, At: here} }, serversOnly, serversOnly, allowed},
	{"attach", func(id client.ID) client.Command { return client.Attach{ID: id} }, serversOnly, serversOnly, allowed},
	{"sleep", func(id client.ID) client.Command { return client.Sleep{ID: id} }, serversOnly, serversOnly, allowed},
	{"wake", func(id client.ID) client.Command { return client.Wake{ID: id} }, serversOnly, serversOnly, allowed},
	{"hide", func(id client.ID) client.Command { return client.Hide{ID: id} }, serversOnly, serversOnly, allowed},
	{"show", func(id client.ID) client.Command { return client.Show{ID: id} }, serversOnly, serversOnly, allowed},
	{"own", func(id client.ID) client.Command { return client.Own{ID: id, Owner: "heir"} }, serversOnly, serversOnly, allowed},
	{"destroy", func(id client.ID) client.Command { return client.Destroy{ID: id} }, "forbidden forbidden not_found not_found", serversOnly, allowed},
}

func eachRole(t *testing.T, story func(s *scene, role client.Role, pick func(player, spectator, server string) string)) {
	t.Parallel()
	for i, role := range []client.Role{client.Player, client.Spectator, client.Server} {
		t.Run(string(role), func(t *testing.T) {
			play(t, func(s *scene) {
				story(s, role, func(player, spectator, server string) string { return []string{player, spectator, server}[i] })
			})
		})
	}
}

func TestEveryOpOnAnEntityIsCheckedForEveryRole(t *testing.T) {
	eachRole(t, func(s *scene, role client.Role, pick func(_, _, _ string) string) {
		p := s.join("ann", role)
		ids := s.spawnMany(4, func(i int) client.Spawn {
			return client.Spawn{Type: "Sailor", Map: s.coast, At: here, Owner: either(i == 0, p.user, "bob")}
		})
		hidden, destroyed := ids[2], ids[3]
		s.server.do(client.Hide{ID: hidden})
		s.server.do(client.Destroy{ID: destroyed})
		p.look(client.View{Follow: ids[0]})
		for _, op := range entityOps {
			var codes, messages []string
			for _, id := range ids {
				_, err := p.try(op.command(id))
				if codes = append(codes, codeOf(err)); err != nil && (id == hidden || id == destroyed) {
					messages = append(messages, strings.ReplaceAll(err.Error(), id.String(), ""))
				}
			}
			s.equal(op.name, strings.Join(codes, " "), pick(op.player, op.spectator, op.server))
			if role != client.Server && len(messages) == 2 {
				s.equal(op.name+" on a hidden entity, beside one that does not exist", messages[0], messages[1])
			}
		}
	})
}

func TestEveryOtherOpIsCheckedForEveryRole(t *testing.T) {
	eachRole(t, func(s *scene, role client.Role, pick func(_, _, _ string) string) {
		const ok, no = "ok", "forbidden"
		p := s.join("ann", role)
		for _, op := range []struct {
			command                   client.Command
			player, spectator, server string
		}{
			{client.View{Map: s.coast}, no, ok, ok},
			{client.Spawn{Type: "Sailor", Map: s.coast}, ok, no, ok},
			{client.Spawn{Type: "Dinghy", Map: s.coast, Name: "skiff"}, no, no, ok},
			{client.Spawn{Type: "Barrel", Map: s.coast}, no, no, ok},
			{client.Get{Map: s.coast, Name: "rum"}, no, no, ok},
			{client.List{Map: s.coast}, no, no, ok},
			{client.Serve{}, no, no, ok},
			{client.Answer{Ticket: 1}, no, no, "not_found"},
			{client.Presence{}, no, no, ok},
			{client.Drop{Map: s.wreck("a")}, no, no, ok},
			{client.Kick{User: "nobody"}, no, no, ok},
			{client.Ping{}, ok, ok, ok},
			{client.Renew{Token: s.token("ann", role, time.Hour)}, ok, ok, ok},
			{client.Renew{Token: s.token("bob", role, time.Hour)}, no, no, no},
			{client.Renew{Token: s.token("ann", client.Server, time.Hour)}, no, no, ok},
			{client.Renew{Token: "not a token"}, no, no, no},
		} {
			if _, err := p.try(op.command); codeOf(err) != pick(op.player, op.spectator, op.server) {
				s.Errorf("%T%+v: got %v, want %s", op.command, op.command, err, pick(op.player, op.spectator, op.server))
			}
		}
	})
}

func TestTheMapsClaimBindsEveryCommand(t *testing.T) {
	eachRole(t, func(s *scene, role client.Role, _ func(_, _, _ string) string) {
		p := s.join("ann", role, s.caves, s.wreck("a")+"*")
		inside := s.server.do(client.Spawn{Type: "Sailor", Map: s.caves, Owner: p.user}).ID
		outside := s.server.do(client.Spawn{Type: "Sailor", Map: s.coast, Owner: p.user}).ID
		p.look(client.View{Follow: inside})
		for _, op := range entityOps {
			if _, err := p.try(op.command(outside)); codeOf(err) != either(op.name == "pin", "not_found", "forbidden") {
				s.Errorf("%s on another map: got %v", op.name, err)
			}
		}
		for _, command := range []client.Command{
			client.View{Map: s.coast}, client.View{Map: s.wreck("b")}, client.Spawn{Type: "Dinghy", Map: s.coast},
			client.Get{Map: s.coast, Name: "rum"}, client.List{Map: s.coast}, client.Drop{Map: s.wreck("b")},
			client.Teleport{ID: inside, Map: s.coast}, client.Attach{ID: inside, Parent: outside},
		} {
			p.refused(command, client.ErrForbidden, "")
		}
		if role != client.Spectator {
			p.do(client.Spawn{Type: "Dinghy", Map: s.wreck("a") + "x"})
		}
		s.server.do(say(outside, "Whisper", "from another map"))
		s.server.do(say(inside, "Whisper", "marker"))
		p.awaitEvent(inside, "call Whisper marker")
		p.heard(outside, "")
	})
}

func TestAViewDoesNotFollowAnEntityToAForbiddenMap(t *testing.T) {
	eachRole(t, func(s *scene, role client.Role, _ func(_, _, _ string) string) {
		p, secret := s.join("ann", role, s.caves), s.spawn("Barrel", here, nil)
		sailor := s.server.do(client.Spawn{Type: "Sailor", Map: s.caves, At: here, Owner: p.user}).ID
		p.look(client.View{Follow: sailor})
		s.server.do(client.Teleport{ID: sailor, Map: s.coast, At: here})
		p.awaitGone(sailor)
		p.refused(client.View{Follow: sailor}, client.ErrForbidden, "token")
		p.heard(sailor, "", "add", "remove out_of_view")
		p.heard(secret, "")
	})
}

func TestARenewalWithFewerMapsEndsTheViewsOfTheOthers(t *testing.T) {
	play(t, func(s *scene) {
		barrel, v := s.spawn("Barrel", here, nil), s.join("viewer", client.Spectator)
		v.look(client.View{Map: s.coast, At: here})
		// A follow that is still under way must not outlive the old token either.
		answered := false
		v.Send(client.View{Follow: barrel}, func(client.Reply, error) { answered = true })
		v.do(client.Renew{Token: s.token("viewer", client.Spectator, time.Hour, s.caves)})
		s.until("the follow is answered", func() bool { return answered })
		s.until("the replica is empty", func() bool { return len(v.Entities()) == 0 })
		v.look(client.View{Map: s.caves})
		v.heard(barrel, "", "add", "remove out_of_view")
	})
}
