package sim

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/ambit-net/ambit/client"
	"github.com/ambit-net/ambit/game"
	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/world/schema"
)

// lockOut is how long a name or a place may stay held for a spawn that will never come.
const lockOut = 15 * time.Second

// player is a user who walks an avatar about, and may leave and log in again.
type player struct {
	// witness is nil while the player is away.
	*witness
	user, avatarType string
	avatar           uint64
	// strayed is set once the player may have lost sight of the yard.
	strayed bool
	// leftMidLogin is set once the player has left with a login under way.
	leftMidLogin bool
	// lacksAvatar is set if the player had no avatar when the world came to rest.
	lacksAvatar bool
}

func (p *player) present() bool { return p.witness != nil && !p.Replica.Ended() }

// avatars is the workload of players.
type avatars struct {
	unchecked
	*history
	// churn is the chance that a player leaves, each time that it acts.
	churn float64
}

// startPlayers adds up to two players, who seldom leave.
func startPlayers(h *history) workload {
	a := &avatars{history: h, churn: 0.03}
	for range h.IntN(3) {
		a.addPlayer(pick(h.trial, "Pawn", "Mount"))
	}
	return a
}

// startLobby adds players who keep leaving, and come back at about the time when linger ends.
func startLobby(h *history) workload {
	a := &avatars{history: h, churn: 0.25}
	h.world.Linger = pick(h.trial, 300*time.Millisecond, time.Second)
	for range 1 + h.IntN(3) {
		a.addPlayer(pick(h.trial, "Pawn", "Mount", "Mount", "Ghost"))
	}
	h.watch(yard)
	return a
}

func (a *avatars) addPlayer(avatarType string) {
	p := &player{user: fmt.Sprint("player", len(a.players)), avatarType: avatarType}
	a.players = append(a.players, p)
	a.logIn(p)
	a.every(200*time.Millisecond, func() { a.playOn(p) })
}

func (a *avatars) placeFor(p *player) [3]float64 {
	if p.avatarType == "Ghost" {
		return a.clearOfBorders()
	}
	return a.inYard()
}

// logIn takes up the avatar that the player still has, or spawns one.
func (a *avatars) logIn(p *player) {
	w := a.connect(p.user, clientpb.Role_ROLE_PLAYER)
	p.witness = w
	var spawnAvatar func(tries int)
	follow := func(id uint64, tries int) {
		p.avatar = id
		w.follow(id, func() { spawnAvatar(tries) })
	}
	spawnAvatar = func(tries int) {
		if tries == 0 {
			return
		}
		w.do(spawn(p.avatarType, yard, a.placeFor(p), ""), func(reply *clientpb.Reply) {
			if succeeded(reply) {
				follow(reply.GetId(), tries-1)
			} else {
				spawnAvatar(tries - 1)
			}
		})
	}
	if p.avatar != 0 {
		follow(p.avatar, 2)
	} else {
		spawnAvatar(2)
	}
}

func (a *avatars) playOn(p *player) {
	switch n := a.IntN(100); {
	case p.witness == nil:
	case a.chance(a.churn):
		a.leave(p)
	case p.Replica.Entity(p.avatar) == nil:
	case n < 3 && p.avatarType != "Ghost":
		p.strayed = true
		onMap, to := a.anywhere()
		a.servers[0].do(teleport(p.avatar, onMap, to), ignore)
	case n < 6:
		// A second avatar, which it may have only if the first is gone.
		p.do(spawn(p.avatarType, yard, a.placeFor(p), ""), ignore)
	default:
		op := &clientpb.Set{At: clientpb.PointAt(a.placeFor(p))}
		if n < 30 && p.avatarType != "Ghost" {
			op.Fields = []*clientpb.Write{number("mood", n)}
		}
		command := set(p.avatar, op)
		command.Quiet = true
		p.do(command, nil)
	}
}

