package sim

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/ambit-net/ambit/internal/client/replica"
	"github.com/ambit-net/ambit/internal/proto/clientpb"
)

// thing is an entity that a server has spawned, with all that was asked of it.
type thing struct {
	id uint64
	// rover things may be sent out of view. The others never leave the yard.
	rover bool
	// left is set once something was asked that may take it out of view, and doomed once that was its end.
	left, doomed bool
	parents      []*thing

	writes   []*write
	settings settings
}

// mayHaveLeft follows attachments, which over time may have gone round in a cycle.
func (t *thing) mayHaveLeft() bool {
	for carriers, i := []*thing{t}, 0; i < len(carriers); i++ {
		if carriers[i].left {
			return true
		}
		for _, parent := range carriers[i].parents {
			if !slices.Contains(carriers, parent) {
				carriers = append(carriers, parent)
			}
		}
	}
	return false
}

// crates is the workload of servers that spawn, write, move, attach and destroy things.
type crates struct {
	unchecked
	*history
	things []*thing
	byID   map[uint64]*thing
	births []*birth
}

func startCrates(h *history) workload {
	c := &crates{history: h, byID: map[uint64]*thing{}}
	for _, w := range h.servers {
		c.spawnThing(w)
		c.spawnThing(w)
	}
	h.eachServer(c.command)
	h.watch(pick(h.trial, yard, yard, yard, cellar))
	return c
}

func (c *crates) hear(w *witness, event replica.Event) {
	if event.Kind != replica.Remove || c.byID[event.Entity.ID] == nil {
		return
	}
	// A player who was out of touch for longer than linger has nothing left to see from.
	elsewhere := func(p *player) bool { return p.user == w.user && (p.strayed || c.ledger.last[p.avatar] != nil) }
	// An entity whose hand-over is held up for 15 s is taken out of view until it arrives.
	t := c.byID[event.Entity.ID]
	heldUp := c.lull && !event.Destroyed
	if !t.mayHaveLeft() && !heldUp && !slices.ContainsFunc(c.players, elsewhere) {
		c.fail(flickered, "%s lost %x, which never left its view", w.user, t.id)
	}
}

func (c *crates) mayEnd(f *fact) bool { return c.byID[f.id] != nil && c.byID[f.id].doomed }

func (c *crates) finish() {
	c.checkBirths()
	for _, t := range c.things {
		c.checkWrites(t)
		c.checkSettings(t)
	}
}

func (c *crates) command(w *witness) {
	if len(c.things) == 0 {
		return
	}
	t := pick(c.trial, c.things...)
	switch n := c.IntN(100); {
	case n < 5:
		c.spawnThing(w)
	case n < 12:
		c.playWithSpark(w)
	case n < 35:
		c.shift(w, t)
	case n < 42 && t.rover:
		t.left, t.doomed = true, true
		c.issue(w, &attempt{}, c.withUsedKey(w, destroy(t.id)), func(*clientpb.Reply) {
			if c.ledger.living[t.id] != nil {
				c.fail(unstored, "the destroy of %x was acknowledged, and it is still stored", t.id)
			}
		})
	case n < 50 && t.rover:
		t.left = true
		hidden := c.chance(0.5)
		c.settle(w, &t.settings, "hidden", strconv.FormatBool(hidden), hide(t.id, hidden))
	case n < 55:
		owner := pick(c.trial, "", "player0", "player1")
		c.settle(w, &t.settings, "owner", owner, own(t.id, owner))
	case n < 62:
		c.attach(w, t, pick(c.trial, c.things...))
	default:
		for range pick(c.trial, 1, 1, 3) {
			c.increment(w, t)
		}
	}
}

func (c *crates) shift(w *witness, t *thing) {
	onMap, to := yard, c.inYard()
	if t.rover {
		t.left = true
		onMap, to = c.anywhere()
	}
	if c.chance(0.5) {
		w.do(move(t.id, to), ignore)
	} else {
		c.settle(w, &t.settings, "map", onMap, teleport(t.id, onMap, to))
	}
}

// attach is for rovers alone: what is carried may be put down anywhere.
func (c *crates) attach(w *witness, t, parent *thing) {
	if t.rover {
		t.left, t.parents = true, append(t.parents, parent)
		c.issue(w, &attempt{}, attach(t.id, parent.id), ignore)
	}
}

// birth is a spawn.
type birth struct {
	attempt
	id uint64
}

