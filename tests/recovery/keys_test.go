package recovery_test

import (
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/shard/group/dedup"
	"github.com/ambit-net/ambit/internal/world/space"
)

// pastShortKeys outlasts a key without key_for, and the directory's usual memory of a destroyed entity.
const pastShortKeys = 13 * time.Minute

func keyFor(key string, lifetime time.Duration, command *clientpb.Command) *clientpb.Command {
	command.Key, command.KeyFor = key, uint32(lifetime.Seconds())
	return command
}

func addStock(id uint64) *clientpb.Command {
	edit := &clientpb.Edit{Field: "stock", Change: &clientpb.Edit_Add{Add: "1"}}
	return &clientpb.Command{Id: id, Op: &clientpb.Command_Set{Set: &clientpb.Set{Edits: []*clientpb.Edit{edit}}}}
}

func (s *scene) expectStock(id uint64, want int64) {
	s.t.Helper()
	if got := s.read(id).GetValues()[0].GetNumber(); got != want {
		s.t.Fatalf("the stock is %d, want %d", got, want)
	}
}

func TestALongKeyOutlastsHandOversCrashesAndItsEntity(t *testing.T) {
	s := newScene(t, setting{seed: 1})
	const lifetime = 2 * pastShortKeys
	made := keyFor("made", lifetime, spawn("Barrel", "caves", 5))
	id, doomed, dropped := s.server.must(made), s.server.must(spawn("Barrel", "caves", 5)), s.server.must(spawn("Barrel", wreck, 5))
	purchase, short := keyFor("paid", lifetime, addStock(id)), keyFor("short", 0, addStock(id))
	lasting := []*clientpb.Command{
		purchase, keyFor("paid", lifetime, addStock(dropped)), keyFor("paid", time.Hour, addStock(doomed)), keyFor("end", lifetime, destroy(doomed)),
	}
	for _, command := range append(lasting, short, teleport(id, "coast", 45), drop(wreck)) {
		s.server.must(command)
	}
	s.crash(groupAt("coast", 45))
	s.crash(space.DirectoryOfID(doomed).String())
	s.Run(pastShortKeys)

	// The first gateway has never heard where these entities are.
	s.server = s.connect("server", clientpb.Role_ROLE_SERVER, 0)
	if again := s.server.must(made); again != id {
		t.Fatalf("the spawn made %x, and then %x", id, again)
	}
	for _, command := range lasting {
		s.server.must(command)
	}
	s.expectStock(id, 2)
	s.server.must(short)
	s.expectStock(id, 3)

	s.Run(pastShortKeys + time.Minute)
	s.server.must(purchase)
	s.expectStock(id, 4)
	s.server.must(lasting[2])
	s.server.expect(notFound, lasting[1])
}

func TestLongKeysAreRefusedByNameBeforeAHandOverGrowsWithoutBound(t *testing.T) {
	s := newScene(t, setting{seed: 1})
	id := s.server.must(spawn("Barrel", "caves", 5))
	nth := func(n int) *clientpb.Command { return keyFor(strconv.Itoa(n), 11*time.Minute, addStock(id)) }
	for n := range dedup.MaxLongPerEntity {
		s.server.send(nth(n), ignore)
	}
	largest := 0
	s.onStored = func(_ string, record *nodepb.Record) {
		for _, letter := range record.GetPosted() {
			largest = max(largest, letter.SizeVT())
		}
	}
	s.server.must(teleport(id, "caves", 45))
	if largest < dedup.MaxLongPerEntity || largest > 256<<10 {
		t.Errorf("the hand-over took %d bytes", largest)
	}
	s.crash(groupAt("caves", 45))

	refusal := s.server.expect(clientpb.Code_CODE_RATE_LIMITED, nth(-1)).GetFailure()
	if !strings.Contains(refusal.GetMessage(), "4096 keys with key_for") {
		t.Errorf("the refusal is %v", refusal)
	}
	s.server.must(nth(0))
	s.server.must(keyFor("short", 0, addStock(id)))
	s.expectStock(id, dedup.MaxLongPerEntity+1)
	s.Run(11*time.Minute + 5*time.Second)
	s.server.must(nth(-1))
	s.expectStock(id, dedup.MaxLongPerEntity+2)
}

func TestAKeyForThatCouldNotHoldIsRefusedAndLeavesTheKeyFree(t *testing.T) {
	s := newScene(t, setting{seed: 1})
	barrel, ripple := s.server.must(spawn("Barrel", "caves", 5)), s.server.must(spawn("Ripple", "caves", 5))
	tap := &clientpb.Command{Id: barrel, Op: &clientpb.Command_Call{Call: &clientpb.Call{Method: "Tap"}}}
	for _, command := range []*clientpb.Command{
		keyFor("", time.Hour, addStock(barrel)), keyFor("k", 30*24*time.Hour+time.Second, addStock(barrel)), keyFor("k", time.Hour, tap),
		keyFor("k", time.Hour, drop(wreck)), keyFor("k", time.Hour, spawn("Ripple", "caves", 5)), keyFor("k", time.Hour, destroy(ripple)),
	} {
		if refusal := s.server.expect(invalid, command).GetFailure(); !strings.Contains(refusal.GetMessage(), "key_for") {
			t.Errorf("%v got %v", command, refusal)
		}
	}
	s.logIn("ann").expect(forbidden, keyFor("k", time.Hour, spawn("Sailor", "caves", 5)))
	s.server.must(keyFor("k", 0, destroy(ripple)))
	s.expectStock(barrel, 0)
}