func (a *avatars) leave(p *player) {
	p.strayed, p.leftMidLogin = true, p.leftMidLogin || !p.Replica.Synced()
	if a.chance(0.9) && !a.long {
		p.Close()
	} else {
		p.Vanish()
	}
	p.witness = nil
	away := pick(a.trial, 0, a.world.Linger) + a.between(0, 600*time.Millisecond)
	a.After(away, func() {
		if a.busy {
			a.logIn(p)
		}
	})
}

func (a *avatars) mayEnd(ent *entity) bool {
	return ent.typ.OnDisconnect == schema.Destroy && a.mayHaveBeenGone(ent.header.GetOwner())
}

// mayHaveBeenGone reports whether the cluster may rightly have taken a user for gone.
func (h *history) mayHaveBeenGone(user string) bool {
	return h.cutOff || h.delayed || slices.ContainsFunc(h.players, func(p *player) bool { return p.user == user && p.strayed })
}

// owned returns the entities of a type that a user owns.
func owned(entities map[uint64]*entity, user, typeName string) []*entity {
	var found []*entity
	for _, ent := range entities {
		if ent.header.GetOwner() == user && ent.typ.Name == typeName {
			found = append(found, ent)
		}
	}
	slices.SortFunc(found, func(a, b *entity) int { return cmp.Compare(a.id, b.id) })
	return found
}

func (a *avatars) stored() {
	for _, p := range a.players {
		if own := owned(a.oracle.living, p.user, p.avatarType); len(own) > 1 {
			a.fail(twinned, "%s has both %x and %x", p.user, own[0].id, own[1].id)
		}
	}
}

// unsettled wants on_disconnect applied to what the absent own, and to nothing of those present.
func (a *avatars) unsettled(entities map[uint64]*entity) error {
	for _, p := range a.players {
		own := owned(entities, p.user, p.avatarType)
		if len(own) > 1 {
			return twinned.errorf("%s has both %x and %x", p.user, own[0].id, own[1].id)
		}
		if len(own) == 1 && p.present() == own[0].header.GetParked() {
			return mistimed.errorf("%s is present: %v, and its %s %x is parked: %v", p.user, p.present(), p.avatarType, own[0].id, p.present())
		}
		p.lacksAvatar = len(own) == 0
	}
	return nil
}

// finish has each player that has no avatar spawn one.
func (a *avatars) finish() {
	for _, p := range a.players {
		if !p.present() || !p.lacksAvatar {
			continue
		}
		a.retryUntil(p.witness, spawn(p.avatarType, yard, a.placeFor(p), ""), lockOut, barred, func(reply *clientpb.Reply) bool {
			return succeeded(reply) || len(owned(a.oracle.living, p.user, p.avatarType)) > 0
		})
	}
}

// badgeRules gives a player a badge for as long as it is online. A hook that runs twice, out of order or never
// leaves the wrong number.
func badgeRules() *game.Logic {
	rules := &game.Logic{}
	rules.OnJoin(yard, func(c game.Context, p game.Player) {
		_, err := c.Spawn(client.Spawn{Type: "Badge", Owner: p.User})
		must(err)
	})
	rules.OnLeave(yard, func(c game.Context, p game.Player) {
		for _, id := range p.Owned["Badge"] {
			must(c.Send(client.Destroy{ID: id}))
		}
	})
	return rules
}

// badges checks what badgeRules make of the players of another workload.
type badges struct {
	unchecked
	*history
}

func startBadges(h *history) workload { return badges{history: h} }

func (b badges) mayEnd(ent *entity) bool {
	return ent.typ.Name == "Badge" && b.mayHaveBeenGone(ent.header.GetOwner())
}

func (b badges) stored() {
	for _, p := range b.players {
		if own := owned(b.oracle.living, p.user, "Badge"); len(own) > 1 {
			b.fail(mistimed, "OnJoin ran twice for %s with no OnLeave between, and made %x and %x", p.user, own[0].id, own[1].id)
		}
	}
}

func (b badges) unsettled(entities map[uint64]*entity) error {
	for _, p := range b.players {
		if own := owned(entities, p.user, "Badge"); p.present() != (len(own) == 1) {
			return mistimed.errorf("%s is present: %v, and has %d badges", p.user, p.present(), len(own))
		}
	}
	return nil
}