func (c *crates) spawnThing(w *witness) {
	b, typeName := &birth{}, pick(c.trial, "Crate", "Crate", "Crate", "Crate", "Crate", "Beacon")
	c.births = append(c.births, b)
	serial := len(c.births)
	command := spawn(typeName, yard, c.inYard(), "", number("birth", serial))
	c.issue(w, &b.attempt, c.withUsedKey(w, command), func(reply *clientpb.Reply) {
		switch id := reply.GetId(); {
		case b.id != 0 && b.id != id:
			c.fail(repeated, "one spawn made both %x and %x", b.id, id)
		case c.ledger.latest(id) == nil:
			c.fail(unstored, "the spawn of %x was acknowledged, and it is not stored", id)
		case c.ledger.latest(id).value("birth").N != int64(serial):
			c.fail(unstored, "a spawn was acknowledged with %x, which another spawn made", id)
		case b.id == 0:
			b.id = id
			c.byID[id] = &thing{id: id, rover: c.chance(0.4)}
			c.things = append(c.things, c.byID[id])
		}
	})
}

func (c *crates) checkBirths() {
	made, placed := map[int64]uint64{}, 0
	for _, facts := range []map[uint64]*fact{c.ledger.living, c.ledger.last} {
		for _, id := range sortedKeys(facts) {
			switch n := facts[id].value("birth").N; {
			case facts[id].header.GetName() != "":
				placed++
			case n == 0:
			case made[n] != 0:
				c.fail(repeated, "one spawn made both %x and %x", made[n], id)
			case c.births[n-1].refused:
				c.fail(misreported, "a spawn was refused, and made %x", id)
			default:
				made[n] = id
			}
		}
	}
	if placed > 1 {
		c.fail(repeated, "the placed entity was made %d times", placed)
	}
}

// write adds one to an entity's count and a token to its log.
type write struct {
	attempt
	token string
	// expects is the count on which it is conditional, or -1.
	expects int
}

// tokenMark starts each token, and is in the encoding of a log nowhere else.
const tokenMark = "<"

func (c *crates) increment(w *witness, t *thing) {
	wr := &write{token: fmt.Sprintf("%s%d-----------|", tokenMark, c.commands), expects: -1}
	op := &clientpb.Set{Edits: []*clientpb.Edit{
		{Field: "count", Change: &clientpb.Edit_Add{Add: "1"}},
		{Field: "log", Change: &clientpb.Edit_Append{Append: `["` + wr.token + `"]`}},
	}}
	if c.chance(0.3) {
		wr.expects = int(c.ledger.latest(t.id).value("count").N) + c.IntN(2)
		op.Conditions = []*clientpb.Write{number("count", wr.expects)}
	}
	t.writes = append(t.writes, wr)
	c.issue(w, &wr.attempt, c.withUsedKey(w, set(t.id, op)), func(*clientpb.Reply) {
		if f := c.ledger.living[t.id]; f != nil && !strings.Contains(f.value("log").Data, wr.token) {
			c.fail(unstored, "the write %s to %x was acknowledged, and is not stored", wr.token, t.id)
		}
	})
}

func (c *crates) checkWrites(t *thing) {
	f := c.ledger.latest(t.id)
	log := f.value("log").Data
	if count, tokens := f.value("count").N, strings.Count(log, tokenMark); count != int64(tokens) {
		c.fail(repeated, "%x has the count %d, and %d tokens", t.id, count, tokens)
	}
	// behind holds, for each writer, the place of its latest write that later ones must follow.
	behind := map[*witness]int{}
	for _, wr := range t.writes {
		before, _, applied := strings.Cut(log, wr.token)
		switch place := strings.Count(before, tokenMark); {
		case !applied:
			// The record that ends an entity need not hold its last writes.
			if wr.ok && c.ledger.living[t.id] != nil {
				c.fail(unstored, "the write %s to %x was acknowledged, and is lost", wr.token, t.id)
			}
		case strings.Count(log, wr.token) > 1:
			c.fail(repeated, "the write %s to %x was applied twice", wr.token, t.id)
		case wr.refused:
			c.fail(misreported, "the write %s to %x was refused, and applied", wr.token, t.id)
		case wr.expects >= 0 && wr.expects != place:
			c.fail(misreported, "the write %s to %x required the count %d, and met %d", wr.token, t.id, wr.expects, place)
		case place < behind[wr.by]:
			c.fail(reordered, "the write %s to %x overtook an earlier one", wr.token, t.id)
		case wr.straight:
			behind[wr.by] = place
		}
	}
}

// checkSettings wants each aspect of a thing to be as the last command left it.
func (c *crates) checkSettings(t *thing) {
	f := c.ledger.living[t.id]
	if f == nil {
		return
	}
	c.checkSetting(t.settings, f, "owner", "", f.header.GetOwner())
	c.checkSetting(t.settings, f, "hidden", "false", strconv.FormatBool(f.header.GetHidden()))
	if len(t.parents) == 0 {
		c.checkSetting(t.settings, f, "map", yard, f.group.Map)
	}
}
