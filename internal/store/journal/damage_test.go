package journal

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/relay"
)

func firstBlock(dir, stream string) string {
	return filepath.Join(dir, "jetstream", "$G", "streams", stream, "msgs", "1.blk")
}

// hideFirstBlock makes reading a stream's first file fail, as it does when NATS is at its limit of open files.
// It takes effect if the stream has outgrown that file, and NATS has been restarted since.
func hideFirstBlock(t *testing.T, dir, stream string) (mend func()) {
	block := firstBlock(dir, stream)
	must(t, errors.Join(os.Rename(block, block+".aside"), os.Mkdir(block, 0o700)))
	return func() { must(t, errors.Join(os.Remove(block), os.Rename(block+".aside", block))) }
}

// outgrowFirstBlock stores 10 MB under subjects that begin with a prefix.
func outgrowFirstBlock(t *testing.T, s *Store, prefix string) {
	for i := range 10 {
		_, err := s.publish(t.Context(), fmt.Sprint(prefix, "filler", i), make([]byte, 1<<20-entryOverhead))
		must(t, err)
	}
}

func briefly(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), 300*time.Millisecond)
	t.Cleanup(cancel)
	return ctx
}

func TestAJournalThatCannotBeReadIsNotTakenForNew(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	server := serve(t, relay.ServerConfig{DataDir: dir})
	s := open(t, server)
	put(t, s, nodepb.Append{After: put(t, s, nodepb.Append{Record: record(1, 0)}), Record: record(2, 0)})
	st, _ := s.locate(key)
	outgrowFirstBlock(t, s, st.prefix)
	// At its start NATS reads the messages that are recent enough to be duplicates, and would keep their index.
	config := handleOf(t, s, st).CachedInfo().Config
	config.Duplicates = 100 * time.Millisecond
	_, err := s.conn.JetStream().UpdateStream(t.Context(), config)
	must(t, err)
	filled := time.Now()
	until(t, "no message is recent", func() bool { return time.Since(filled) > config.Duplicates })
	s.Close()
	server.Close()
	s = open(t, serve(t, relay.ServerConfig{DataDir: dir}))
	_, subject := s.locate(key)

	mend := hideFirstBlock(t, dir, st.name)
	if _, _, err := s.Load(briefly(t), key); !errors.Is(err, ErrUnreadable) {
		t.Errorf("loading gave %v, want that it cannot be read", err)
	}
	if last, err := s.Last(briefly(t), key); err == nil {
		t.Errorf("it is said to end at %d", last)
	}
	// This writer found the journal empty long ago, and JetStream's fence now lets it through.
	if _, err := s.Append(t.Context(), key, nodepb.Append{Record: record(3, 0)}); !errors.Is(err, ErrFenced) {
		t.Errorf("a first claim gave %v, want to be fenced", err)
	}
	mend()

	stray, err := subject.Last(t.Context())
	must(t, err)
	if stray.Seq == 2 {
		t.Error("the fence held, so the claim was not put to the test")
	}
	expect(t, s, stray.Seq, 1, 2)
	expect(t, s, put(t, s, nodepb.Append{After: stray.Seq, Record: record(4, 0)}), 1, 2, 4)
}

// forgetful is a subject that fails to give the messages at some sequences, as JetStream does.
type forgetful struct {
	messages []Message
	hidden   map[uint64]bool
}

func (f *forgetful) add(entry *nodepb.Entry) {
	data, _ := entry.MarshalVT()
	f.messages = append(f.messages, Message{uint64(len(f.messages) + 1), data})
}

func (f *forgetful) Count(context.Context) (int, error) { return len(f.messages), nil }

func (f *forgetful) Last(context.Context) (Message, error) {
	if last := f.messages[len(f.messages)-1]; !f.hidden[last.Seq] {
		return last, nil
	}
	return Message{}, nil
}

func (f *forgetful) From(_ context.Context, seq uint64) (found []Message, err error) {
	for _, m := range f.messages {
		if m.Seq >= seq && !f.hidden[m.Seq] && len(found) < 2 {
			found = append(found, m)
		}
	}
	return found, nil
}

