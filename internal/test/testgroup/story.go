// Package testgroup runs a few real groups on a manual clock, and writes down what they store and send, so that a test
// reads as a story. The test plays the gateway, and the directory only acknowledges letters.
package testgroup

import (
	"log/slog"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ambit-net/ambit/internal/process/deadline"
	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/shard/grain"
	"github.com/ambit-net/ambit/internal/shard/group"
	"github.com/ambit-net/ambit/internal/test/testworld"
	"github.com/ambit-net/ambit/internal/world"
	"github.com/ambit-net/ambit/internal/world/space"
)

// West and East are two neighbouring cells of the test world. Their border is at x = 20, and has no margin.
const West, East = "caves:0,0,0", "caves:1,0,0"

// Story is the groups, their journals, and the network between them.
type Story struct {
	World *world.World
	Now   time.Time
	// Received is all that the gateway has been sent.
	Received []*nodepb.Envelope

	t      testing.TB
	groups []*activation
	queue  []*nodepb.Envelope
	// sent holds the newest message with each description.
	sent        map[string]*nodepb.Envelope
	lose        []string
	lastID, seq uint64
	ids         []uint64
	show        *regexp.Regexp
	lines       []string
}

type activation struct {
	grain.Grain
	name    string
	journal []*nodepb.Record
	lastSeq uint64
	wakeAt  time.Time
}

// New begins a story in the test world. Its transcript has the lines that match show.
func New(t testing.TB, show string) *Story {
	return &Story{World: testworld.Load(), Now: time.Unix(2e9, 0), t: t, sent: map[string]*nodepb.Envelope{}, show: regexp.MustCompile(show)}
}

// Expect compares the transcript since the last Expect or Skip with the lines of want.
func (s *Story) Expect(want string) {
	s.t.Helper()
	want = regexp.MustCompile(`\n\s*`).ReplaceAllString(strings.TrimSpace(want), "\n")
	if got := strings.Join(s.lines, "\n"); got != want {
		s.t.Errorf("got:\n%s\nwant:\n%s", got, want)
	}
	s.Skip()
}

// Skip forgets the transcript so far.
func (s *Story) Skip() { s.lines = nil }

// Lose loses the next message or append whose line contains a text. A group that loses an append has crashed.
func (s *Story) Lose(text string) { s.lose = append(s.lose, text) }

// Repeat delivers a late copy of the message that had this line.
func (s *Story) Repeat(line string) {
	s.queue = append(s.queue, s.sent[line].CloneVT())
	s.Wait(0)
}

// Crash replaces a group with a new activation, which knows only what is in the journal.
func (s *Story) Crash(name string) {
	s.restart(s.group(name))
	s.Wait(0)
}

// Entities counts a group's entities.
func (s *Story) Entities(name string) int { return s.group(name).Stats().Entities }

// Send delivers a message of the gateway's.
func (s *Story) Send(to string, envelope *nodepb.Envelope) {
	envelope.Route, envelope.To = nodepb.Route_ROUTE_GRAIN, to
	envelope.From, envelope.FromGateway = "gateway", true
	s.queue = append(s.queue, envelope)
	s.Wait(0)
}

// Command returns the next command of a server. A test may change it before Do, and do it more than once.
func (s *Story) Command(body *clientpb.Command) *nodepb.Command {
	s.seq++
	return &nodepb.Command{Seq: s.seq, Attempt: 1, Expires: s.Now.Unix() + 60, Role: clientpb.Role_ROLE_SERVER, Body: body}
}

// Do sends a command to a group.
func (s *Story) Do(to string, command *nodepb.Command) {
	batch := &nodepb.Commands{Sender: 1, Commands: []*nodepb.Command{command.CloneVT()}}
	s.Send(to, &nodepb.Envelope{Body: &nodepb.Envelope_Commands{Commands: batch}})
}

// Spawn makes an entity, and returns its id.
func (s *Story) Spawn(to string, spawn *clientpb.Spawn) uint64 {
	s.Do(to, s.Command(&clientpb.Command{Op: &clientpb.Command_Spawn{Spawn: spawn}}))
	return s.Received[len(s.Received)-1].GetOutcomes().GetOutcomes()[0].GetSpawned()
}

// Set returns a server's next command, which is a set.
func (s *Story) Set(id uint64, set *clientpb.Set) *nodepb.Command {
	return s.Command(&clientpb.Command{Id: id, Op: &clientpb.Command_Set{Set: set}})
}

