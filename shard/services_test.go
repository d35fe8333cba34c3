package shard

import (
	"testing"
	"time"

	"github.com/ambit-net/ambit/internal/world/logic"
)

func TestAServiceHasNoMorePlacesThanItsConcurrencyAndTakesNoneFromAnother(t *testing.T) {
	pools := newServicePools(&logic.Rules{Services: map[string]*logic.Service{
		"slow": {Timeout: time.Millisecond, Concurrency: 2}, "other": {Timeout: time.Minute, Concurrency: 1},
	}})
	slow := pools["slow"]
	slow.places <- struct{}{}
	slow.places <- struct{}{}
	if slow.enter(t.Context()) {
		t.Error("a third call has a place")
	}
	if !pools["other"].enter(t.Context()) {
		t.Error("another service has no place")
	}
}
