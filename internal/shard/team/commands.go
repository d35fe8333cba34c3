package team

import (
	"encoding/binary"

	"github.com/ambit-net/ambit/internal/process/memory"
	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/shard/grain"
	"github.com/ambit-net/ambit/internal/shard/group/dedup"
	"github.com/ambit-net/ambit/internal/world/schema"
)

// Adding a member twice is harmless, but a late copy of an add would undo a later remove. So the op is numbered, marked
// and given receipts just as a command to an entity is.

const (
	tooLarge    = clientpb.Code_CODE_TOO_LARGE
	unavailable = clientpb.Code_CODE_UNAVAILABLE
)

// request is one attempt at an op team.
type request struct {
	*nodepb.Command
	sender uint64
	reply  *nodepb.Envelope
	kind   *kind
}

// refusalKey is that of a receipt that answers the repeats of this command alone. A mark does not say why a command failed.
func (r *request) refusalKey() []byte {
	return binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64([]byte("team"), r.sender), r.GetSeq())
}

func (r *request) answer(send func(*nodepb.Envelope), outcome *nodepb.Outcome) {
	outcome.Seq, outcome.Attempt = r.GetSeq(), r.GetAttempt()
	r.reply.Body = &nodepb.Envelope_Outcomes{Outcomes: &nodepb.Outcomes{Sender: r.sender, Outcomes: []*nodepb.Outcome{outcome}}}
	send(r.reply)
}

// HandleBatch runs the ops team among a sender's commands.
func (t *Keeper) HandleBatch(envelope *nodepb.Envelope, batch *nodepb.Commands) {
	for _, command := range batch.GetCommands() {
		if op := command.GetBody().GetTeam(); op != nil {
			t.handle(&request{command, batch.GetSender(), grain.ReplyTo(envelope), t.kind(schema.KindOf(op.GetTeam()))})
		}
	}
}

func (t *Keeper) handle(r *request) {
	if redirect := t.admit(r); redirect != nil {
		r.answer(t.k.SendNow, redirect)
		return
	}
	mark := t.receipts.MarkOf(&t.marks, r.sender)
	var failure *clientpb.Failure
	switch {
	case r.GetSeq() <= mark.Handled:
		failure = t.receipts.Find(0, string(r.refusalKey())).GetFailure()
	case r.GetAfter() > mark.Handled:
		r.answer(t.k.SendNow, &nodepb.Outcome{Redirect: nodepb.Redirect_REDIRECT_EARLY})
		return
	default:
		failure = t.runOnce(r)
		mark.Advance(r.Command, false)
		t.k.Unsaved.TeamMarks = append(t.k.Unsaved.TeamMarks, t.receipts.EncodeMarks([]dedup.Mark{*mark})...)
		if failure != nil {
			t.receipts.Issue(&nodepb.Receipt{Key: r.refusalKey(), Failure: failure, Expires: r.GetExpires(), TeamKind: r.kind.name}, true)
		}
	}
	// For a repeat or a read, the append is a fence check.
	t.k.Commit()
	if failure != nil {
		r.answer(t.k.Send, &nodepb.Outcome{Failure: failure})
	} else {
		r.kind.hold(t.k.Now, r, r.kind.members[r.GetBody().GetTeam().GetTeam()])
	}
}

// admit returns the redirect for a command that the partition cannot take now, or nil.
func (t *Keeper) admit(r *request) *nodepb.Outcome {
	busy := func(cause string) *nodepb.Outcome {
		return &nodepb.Outcome{Redirect: nodepb.Redirect_REDIRECT_BUSY, Failure: clientpb.Failf(unavailable, "%s", cause)}
	}
	switch cutoff := t.receipts.Cutoff(); {
	case r.GetExpires() <= cutoff:
		late := busy("the command has expired by the clock of the shard that keeps the team")
		late.Redirect, late.Horizon = nodepb.Redirect_REDIRECT_LATE, cutoff
		return late
	case t.k.Stalled():
		return busy("the store is not taking writes")
	case len(r.kind.held) >= maxHeld:
		return busy("too many changes to teams are under way")
	case t.k.World.KindOfTeam(r.GetBody().GetTeam().GetTeam()).Name == "":
		return busy("this shard's version of the world has no kind of team named " + r.kind.name)
	default:
		return nil
	}
}

// runOnce runs a command, unless its key has been used.
func (t *Keeper) runOnce(r *request) *clientpb.Failure {
	body := r.GetBody()
	if body.GetKey() == "" {
		return t.run(r)
	}
	key, digest := nodepb.TeamKey(r.GetUser(), body), body.Digest()
	if first := t.receipts.Find(0, string(key)); first != nil {
		if first.GetDigest() != 0 && first.GetDigest() != digest {
			return clientpb.Failf(clientpb.Code_CODE_INVALID, "the key has been used for a different command to this team; give each command its own")
		}
		return first.GetFailure()
	}
	receipt := &nodepb.Receipt{
		Key: key, Digest: digest, TeamKind: r.kind.name, Long: body.HasLongKey(),
		Expires: max(r.GetExpires(), t.k.Now.Add(body.KeyLifetime()).Unix()+1),
	}
	if r.GetPromised() {
		// An outage could outlast any expiry.
		receipt.Expires = dedup.UntilReplaced
	}
	if receipt.GetLong() && t.receipts.ExpectLong(0, 0) != nil {
		return clientpb.Failf(clientpb.Code_CODE_RATE_LIMITED,
			"the partition that keeps the team holds at most %d keys with key_for; wait for some to expire, or give a shorter key_for from now on",
			dedup.MaxLongPerGroup)
	}
	receipt.Failure = t.run(r)
	if !receipt.GetFailure().Passing() {
		t.receipts.Issue(receipt, true)
	}
	return receipt.GetFailure()
}

// run changes a team, wholly or not at all.
func (t *Keeper) run(r *request) *clientpb.Failure {
	op := r.GetBody().GetTeam()
	change, failure := r.kind.plan(op, t.k.World.KindOfTeam(op.GetTeam()))
	switch {
	case failure != nil || len(change.GetAdd())+len(change.GetRemove()) == 0:
		return failure
	case len(change.GetAdd()) > len(change.GetRemove()) && t.k.Memory.Reaches(memory.Full):
		return clientpb.Failf(unavailable, "the shard is near its memory limit, and takes no more members; add shards, or give them more memory")
	}
	r.kind.apply(change)
	r.kind.note(change)
	t.k.Unsaved.Teams = append(t.k.Unsaved.Teams, change)
	return nil
}
