package sim

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/ambit-net/ambit/internal/clientpb"
)

// thing is an entity that a writer has spawned, with all that was asked of it.
type thing struct {
	id uint64
	// rover things may be sent out of view. The others never leave the yard.
	rover bool
	// left is set once something was asked that may take it out of view, and doomed once that was its end.
	left, doomed bool
	parents      []*thing

	writes   []*write
	settings []*setting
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

// attempt is a command, with all its repeats, and what its sender came to know of it.
type attempt struct {
	by *witness
	// sent and answered order it among all commands and replies.
	sent, answered int
	// ok means that it was applied, and refused that it surely was not. Neither may be known.
	ok, refused bool
	// straight is set if it was applied at the first try, over an unbroken connection.
	straight bool
}

// issue sends a command, perhaps with a key. One with a key is repeated while its fate is unknown,
// and sometimes afterwards.
func (h *history) issue(w *witness, a *attempt, command *clientpb.Command, applied func(*clientpb.Reply)) {
	h.commands++
	a.by, a.sent = w, h.commands
	if h.chance(0.5) {
		command.Key = strconv.Itoa(a.sent)
	}
	var send func(repeats int)
	doubtful, breaks, connected := false, w.breaks, w.Replica.Synced()
	send = func(repeats int) {
		w.do(command.CloneVT(), func(reply *clientpb.Reply) {
			code := reply.GetFailure().GetCode()
			if h.commands++; !a.ok {
				a.answered = h.commands
			}
			// A copy that the network has made may be applied after the original was turned away.
			doubtful = doubtful || code == clientpb.Code_CODE_UNKNOWN || code == clientpb.Code_CODE_UNAVAILABLE && h.repeats
			a.ok, a.straight = a.ok || code == 0, a.straight || code == 0 && repeats == 0 && connected && w.breaks == breaks
			if a.refused = !a.ok && !doubtful; code == 0 {
				applied(reply)
			}
			if command.GetKey() != "" && repeats < 2 && (passing(reply) || h.busy && h.chance(0.2)) {
				h.later(w, h.between(0, 300*time.Millisecond), func() {
					a.refused = false
					send(repeats + 1)
				})
			}
		})
	}
	send(0)
}

func (h *history) command(w *witness) {
	if len(h.things) == 0 {
		return
	}
	t := pick(h.trial, h.things...)
	switch n := h.IntN(100); {
	case n < 5:
		h.spawnThing(w)
	case n < 12:
		h.playWithSpark(w)
	case n < 35:
		h.shift(w, t)
	case n < 42 && t.rover:
		t.left, t.doomed = true, true
		h.issue(w, &attempt{}, destroy(t.id), func(*clientpb.Reply) {
			if h.ledger.living[t.id] != nil {
				h.fail(unstored, "the destroy of %x was acknowledged, and it is still stored", t.id)
			}
		})
	case n < 50 && t.rover:
		t.left = true
		hidden := h.chance(0.5)
		h.settle(w, t, "hidden", strconv.FormatBool(hidden), hide(t.id, hidden))
	case n < 55:
		owner := pick(h.trial, "", "player0", "player1")
		h.settle(w, t, "owner", owner, own(t.id, owner))
	case n < 62:
		h.attach(w, t, pick(h.trial, h.things...))
	default:
		for range pick(h.trial, 1, 1, 3) {
			h.increment(w, t)
		}
	}
}

func (h *history) shift(w *witness, t *thing) {
	onMap, to := yard, h.inYard()
	if t.rover {
		t.left = true
		onMap, to = h.anywhere()
	}
	if h.chance(0.5) {
		w.do(move(t.id, to), func(*clientpb.Reply) {})
	} else {
		h.settle(w, t, "map", onMap, teleport(t.id, onMap, to))
	}
}

// attach is for rovers alone: what is carried may be put down anywhere.
func (h *history) attach(w *witness, t, parent *thing) {
	if t.rover {
		t.left, t.parents = true, append(t.parents, parent)
		h.issue(w, &attempt{}, attach(t.id, parent.id), func(*clientpb.Reply) {})
	}
}

// birth is a spawn.
type birth struct {
	attempt
	id uint64
}

func (h *history) spawnThing(w *witness) {
	b, typeName := &birth{}, pick(h.trial, "Crate", "Crate", "Crate", "Crate", "Crate", "Beacon")
	h.births = append(h.births, b)
	command := spawn(typeName, yard, h.inYard(), "", number("birth", len(h.births)))
	h.issue(w, &b.attempt, command, func(reply *clientpb.Reply) {
		switch id := reply.GetId(); {
		case b.id != 0 && b.id != id:
			h.fail(repeated, "one spawn made both %x and %x", b.id, id)
		case h.ledger.latest(id) == nil:
			h.fail(unstored, "the spawn of %x was acknowledged, and it is not stored", id)
		case b.id == 0:
			b.id = id
			h.byID[id] = &thing{id: id, rover: h.chance(0.4)}
			h.things = append(h.things, h.byID[id])
		}
	})
}

func (h *history) checkBirths() {
	made, placed := map[int64]uint64{}, 0
	for _, facts := range []map[uint64]*fact{h.ledger.living, h.ledger.last} {
		for _, id := range sortedKeys(facts) {
			switch n := facts[id].value("birth").N; {
			case facts[id].header.GetName() != "":
				placed++
			case n == 0:
			case made[n] != 0:
				h.fail(repeated, "one spawn made both %x and %x", made[n], id)
			case h.births[n-1].refused:
				h.fail(misreported, "a spawn was refused, and made %x", id)
			default:
				made[n] = id
			}
		}
	}
	if placed > 1 {
		h.fail(repeated, "the placed entity was made %d times", placed)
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

func (h *history) increment(w *witness, t *thing) {
	wr := &write{token: fmt.Sprintf("%s%d-----------|", tokenMark, h.commands), expects: -1}
	op := &clientpb.Set{Edits: []*clientpb.Edit{
		{Field: "count", Change: &clientpb.Edit_Add{Add: "1"}},
		{Field: "log", Change: &clientpb.Edit_Append{Append: `["` + wr.token + `"]`}},
	}}
	if h.chance(0.3) {
		wr.expects = int(h.ledger.latest(t.id).value("count").N) + h.IntN(2)
		op.Conditions = []*clientpb.Write{number("count", wr.expects)}
	}
	t.writes = append(t.writes, wr)
	h.issue(w, &wr.attempt, set(t.id, op), func(*clientpb.Reply) {
		if f := h.ledger.living[t.id]; f != nil && !strings.Contains(f.value("log").Data, wr.token) {
			h.fail(unstored, "the write %s to %x was acknowledged, and is not stored", wr.token, t.id)
		}
	})
}

func (h *history) checkWrites(t *thing) {
	f := h.ledger.latest(t.id)
	log := f.value("log").Data
	if count, tokens := f.value("count").N, strings.Count(log, tokenMark); count != int64(tokens) {
		h.fail(repeated, "%x has the count %d, and %d tokens", t.id, count, tokens)
	}
	// behind holds, for each writer, the place of its latest write that later ones must follow.
	behind := map[*witness]int{}
	for _, wr := range t.writes {
		before, _, applied := strings.Cut(log, wr.token)
		switch place := strings.Count(before, tokenMark); {
		case !applied:
			// The record that ends an entity need not hold its last writes.
			if wr.ok && h.ledger.living[t.id] != nil {
				h.fail(unstored, "the write %s to %x was acknowledged, and is lost", wr.token, t.id)
			}
		case strings.Count(log, wr.token) > 1:
			h.fail(repeated, "the write %s to %x was applied twice", wr.token, t.id)
		case wr.refused:
			h.fail(misreported, "the write %s to %x was refused, and applied", wr.token, t.id)
		case wr.expects >= 0 && wr.expects != place:
			h.fail(misreported, "the write %s to %x required the count %d, and met %d", wr.token, t.id, wr.expects, place)
		case place < behind[wr.by]:
			h.fail(reordered, "the write %s to %x overtook an earlier one", wr.token, t.id)
		case wr.straight:
			behind[wr.by] = place
		}
	}
}

// setting is a command that replaces one aspect of an entity.
type setting struct {
	attempt
	aspect, value string
}

func (h *history) settle(w *witness, t *thing, aspect, value string, command *clientpb.Command) {
	s := &setting{aspect: aspect, value: value}
	t.settings = append(t.settings, s)
	h.issue(w, &s.attempt, command, func(*clientpb.Reply) {})
}

// checkSettings wants each aspect to be as some command left it that no acknowledged one surely followed.
func (h *history) checkSettings(t *thing) {
	f := h.ledger.living[t.id]
	if f == nil {
		return
	}
	h.checkSetting(t, "owner", "", f.header.GetOwner())
	h.checkSetting(t, "hidden", "false", strconv.FormatBool(f.header.GetHidden()))
	if len(t.parents) == 0 {
		h.checkSetting(t, "map", yard, f.group.Map)
	}
}

func (h *history) checkSetting(t *thing, aspect, initial, stored string) {
	explains := func(s *setting) bool {
		return s.aspect == aspect && s.value == stored && !s.refused && !slices.ContainsFunc(t.settings, func(later *setting) bool {
			return later.aspect == aspect && later.ok && s.ok && (later.sent > s.answered || later.sent > s.sent && later.by == s.by && s.straight)
		})
	}
	if !explains(&setting{attempt{ok: true}, aspect, initial}) && !slices.ContainsFunc(t.settings, explains) {
		h.fail(unstored, "%x is stored with %s %q, which is not what the last command made it", t.id, aspect, stored)
	}
}