func TestWhicheverMessagesCannotBeReadAJournalIsWholeOrTriedAgain(t *testing.T) {
	const length = 5
	subject := &forgetful{}
	for seq := range uint64(length) {
		subject.add(&nodepb.Entry{Format: nodepb.ClusterLevel, After: seq, Data: record(seq, 0)})
	}
	for set := range 1 << length {
		subject.hidden = map[uint64]bool{}
		for i := range uint64(length) {
			subject.hidden[i+1] = set>>i&1 == 1
		}
		for endSeq := range uint64(length + 1) {
			j, err := ReadUntil(t.Context(), subject, endSeq)
			if errors.Is(err, ErrRefused) || err == nil && len(j.Records) != int(endSeq) || err != nil && set == 0 {
				t.Errorf("hiding %05b, up to %d: %d records, %v", set, endSeq, len(j.Records), err)
			}
		}
	}
}

func TestAFalseFirstClaimOfAnEarlierReleaseIsReportedAndWhatItBuriedIsKept(t *testing.T) {
	subject := &forgetful{}
	subject.add(&nodepb.Entry{Format: 1, Data: record(1, 0)})
	subject.add(&nodepb.Entry{Format: 1, After: 1, Data: record(2, 0)})
	subject.add(&nodepb.Entry{Format: 1, Data: record(3, 0)})
	if _, err := Read(t.Context(), subject); !errors.Is(err, ErrRefused) || !strings.Contains(err.Error(), "ambit export") {
		t.Errorf("a grain's load gave %v", err)
	}
	if j, err := ReadUntil(t.Context(), subject, 3); err != nil || len(j.Buried) != 2 || len(j.Records) != 1 {
		t.Errorf("an export gets %d records before the claim and %d after, %v", len(j.Buried), len(j.Records), err)
	}
}

func TestARecordWithPartsThatAreNotKnownIsRefused(t *testing.T) {
	newer := protowire.AppendVarint(protowire.AppendTag(nil, 999, protowire.VarintType), 1)
	header := &nodepb.Header{Type: "Barrel"}
	header.ProtoReflect().SetUnknown(newer)
	letter := &nodepb.Letter{To: ":1"}
	letter.ProtoReflect().SetUnknown(newer)
	for part, record := range map[string]*nodepb.Record{
		"field 999 of ambit.node.v1.Header":             {Entities: []*nodepb.Entity{{Id: 1, Header: header}}},
		"field 999 of ambit.node.v1.Letter":             {Posted: []*nodepb.Letter{letter}},
		"the value 77 of ambit.node.v1.Record.activity": {Activity: 77},
	} {
		data, _ := record.MarshalVT()
		s := fresh(t)
		put(t, s, nodepb.Append{Record: data, Snapshot: true})
		if _, _, err := s.Load(t.Context(), key); !errors.Is(err, ErrRefused) || !strings.Contains(err.Error(), part) {
			t.Errorf("got %v, want a refusal of %s", err, part)
		}
	}
}

func TestAStreamThatHasLostItsEndIsRefused(t *testing.T) {
	t.Parallel()
	// With its index NATS remembers the last sequence, and without it the stored position does.
	for _, index := range []string{"kept", "lost"} {
		dir := t.TempDir()
		server := serve(t, relay.ServerConfig{DataDir: dir})
		s := open(t, server)
		var last uint64
		for number := range uint64(10) {
			last = put(t, s, nodepb.Append{After: last, Record: record(number, 100)})
		}
		must(t, s.storePosition(t.Context()))
		st, _ := s.locate(key)
		s.Close()
		server.Close()
		// There is no seal after a crash, or in a folder of the first release or of another NATS.
		block := firstBlock(dir, st.name)
		must(t, errors.Join(os.Truncate(block, 800), os.Remove(filepath.Join(dir, "seal.json"))))
		if index == "lost" {
			must(t, os.Remove(filepath.Join(filepath.Dir(block), "index.db")))
		}

		server = serve(t, relay.ServerConfig{DataDir: dir, Salvage: true})
		if index == "kept" && len(server.Damage()) != 1 {
			t.Errorf("the embedded server finds the damage %q", server.Damage())
		}
		conn := connect(t, relay.Config{Server: server})
		if _, err := Open(t.Context(), conn, s.cfg); err == nil || !strings.Contains(err.Error(), st.name) {
			t.Errorf("with the index %s, opening gave %v", index, err)
		}
		must(t, ReadMoment(t.Context(), conn, "test", func(m *Moment) error {
			if len(m.Losses) != 1 || !strings.Contains(m.Losses[0], st.name) {
				t.Errorf("with the index %s, an export finds the losses %q", index, m.Losses)
			}
			return nil
		}))
	}
}

