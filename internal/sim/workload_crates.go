package sim

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/ambit-net/ambit/internal/client/replica"
	"github.com/ambit-net/ambit/internal/proto/clientpb"
)

// crate is an entity that a server has spawned, with all that was asked of it.
type crate struct {
	id uint64
	// rover crates may be sent out of view. The others never leave the yard.
	rover bool
	// left is set once something was asked that may take it out of view, and doomed once that was its end.
	left, doomed bool
	parents      []*crate
	writes       []*write
}

// mayHaveLeft follows attachments, which over time may have gone round in a cycle.
func (cr *crate) mayHaveLeft() bool {
	for carriers, i := []*crate{cr}, 0; i < len(carriers); i++ {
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

// crates is the workload of servers that spawn, write, move, attach and destroy crates.
type crates struct {
	unchecked
	*history
	all    []*crate
	byID   map[uint64]*crate
	births []*birth
}

func startCrates(h *history) workload {
	c := &crates{history: h, byID: map[uint64]*crate{}}
	for _, w := range h.servers {
		c.spawnCrate(w)
		c.spawnCrate(w)
	}
	h.eachServer(c.command)
	h.watch(pick(h.trial, yard, yard, yard, cellar))
	return c
}

func (c *crates) observe(w *witness, event replica.Event) {
	if event.Kind != replica.Remove || c.byID[event.Entity.ID] == nil {
		return
	}
	// A player who was out of touch for longer than linger has nothing left to see from.
	elsewhere := func(p *player) bool { return p.user == w.user && (p.strayed || c.oracle.last[p.avatar] != nil) }
	// An entity whose hand-over is held up for 15 s is taken out of view until it arrives.
	cr := c.byID[event.Entity.ID]
	heldUp := c.lull && !event.Destroyed
	if !cr.mayHaveLeft() && !heldUp && !slices.ContainsFunc(c.players, elsewhere) {
		c.fail(flickered, "%s lost %x, which never left its view", w.user, cr.id)
	}
}

func (c *crates) mayEnd(ent *entity) bool { return c.byID[ent.id] != nil && c.byID[ent.id].doomed }

func (c *crates) finish() {
	c.checkBirths()
	for _, cr := range c.all {
		c.checkWrites(cr)
		c.checkSettings(cr)
	}
}

func (c *crates) command(w *witness) {
	if len(c.all) == 0 {
		return
	}
	cr := pick(c.trial, c.all...)
	switch n := c.IntN(100); {
	case n < 5:
		c.spawnCrate(w)
	case n < 12:
		c.playWithSpark(w)
	case n < 35:
		c.shift(w, cr)
	case n < 42 && cr.rover:
		cr.left, cr.doomed = true, true
		c.issue(w, &attempt{}, c.withUsedKey(w, destroy(cr.id)), func(*clientpb.Reply) {
			if c.oracle.living[cr.id] != nil {
				c.fail(unstored, "the destroy of %x was acknowledged, and it is still stored", cr.id)
			}
		})
	case n < 50 && cr.rover:
		cr.left = true
		hidden := c.chance(0.5)
		c.issueSetting(w, "hidden", strconv.FormatBool(hidden), hide(cr.id, hidden))
	case n < 55:
		owner := pick(c.trial, "", "player0", "player1")
		c.issueSetting(w, "owner", owner, own(cr.id, owner))
	case n < 62:
		c.attach(w, cr, pick(c.trial, c.all...))
	default:
		for range pick(c.trial, 1, 1, 3) {
			c.increment(w, cr)
		}
	}
}

func (c *crates) shift(w *witness, cr *crate) {
	onMap, to := yard, c.inYard()
	if cr.rover {
		cr.left = true
		onMap, to = c.anywhere()
	}
	switch {
	case c.chance(0.5):
		c.issueSetting(w, "map", onMap, teleport(cr.id, onMap, to))
	case cr.rover:
		w.do(move(cr.id, to), ignore)
	default:
		c.moveInYard(w, cr.id)
	}
}

// attach is for rovers alone: what is carried may be put down anywhere.
func (c *crates) attach(w *witness, cr, parent *crate) {
	if cr.rover {
		cr.left, cr.parents = true, append(cr.parents, parent)
		c.issue(w, &attempt{}, attach(cr.id, parent.id), ignore)
	}
}

// birth is a spawn.
type birth struct {
	attempt
	id uint64
}

func (c *crates) spawnCrate(w *witness) {
	b, typeName := &birth{}, pick(c.trial, "Crate", "Crate", "Crate", "Crate", "Crate", "Beacon", "Satchel", "Satchel")
	c.births = append(c.births, b)
	serial := len(c.births)
	command := spawn(typeName, yard, c.inYard(), "", number("birth", serial))
	c.issue(w, &b.attempt, c.withUsedKey(w, command), func(reply *clientpb.Reply) {
		switch id := reply.GetId(); {
		case b.id != 0 && b.id != id:
			c.fail(repeated, "one spawn made both %x and %x", b.id, id)
		case c.oracle.latest(id) == nil:
			c.fail(unstored, "the spawn of %x was acknowledged, and it is not stored", id)
		case c.oracle.latest(id).value("birth").N != int64(serial):
			c.fail(unstored, "a spawn was acknowledged with %x, which another spawn made", id)
		case b.id == 0:
			b.id = id
			// A satchel goes out of view with each change of owner.
			c.byID[id] = &crate{id: id, rover: c.chance(0.4), left: typeName == "Satchel"}
			c.all = append(c.all, c.byID[id])
		}
	})
}

func (c *crates) checkBirths() {
	made, placed := map[int64]uint64{}, 0
	for _, entities := range []map[uint64]*entity{c.oracle.living, c.oracle.last} {
		for _, id := range sortedKeys(entities) {
			switch n := entities[id].value("birth").N; {
			case entities[id].header.GetName() != "":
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

func (c *crates) increment(w *witness, cr *crate) {
	wr := &write{token: fmt.Sprintf("%s%d-----------|", tokenMark, c.commands), expects: -1}
	op := &clientpb.Set{Edits: []*clientpb.Edit{
		{Field: "count", Change: &clientpb.Edit_Add{Add: "1"}},
		{Field: "log", Change: &clientpb.Edit_Append{Append: `["` + wr.token + `"]`}},
	}}
	if c.chance(0.3) {
		wr.expects = int(c.oracle.latest(cr.id).value("count").N) + c.IntN(2)
		op.Conditions = []*clientpb.Write{number("count", wr.expects)}
	}
	cr.writes = append(cr.writes, wr)
	c.issue(w, &wr.attempt, c.withUsedKey(w, set(cr.id, op)), func(*clientpb.Reply) {
		if ent := c.oracle.living[cr.id]; ent != nil && !strings.Contains(ent.value("log").Data, wr.token) {
			c.fail(unstored, "the write %s to %x was acknowledged, and is not stored", wr.token, cr.id)
		}
	})
}

func (c *crates) checkWrites(cr *crate) {
	ent := c.oracle.latest(cr.id)
	log := ent.value("log").Data
	if count, tokens := ent.value("count").N, strings.Count(log, tokenMark); count != int64(tokens) {
		c.fail(repeated, "%x has the count %d, and %d tokens", cr.id, count, tokens)
	}
	// behind holds, for each writer, the place of its latest write that later ones must follow.
	behind := map[*witness]int{}
	for _, wr := range cr.writes {
		before, _, applied := strings.Cut(log, wr.token)
		switch place := strings.Count(before, tokenMark); {
		case !applied:
			// The record that ends an entity need not hold its last writes.
			if wr.ok && c.oracle.living[cr.id] != nil {
				c.fail(unstored, "the write %s to %x was acknowledged, and is lost", wr.token, cr.id)
			}
		case strings.Count(log, wr.token) > 1:
			c.fail(repeated, "the write %s to %x was applied twice", wr.token, cr.id)
		case wr.refused:
			c.fail(misreported, "the write %s to %x was refused, and applied", wr.token, cr.id)
		case wr.expects >= 0 && wr.expects != place:
			c.fail(misreported, "the write %s to %x required the count %d, and met %d", wr.token, cr.id, wr.expects, place)
		case place < behind[wr.by]:
			c.fail(reordered, "the write %s to %x overtook an earlier one", wr.token, cr.id)
		case wr.firstTry:
			behind[wr.by] = place
		}
	}
}

// checkSettings wants each aspect of a crate to be as the last command left it.
func (c *crates) checkSettings(cr *crate) {
	ent := c.oracle.living[cr.id]
	if ent == nil {
		return
	}
	c.checkSetting(ent, "owner", "", ent.header.GetOwner())
	c.checkSetting(ent, "hidden", "false", strconv.FormatBool(ent.header.GetHidden()))
	if len(cr.parents) == 0 {
		c.checkSetting(ent, "map", yard, ent.group.Map)
	}
}
