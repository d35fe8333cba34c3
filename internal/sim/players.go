package sim

import (
	"fmt"
	"time"

	"github.com/ambit-net/ambit/internal/clientpb"
	"github.com/ambit-net/ambit/internal/schema"
)

// player is a user who walks an avatar about, and may leave and log in again.
type player struct {
	// witness is nil while the player is away.
	*witness
	user, avatarType string
	avatar           uint64
	// strayed is set once the player may have lost sight of the yard.
	strayed bool
	// hasty is set once the player has left with a login under way.
	hasty bool
}

func (h *history) addPlayer(user string) {
	p := &player{user: user, avatarType: pick(h.trial, "Pawn", "Mount")}
	h.players = append(h.players, p)
	h.logIn(p)
	h.every(200*time.Millisecond, func() { h.playOn(p) })
}

// logIn takes up the avatar that the player still has, or spawns one.
func (h *history) logIn(p *player) {
	w := h.connect(p.user, clientpb.Role_ROLE_PLAYER)
	p.witness = w
	var follow func(id uint64, tries int)
	var spawnAvatar func(tries int)
	follow = func(id uint64, tries int) {
		p.avatar = id
		w.follow(id, func() { spawnAvatar(tries) })
	}
	spawnAvatar = func(tries int) {
		if tries == 0 {
			return
		}
		w.do(spawn(p.avatarType, yard, h.inYard(), ""), func(reply *clientpb.Reply) {
			if reply.GetFailure() == nil {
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

func (h *history) playOn(p *player) {
	switch n := h.IntN(100); {
	case p.witness == nil:
		if n < 20 {
			h.logIn(p)
		}
	case n < 3:
		p.strayed, p.hasty = true, p.hasty || !p.Replica.Synced()
		if h.chance(0.9) && !h.long {
			p.Close()
		} else {
			p.Vanish()
		}
		p.witness = nil
	case p.Replica.Entity(p.avatar) == nil:
	case n < 6:
		p.strayed = true
		onMap, to := h.anywhere()
		h.writers[0].do(teleport(p.avatar, onMap, to), func(*clientpb.Reply) {})
	default:
		op := &clientpb.Set{At: clientpb.PointAt(h.inYard())}
		if n < 30 {
			op.Fields = []*clientpb.Write{number("mood", n)}
		}
		command := set(p.avatar, op)
		command.Quiet = true
		p.do(command, nil)
	}
}

// playersSettled wants on_disconnect applied to what the absent own, and to nothing of those present.
func (h *history) playersSettled() error {
	for _, p := range h.players {
		present, avatars := p.witness != nil && !p.Replica.Ended(), 0
		for _, id := range sortedKeys(h.ledger.living) {
			f := h.ledger.living[id]
			if f.header.GetOwner() != p.user || f.typ.OnDisconnect == schema.Keep {
				continue
			}
			if avatars++; avatars > f.typ.PlayerSpawns {
				return fmt.Errorf("%s has %d avatars", p.user, avatars)
			}
			if present == f.header.GetParked() {
				return fmt.Errorf("%s is present: %v, and its %s %x is parked: %v", p.user, present, f.typ.Name, id, f.header.GetParked())
			}
		}
	}
	return nil
}
