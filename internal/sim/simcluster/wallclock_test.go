package simcluster_test

import (
	"testing"
	"time"
)

func TestAStepMovesTheWallClockAlone(t *testing.T) {
	r := newRig(t)
	shard := r.Shards()[0]
	before := shard.Now()
	shard.StepClock(-time.Minute)
	r.Run(time.Second)
	if elapsed := shard.Now().Sub(before); elapsed != time.Second {
		t.Errorf("the shard measured a second as %v", elapsed)
	}
	if behind := r.Now().Sub(shard.Now()); behind != time.Minute {
		t.Errorf("the shard's wall clock is %v behind", behind)
	}
}