func TestAStoreWhoseLastJournalHasLapsedIsNotTakenForDamaged(t *testing.T) {
	server := serve(t, relay.ServerConfig{})
	s := open(t, server)
	put(t, s, nodepb.Append{After: put(t, s, nodepb.Append{}), Snapshot: true, Lapses: time.Now()})
	until(t, "the journal is gone", func() bool {
		keys, err := s.Keys(t.Context())
		return err == nil && len(keys) == 0
	})
	open(t, server)
}

func TestAStoreThatGoesBackIsRefusedUntilItReturns(t *testing.T) {
	t.Parallel()
	dir, earlier, address := t.TempDir(), t.TempDir(), freeAddress(t)
	server := serve(t, relay.ServerConfig{DataDir: dir, Listen: address})
	conn := connect(t, relay.Config{URL: server.URL()})
	until(t, "NATS is connected", func() bool { return conn.Ready() == nil })
	s, err := Open(t.Context(), conn, Config{World: "test", Joins: anyWorld})
	must(t, err)
	defer s.Close()
	first := put(t, s, nodepb.Append{Record: record(1, 0)})
	must(t, os.CopyFS(earlier, os.DirFS(dir)))
	second := put(t, s, nodepb.Append{After: first, Record: record(2, 0)})

	server.Close()
	server = serve(t, relay.ServerConfig{DataDir: earlier, Listen: address})
	stored := make(chan uint64, 1)
	go func() {
		seq, _ := s.Append(t.Context(), key, nodepb.Append{After: second, Record: record(3, 0)})
		stored <- seq
	}()
	until(t, "the store says that it has gone back", func() bool { return errors.Is(s.Ready(), ErrGone) })
	if records, _, err := s.Load(briefly(t), key); err == nil {
		t.Errorf("a grain would go on from %d records of 2", len(records))
	}

	server.Close()
	serve(t, relay.ServerConfig{DataDir: dir, Listen: address})
	expect(t, s, <-stored, 1, 2, 3)
}

func TestAStreamThatHasGoneBackIsNotClearedByOthersWritingToIt(t *testing.T) {
	t.Parallel()
	s := fresh(t)
	st, _ := s.locate(key)
	st.reach(put(t, s, nodepb.Append{}) + 1)
	until(t, "the store says that it has gone back", func() bool { return errors.Is(s.Unfit(), ErrGone) })
	must(t, errors.Join(s.appendMarker(t.Context(), st), s.appendMarker(t.Context(), st)))
	s.recheckAll(t.Context())
	if s.Unfit() == nil {
		t.Error("it passes for whole")
	}
}

func TestANodeMayStartOnlyOnAStoreThatHasAllThatRunningNodesKnow(t *testing.T) {
	at := func(id string, reached ...uint64) *nodepb.StorePosition {
		return &nodepb.StorePosition{Id: id, Reached: reached}
	}
	running := []*nodepb.Beacon{{Node: "starting"}, {Node: "shard-1", Store: at("a", 5, 9)}}
	for _, found := range []*nodepb.StorePosition{nil, at("b", 5, 9), at("a", 50, 8)} {
		if err := Admit(running, found); !errors.Is(err, ErrGone) || !strings.Contains(err.Error(), "shard-1") {
			t.Errorf("on %v it gets %v", found, err)
		}
	}
	must(t, errors.Join(Admit(running, at("a", 5, 10)), Admit(running[:1], nil)))
}

