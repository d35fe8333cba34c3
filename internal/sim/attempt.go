package sim

import (
	"slices"
	"strconv"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/ambit-net/ambit/internal/proto/clientpb"
)

// attempt is a command, with all its repeats, and what its sender came to know of it.
type attempt struct {
	by      *witness
	command *clientpb.Command
	// sent and answered order it among all commands and replies.
	sent, answered int
	// ok means that it was applied, and refused that it surely was not. Neither may be known.
	ok, refused bool
	// firstTry is set if the command was applied at the first try, over an unbroken connection.
	firstTry bool
	// heard, if set, is given every reply.
	heard func(*clientpb.Reply)
}

// overBefore reports whether the attempt's outcome was known before another was sent, so that the two cannot race.
func (a *attempt) overBefore(other *attempt) bool {
	return (a.ok || a.refused) && a.answered < other.sent
}

// issue sends a command, perhaps with a key. One with a key is repeated while its fate is unknown,
// and sometimes afterwards.
func (h *history) issue(w *witness, a *attempt, command *clientpb.Command, applied func(*clientpb.Reply)) {
	if command.GetKey() == "" && h.chance(0.5) {
		command.Key = strconv.Itoa(h.commands + 1)
	}
	if command.GetKey() != "" && len(command.GetSet().GetEdits()) > 0 && h.commands%2 == 0 {
		// Only servers edit here, and only entities that are stored.
		command.KeyFor = 3600
	}
	h.try(w, a, command, applied)
}

// try is issue with the command's key, or lack of one, as it is.
func (h *history) try(w *witness, a *attempt, command *clientpb.Command, applied func(*clientpb.Reply)) {
	h.commands++
	a.by, a.command = w, command
	a.sent = h.commands
	if command.GetKey() != "" {
		w.keyed = append(w.keyed, a)
	}
	var send func(repeats int)
	var maybeApplied bool
	breaks, connected := w.breaks, w.Replica.Synced()
	send = func(repeats int) {
		w.do(command.CloneVT(), func(reply *clientpb.Reply) {
			code := reply.GetFailure().GetCode()
			h.commands++
			if !a.ok {
				a.answered = h.commands
			}
			// A copy that the network has made may be applied after the original was refused.
			maybeApplied = maybeApplied || code == clientpb.Code_CODE_UNKNOWN || code == clientpb.Code_CODE_UNAVAILABLE && h.repeats
			a.ok = a.ok || code == 0
			a.firstTry = a.firstTry || code == 0 && repeats == 0 && connected && w.breaks == breaks
			a.refused = !a.ok && !maybeApplied
			if a.heard != nil {
				a.heard(reply)
			}
			if code == 0 {
				h.acknowledged(a, reply)
				applied(reply)
			}
			if command.GetKey() == "" || repeats == 2 || !temporary(reply) && (!h.busy || h.chance(0.8)) {
				return
			}
			h.later(w, h.between(0, 300*time.Millisecond), func() {
				if a.sent >= h.keysFrom {
					a.refused = false
					send(repeats + 1)
				}
			})
		})
	}
	send(0)
}

func (h *history) acknowledged(a *attempt, reply *clientpb.Reply) {
	if a.command.GetSpawn() != nil {
		h.spawned[reply.GetId()] = true
		return
	}
	if a.command.GetKey() == "" {
		return
	}
	for _, other := range a.by.keyed {
		shares := other.command.GetKey() == a.command.GetKey() && other.command.GetId() == a.command.GetId()
		if shares && other.ok && other.sent >= h.keysFrom && !proto.Equal(other.command, a.command) {
			h.fail(confused, "both %v and %v were acknowledged", other.command, a.command)
		}
	}
}

// withUsedKey sometimes gives a command the key of another, as a careless game does.
func (h *history) withUsedKey(w *witness, command *clientpb.Command) *clientpb.Command {
	if len(w.keyed) > 0 && h.chance(0.15) {
		command.Key = pick(h.trial, w.keyed...).command.GetKey()
	}
	return command
}

// retryUntil sends a command each second until its reply will do, and fails if none does within the limit.
func (h *history) retryUntil(w *witness, command *clientpb.Command, limit time.Duration, broken guaranteeError, willDo func(*clientpb.Reply) bool) {
	w.do(command.CloneVT(), func(reply *clientpb.Reply) {
		switch {
		case willDo(reply), w.Replica.Ended():
		case limit > 0:
			h.later(w, time.Second, func() { h.retryUntil(w, command, limit-time.Second, broken, willDo) })
		default:
			h.fail(broken, "%s sends to %x %v, and still gets %v", w.user, command.GetId(), command, reply)
		}
	})
}

func succeeded(reply *clientpb.Reply) bool { return reply.GetFailure() == nil }

// setting is a command that replaces one aspect of an entity.
type setting struct {
	attempt
	aspect, value string
}

func (h *history) issueSetting(w *witness, aspect, value string, command *clientpb.Command) {
	s := &setting{aspect: aspect, value: value}
	h.settings[command.GetId()] = append(h.settings[command.GetId()], s)
	h.issue(w, &s.attempt, command, ignore)
}

// checkSetting checks one stored aspect of an entity. Commands race, so any of them may have been the last to apply,
// but for one that was refused, or that an acknowledged one surely followed. The stored value must come from such a
// command, or be the initial value if no command was acknowledged.
func (h *history) checkSetting(ent *entity, aspect, initial, stored string) {
	sent := h.settings[ent.id]
	explains := func(s *setting) bool {
		return s.aspect == aspect && s.value == stored && !s.refused && !slices.ContainsFunc(sent, func(later *setting) bool {
			return later.aspect == aspect && later.ok && s.ok && (later.sent > s.answered || later.sent > s.sent && later.by == s.by && s.firstTry)
		})
	}
	if !explains(&setting{attempt{ok: true}, aspect, initial}) && !slices.ContainsFunc(sent, explains) {
		h.fail(unstored, "%x is stored with %s %q, which is not what the last command made it", ent.id, aspect, stored)
	}
}
