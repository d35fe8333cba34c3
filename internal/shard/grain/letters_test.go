package grain

import (
	"testing"
	"time"

	"github.com/ambit-net/ambit/internal/proto/nodepb"
)

func TestALetterLeavesOnlyOnceStoredAndIsAcknowledgedOnlyOnceStored(t *testing.T) {
	s := newStory(t)
	source, target := s.start(west, 7, 8), s.start(east)
	// The first letter gets the challenge out of the way.
	source.handOver(8, east)
	s.run()

	source.handOver(7, east)
	s.want("the letter waits for the source's append", len(source.flush()) == 0)
	source.store()
	s.want("the letter then leaves", source.flush()[0].GetLetters() != nil)

	s.deliver()
	s.want("the acknowledgement waits for the target's append", len(target.flush()) == 0)
	target.store()
	s.want("the acknowledgement then leaves", target.flush()[0].GetDelivered() != nil)

	s.want("the source has kept the letter until now", source.Pending().Urgent == 1)
	s.deliver()
	s.want("the source is done with the letter", source.Pending().Urgent == 0)
}

func TestALetterCountsOnceWheneverEitherEndCrashes(t *testing.T) {
	// A first letter takes fewer rounds than this: it is sent, challenged, sent again, taken and acknowledged.
	const rounds = 10
	for _, victim := range []string{west, east} {
		for crashAfter := range rounds {
			s := newStory(t)
			source, target := s.start(west, 7), s.start(east)
			source.handOver(7, east)
			source.flush()
			source.store()
			for range crashAfter {
				s.deliver()
				for _, b := range []*box{source, target} {
					if b.outstanding != nil {
						b.store()
					} else {
						b.flush()
					}
				}
			}

			s.crash(victim)
			s.network = nil
			s.runFor(3 * activateEvery)
			s.wantHeld(west)
			s.wantHeld(east, 7)
			s.want("the letter has been acknowledged", s.running[west].Pending().Urgent == 0)
		}
	}
}

func TestAReplacedSenderCannotAnswerTheChallengeOfATargetThatHasForgottenIt(t *testing.T) {
	s := newStory(t)
	old, target := s.start(west, 7), s.start(east)
	old.handOver(7, east)
	old.flush()
	old.store()

	// The source freezes with the letter stored. Its successor delivers the letter, and later settles.
	s.load(west)
	s.run()
	s.wantHeld(east, 7)
	s.runFor(s.world.Limits.IdleTimeout * 7 / 8)
	s.want("the target has forgotten the source", s.running[east] == target && len(target.inbox.last) == 0)

	// The old activation thaws, and sends the letter.
	s.want("the letter is sent", old.flush()[0].GetLetters() != nil)
	s.deliver()
	challenge := target.flush()[0]
	s.want("the target challenges the sender", challenge.GetChallenge() != nil)

	old.Receive(s.now, challenge)
	s.want("the answer waits for an append", len(old.flush()) == 0)
	s.want("the journal refuses that append", !old.store())
	s.wantHeld(east, 7)
}

func TestALateCopyOfALetterHasAnOldChallenge(t *testing.T) {
	s := newStory(t)
	source, target := s.start(west, 7), s.start(east)
	source.handOver(7, east)
	source.flush()
	source.store()
	source.flush()
	s.deliver()
	target.flush()
	s.deliver()
	source.flush()
	source.store()
	late := source.flush()[0]
	s.want("the letter now answers a challenge", late.GetLetters().GetProof() != nil)

	s.runFor(s.world.Limits.IdleTimeout * 7 / 8)
	s.want("the target has forgotten the source", s.running[east] == target && len(target.inbox.last) == 0)
	target.Receive(s.now, late)
	s.want("the copy is challenged anew", target.flush()[0].GetChallenge() != nil)
	s.wantHeld(east, 7)
}

func TestWhatAFailedRuleSentIsDropped(t *testing.T) {
	s := newStory(t)
	b := s.start(west, 7, 8)

	b.BeginRule()
	b.handOver(7, east)
	inner := b.BeginRule()
	b.handOver(8, east)
	b.AbortRule(inner)
	s.want("nothing is sent while a rule runs", b.Pending().Urgent == 0)
	b.EndRule()

	s.runFor(time.Second)
	s.wantHeld(east, 7)
}

func TestPendingLettersAreCountedByKindAlsoAfterACrash(t *testing.T) {
	s := newStory(t)
	source := s.start(west)
	source.SendLetter(&nodepb.Letter{To: east, Body: &nodepb.Letter_Promise{Promise: &nodepb.Promise{}}})
	source.SendLetter(&nodepb.Letter{To: east, Lazy: true, Body: &nodepb.Letter_Seal{Seal: nodepb.Seal_SEAL_OPEN}})
	want := Tally{All: 2, Urgent: 1, Promises: 1, Seals: 1}
	s.want("both letters are counted", source.Pending() == want)
	source.flush()
	source.store()
	s.want("the next activation counts the same", s.load(west).Pending() == want)
}

func TestAnUrgentLetterDoesNotWaitBehindAFullMessageOfLazyOnes(t *testing.T) {
	s := newStory(t)
	source := s.start(west, 7)
	sendLazily := func() {
		handover := &nodepb.Handover{Entities: []*nodepb.Entity{{Id: 1}}}
		source.SendLetter(&nodepb.Letter{To: east, Lazy: true, Body: &nodepb.Letter_Handover{Handover: handover}})
	}
	sendLazily()
	source.Commit()
	s.run()
	for range 2 * maxBatchLetters {
		sendLazily()
	}
	source.handOver(7, east)
	s.run()
	s.want("all are acknowledged with no time passing", source.Pending().All == 0)
}