// Follow asks a group where its fast feed stands.
func (s *Story) Follow(to string, follow *nodepb.Follow) {
	s.Send(to, &nodepb.Envelope{Body: &nodepb.Envelope_Follow{Follow: follow}})
}

// Wait lets time pass. Appends and messages take none.
func (s *Story) Wait(d time.Duration) {
	for end := s.Now.Add(d); ; {
		next := end
		for _, a := range s.groups {
			s.flush(a)
			next = deadline.Earliest(next, a.wakeAt)
		}
		switch {
		case len(s.queue) > 0:
			envelope := s.queue[0]
			s.queue = s.queue[1:]
			s.deliver(envelope)
		case !s.Now.Before(end):
			return
		case next.After(s.Now):
			s.Now = next
		}
	}
}

func (s *Story) group(name string) *activation {
	i := slices.IndexFunc(s.groups, func(a *activation) bool { return a.name == name })
	if i < 0 {
		i = len(s.groups)
		s.groups = append(s.groups, &activation{name: name})
		s.restart(s.groups[i])
	}
	return s.groups[i]
}

func (s *Story) restart(a *activation) {
	if a.Grain != nil {
		s.write(a.name + " crashes and restarts")
	}
	key, _ := space.ParseKey(a.name)
	newID := func() uint64 { s.lastID++; return s.lastID }
	g, err := group.New(key, grain.Env{World: s.World, NewID: newID, Log: slog.New(slog.DiscardHandler)})
	if err != nil {
		s.t.Fatal(err)
	}
	var records []*nodepb.Record
	for _, record := range a.journal {
		records = append(records, record.CloneVT())
	}
	a.Grain = g
	a.Restore(s.Now, records, a.lastSeq)
}

func (s *Story) flush(a *activation) {
	for {
		effects := a.Flush(s.Now)
		for _, envelope := range effects.Send {
			s.queue = append(s.queue, envelope.CloneVT())
		}
		a.wakeAt = effects.WakeAt
		if effects.FenceCheck != 0 {
			s.checkFence(a, effects.FenceCheck)
			continue
		}
		if effects.Append == nil {
			return
		}
		record := &nodepb.Record{}
		if err := record.UnmarshalVT(effects.Append.Record); err != nil {
			s.t.Fatal(err)
		}
		_, lost := s.write(a.name + " stores " + s.describeRecord(record))
		if lost {
			s.restart(a)
			continue
		}
		if effects.Append.Snapshot {
			a.journal = nil
		}
		a.journal = append(a.journal, record)
		a.lastSeq++
		a.Stored(s.Now, a.lastSeq)
	}
}

func (s *Story) checkFence(a *activation, check grain.FenceCheck) {
	_, lost := s.write(a.name + " checks its fence")
	if lost {
		s.restart(a)
	} else {
		a.FenceChecked(check)
	}
}

func (s *Story) deliver(envelope *nodepb.Envelope) {
	from, to := envelope.GetFrom(), envelope.GetTo()
	toGrain := envelope.GetRoute() == nodepb.Route_ROUTE_GRAIN
	if !toGrain {
		to = "gateway"
	}
	line, lost := s.write(from + " -> " + to + ": " + s.describeMessage(envelope))
	s.sent[line] = envelope.CloneVT()
	switch letters := envelope.GetLetters().GetLetters(); {
	case lost:
	case !toGrain:
		s.Received = append(s.Received, envelope)
	case !strings.HasPrefix(to, ":"):
		s.group(to).Receive(s.Now, envelope)
	case len(letters) > 0:
		ack := &nodepb.Envelope_Delivered{Delivered: letters[len(letters)-1].GetSerial()}
		s.queue = append(s.queue, &nodepb.Envelope{Route: nodepb.Route_ROUTE_GRAIN, From: to, To: from, Body: ack})
	}
}

var (
	cellNames = strings.NewReplacer(West, "west", East, "east")
	partition = regexp.MustCompile(`(^| ):\d+`)
)

// write adds an event to the transcript, and reports whether Lose has asked for the event to fail.
func (s *Story) write(event string) (line string, lost bool) {
	line = partition.ReplaceAllString(cellNames.Replace(event), "${1}directory")
	shown := line
	if i := slices.IndexFunc(s.lose, func(text string) bool { return strings.Contains(line, text) }); i >= 0 {
		s.lose = slices.Delete(s.lose, i, i+1)
		shown, lost = line+" (LOST)", true
	}
	if s.show.MatchString(line) {
		s.lines = append(s.lines, shown)
	}
	return line, lost
}
