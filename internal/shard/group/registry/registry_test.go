package registry_test

import (
	"testing"
	"time"

	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/shard/directory"
	"github.com/ambit-net/ambit/internal/test/testgroup"
)

const west = testgroup.West

func begin(t *testing.T) *testgroup.Story {
	return testgroup.New(t, `west -> directory|-> gateway: command|crashes`)
}

func TestASpawnIsAnsweredOnceTheDirectoryKnowsOfIt(t *testing.T) {
	s := begin(t)
	s.Lose("add #1")
	s.Do(west, s.Command(&clientpb.Command{Op: &clientpb.Command_Spawn{Spawn: &clientpb.Spawn{Type: "Barrel", Owner: "ann"}}}))
	s.Expect(`
		west -> directory: #1 is in west
		west -> directory: add #1 to owner:ann (LOST)`)
	s.Wait(time.Second)
	s.Expect(`
		west -> directory: add #1 to owner:ann
		west -> gateway: command 1 done`)
}

func TestTheNextActivationReportsATrackedEntityThatACrashTook(t *testing.T) {
	s := begin(t)
	s.Spawn(west, &clientpb.Spawn{Type: "Ripple", Name: "whirlpool"})
	s.Wait(time.Second)
	s.Skip()
	s.Crash(west)
	s.Expect(`
		west crashes and restarts
		west -> directory: #1 is destroyed
		west -> directory: remove #1 from name:caves:whirlpool`)
}

func TestAnyOtherTransientEntityIsOnALease(t *testing.T) {
	s := begin(t)
	s.Spawn(west, &clientpb.Spawn{Type: "Ripple"})
	s.Skip()
	s.Wait(directory.RenewEvery)
	s.Crash(west)
	s.Wait(directory.RenewEvery)
	s.Expect(`
		west -> directory: #1 is in west
		west crashes and restarts`)
}
