package wait

import (
	"context"
	"slices"
	"testing"
	"testing/synctest"
	"time"
)

func TestAWaitEndsWithItsContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), 4500*time.Millisecond)
		defer cancel()
		if !For(ctx, time.Second) {
			t.Error("the wait ended before its context")
		}
		if ticks := slices.Collect(Every(ctx, time.Second)); len(ticks) != 3 {
			t.Errorf("%d ticks came in 3.5 s", len(ticks))
		}
		if For(ctx, time.Second) {
			t.Error("the wait outlasted its context")
		}
	})
}

func TestAnOfferToAFullChannelIsDropped(t *testing.T) {
	channel := make(chan int, 1)
	Offer(channel, 1)
	Offer(channel, 2)
	if got := <-channel; got != 1 || len(channel) > 0 {
		t.Errorf("the channel held %d, and %d more", got, len(channel))
	}
}

func TestChoresThatBeganApartTakeTheirTurnsTogether(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		For(t.Context(), 300*time.Millisecond)
		ctx, cancel := context.WithTimeout(t.Context(), 2*time.Second)
		defer cancel()
		turns := slices.Collect(EveryAligned(ctx, time.Second))
		if len(turns) != 2 || turns[0].Nanosecond() != 0 || turns[1].Sub(turns[0]) != time.Second {
			t.Errorf("the turns came at %v", turns)
		}
	})
}
