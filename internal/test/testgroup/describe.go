package testgroup

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/ambit-net/ambit/internal/proto/nodepb"
)

// phrases is the parts of one line.
type phrases []string

func (p *phrases) add(when bool, format string, args ...any) {
	if when {
		*p = append(*p, fmt.Sprintf(format, args...))
	}
}

func (p phrases) String() string { return strings.Join(p, ", ") }

// word turns an enum's value, such as CODE_NOT_FOUND, into "not_found".
func word(value fmt.Stringer) string {
	_, name, _ := strings.Cut(strings.TrimPrefix(value.String(), "DELTA_"), "_")
	return strings.ToLower(name)
}

// name numbers entities in the order in which the story meets them.
func (s *Story) name(id uint64) string {
	if id != 0 && !slices.Contains(s.ids, id) {
		s.ids = append(s.ids, id)
	}
	return fmt.Sprint("#", slices.Index(s.ids, id)+1)
}

func (s *Story) describeRecord(record *nodepb.Record) string {
	var p phrases
	for _, e := range record.GetEntities() {
		p.add(e.GetWhole(), "entity %s", s.name(e.GetId()))
		p.add(!e.GetWhole(), "change to %s", s.name(e.GetId()))
	}
	for _, id := range record.GetRemoved() {
		p.add(true, "removal of %s", s.name(id))
	}
	for _, letter := range record.GetPosted() {
		p.add(letter.GetHandover() != nil || letter.GetPromise() != nil, "letter to %s", letter.GetTo())
	}
	for _, taken := range record.GetReceived() {
		p.add(taken.GetSerial() != nil, "number of the letter from %s", taken.GetPeer())
	}
	p.add(len(record.GetPromised()) > 0, "promise")
	p.add(len(record.GetKept()) > 0, "end of promise")
	return cmp.Or(p.String(), "nothing new")
}

func (s *Story) describeMessage(envelope *nodepb.Envelope) string {
	var p phrases
	p.add(envelope.GetDelivered() != nil, "ack")
	p.add(envelope.GetChallenge() != nil, "challenge")
	p.add(envelope.GetInvitation() != nil, "invitation")
	p.add(envelope.GetQueryResult() != nil, "answer")
	p.add(envelope.GetCall() != nil, "call %s", envelope.GetCall().GetMethod())
	for _, letter := range envelope.GetLetters().GetLetters() {
		for _, e := range letter.GetHandover().Members() {
			p.add(true, "hand-over of %s", s.name(e.GetId()))
		}
		location, entry := letter.GetLocation(), letter.GetIndexEntry()
		p.add(location != nil && !location.GetDestroyed(), "%s is in %s", s.name(location.GetId()), location.GetGroup())
		p.add(location.GetDestroyed(), "%s is destroyed", s.name(location.GetId()))
		p.add(entry != nil && !entry.GetRemoved(), "add %s to %s", s.name(entry.GetId()), entry.GetIndex())
		p.add(entry.GetRemoved(), "remove %s from %s", s.name(entry.GetId()), entry.GetIndex())
		p.add(letter.GetPromise() != nil, "promise")
		p.add(letter.GetSeal() != 0, "seal %s", word(letter.GetSeal()))
	}
	for _, command := range envelope.GetCommands().GetCommands() {
		p.add(true, "command %d", command.GetSeq())
	}
	for _, seq := range envelope.GetOutcomes().GetDone() {
		p.add(true, "command %d done", seq)
	}
	for _, o := range envelope.GetOutcomes().GetOutcomes() {
		p.add(o.GetRedirect() != 0, "command %d redirected: %s", o.GetSeq(), strings.TrimSpace(word(o.GetRedirect())+" "+o.GetGroup()))
		p.add(o.GetRedirect() == 0 && o.GetFailure() != nil, "command %d failed: %s", o.GetSeq(), word(o.GetFailure().GetCode()))
		p.add(o.GetRedirect() == 0 && o.GetFailure() == nil, "command %d done", o.GetSeq())
	}
	delta := envelope.GetDelta()
	p.add(delta != nil, "%s %d", word(delta.GetKind()), delta.GetSeq())
	for _, e := range delta.GetEntities() {
		p.add(true, "%s", strings.TrimSuffix(s.name(e.GetId())+" bound for "+e.GetHeader().GetBoundFor(), " bound for "))
	}
	for moves := delta.GetMoves(); len(moves) > 0; moves = moves[5+2*moves[4]:] {
		p.add(true, "%s packed", s.name(uint64(moves[0])))
	}
	for _, gone := range delta.GetGone() {
		p.add(true, "%s gone", s.name(gone.GetId()))
	}
	for _, event := range delta.GetEvents() {
		p.add(true, "event %s", event.GetMethod())
	}
	return cmp.Or(p.String(), "other")
}