func TestAWorldsDescriptionMayBeLargerThanAMessage(t *testing.T) {
	server := serve(t, relay.ServerConfig{})
	for _, letter := range []string{"a", "b"} {
		large := bytes.Repeat([]byte(letter), 3<<20)
		s, err := Open(t.Context(), connect(t, relay.Config{Server: server}), Config{
			World: "test", Joins: func([]byte) ([]byte, error) { return large, nil }, Outline: large,
		})
		must(t, err)
		s.Close()
		if again := open(t, server); !bytes.Equal(again.Fingerprint(), large) || !bytes.Equal(again.description.GetOutline(), large) {
			t.Errorf("%d and %d bytes came back, or others than were stored", len(again.Fingerprint()), len(again.description.GetOutline()))
		}
		if info, err := s.info(t.Context(), s.manifestStream(), ""); err != nil || info.State.Msgs != uint64(s.manifest.DescriptionParts)+1 {
			t.Errorf("%d messages hold a description of %d parts, %v", info.State.Msgs, s.manifest.DescriptionParts, err)
		}
	}
}

func TestAManifestThatCannotBeReadIsNotTakenForGone(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	server := serve(t, relay.ServerConfig{DataDir: dir})
	s := open(t, server)
	outgrowFirstBlock(t, s, s.prefix+"store.")
	s.Close()
	server.Close()
	conn := connect(t, relay.Config{Server: serve(t, relay.ServerConfig{DataDir: dir})})
	hideFirstBlock(t, dir, s.manifestStream())
	if _, err := Open(t.Context(), conn, s.cfg); !errors.Is(err, ErrUnreadable) {
		t.Errorf("opening gave %v, want that it cannot be read", err)
	}
}

func TestANodeDoesNotRaiseTheLevelBesideAnOlderOne(t *testing.T) {
	t.Parallel()
	server := serve(t, relay.ServerConfig{})
	s := open(t, server)
	older, seq, err := s.readManifest(t.Context())
	must(t, err)
	older.Format = 1
	_, err = s.writeManifest(t.Context(), older, seq)
	must(t, err)
	hear := func(beacon *nodepb.Beacon) {
		data, _ := beacon.MarshalVT()
		until(t, "the beacon is heard", func() bool {
			must(t, s.conn.NATS().Publish("ambit.test.beacon", data))
			return (len(s.conn.OtherNodes()) == 0) == beacon.Gone
		})
	}
	level := func() uint32 {
		manifest, _, err := s.readManifest(t.Context())
		must(t, err)
		return manifest.Format
	}

	hear(&nodepb.Beacon{Node: "shard-old"})
	if _, err := Open(t.Context(), s.conn, s.cfg); !errors.Is(err, ErrRefused) || !strings.Contains(err.Error(), "shard-old") || level() != 1 {
		t.Errorf("beside an older node, opening gave %v and left level %d", err, level())
	}
	hear(&nodepb.Beacon{Node: "shard-old", Gone: true})
	open(t, server)
	if level() != nodepb.ClusterLevel {
		t.Errorf("alone, it left level %d", level())
	}
}

func TestACrashAfterAStreamsLastMessageWasDeletedIsNotTakenForDamage(t *testing.T) {
	t.Parallel()
	// The first release deleted a journal that had lapsed without marking its stream.
	for _, others := range []int{0, 1} {
		dir := t.TempDir()
		server := serve(t, relay.ServerConfig{DataDir: dir})
		s := open(t, server)
		st, subject := s.locate(key)
		for range others {
			must(t, s.appendMarker(t.Context(), st))
		}
		put(t, s, nodepb.Append{})
		s.Close()
		server.Close()

		s = open(t, serve(t, relay.ServerConfig{DataDir: dir}))
		must(t, s.purge(t.Context(), st.name, jetstream.StreamPurgeRequest{Subject: subject.name}))
		crashed := t.TempDir()
		must(t, os.CopyFS(crashed, os.DirFS(dir)))
		serve(t, relay.ServerConfig{DataDir: crashed})
	}
}
