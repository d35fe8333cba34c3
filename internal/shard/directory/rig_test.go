package directory

import (
	"log/slog"
	"testing"
	"time"

	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/shard/grain"
	"github.com/ambit-net/ambit/internal/test/testworld"
	"github.com/ambit-net/ambit/internal/world/space"
)

// cell is the group of every entity in these tests.
const cell = "caves:0,0,0"

// story is one partition on a manual clock. The test plays the gateways and the cell, and the story the other partitions.
type story struct {
	t       *testing.T
	now     time.Time
	grain   grain.Grain
	journal []*nodepb.Record
	// While storeDown is set, an append stays outstanding.
	storeDown   bool
	outstanding *nodepb.Append
	// While censusUnanswered is set, the other partitions do not answer a census.
	censusUnanswered bool
	// numbers gives out ids, and numbers queries and letters.
	numbers uint64

	// These are what the partition has sent.
	results   map[uint64]*nodepb.QueryResult
	commands  []*nodepb.Commands
	letters   []*nodepb.Letter
	evictions []*nodepb.Eviction
}

func newStory(t *testing.T) *story {
	s := &story{t: t, now: time.Unix(1_900_000_000, 0), results: map[uint64]*nodepb.QueryResult{}}
	s.restart()
	return s
}

func (s *story) number() uint64 {
	s.numbers++
	return s.numbers
}

// restart is a crash, and a new activation from the journal.
func (s *story) restart() {
	s.grain = New(space.PartitionKey(0), grain.Env{World: testworld.Load(), NewID: s.number, Log: slog.New(slog.DiscardHandler)})
	s.commands, s.letters = nil, nil
	s.grain.Restore(s.now, s.journal, uint64(len(s.journal)))
	s.run()
}

// run goes on until nothing more happens at this time.
func (s *story) run() {
	for busy := true; busy; {
		effects := s.grain.Flush(s.now)
		busy = len(effects.Send) > 0
		for _, envelope := range effects.Send {
			s.take(envelope)
		}
		if effects.Append != nil {
			s.outstanding = effects.Append
		}
		if s.outstanding != nil && !s.storeDown {
			record := &nodepb.Record{}
			s.want("a record decodes", record.UnmarshalVT(s.outstanding.Record) == nil)
			s.journal = append(s.journal, record)
			s.outstanding, busy = nil, true
			s.grain.Stored(s.now, uint64(len(s.journal)))
		}
	}
}

func (s *story) take(envelope *nodepb.Envelope) {
	switch body := envelope.GetBody().(type) {
	case *nodepb.Envelope_QueryResult:
		s.results[body.QueryResult.GetNumber()] = body.QueryResult
	case *nodepb.Envelope_Commands:
		s.commands = append(s.commands, body.Commands.CloneVT())
	case *nodepb.Envelope_Letters:
		s.letters = body.Letters.GetLetters()
	case *nodepb.Envelope_Eviction:
		s.evictions = append(s.evictions, body.Eviction)
	case *nodepb.Envelope_Query:
		if body.Query.GetCensus() && s.censusUnanswered {
			return
		}
		result := &nodepb.QueryResult{Number: body.Query.GetNumber(), Location: &nodepb.Location{Id: body.Query.GetLocate(), Group: cell}}
		s.grain.Receive(s.now, &nodepb.Envelope{From: envelope.GetTo(), Body: &nodepb.Envelope_QueryResult{QueryResult: result}})
	}
}

func (s *story) runFor(d time.Duration) {
	for end := s.now.Add(d); s.now.Before(end); {
		s.now = s.now.Add(100 * time.Millisecond)
		s.run()
	}
}

// ask sends a gateway's query. The function that it returns gives the result, or nil while there is none.
func (s *story) ask(query *nodepb.Query) func() *nodepb.QueryResult {
	query.Number = s.number()
	s.grain.Receive(s.now, &nodepb.Envelope{From: "gateway", FromGateway: true, Body: &nodepb.Envelope_Query{Query: query}})
	s.run()
	return func() *nodepb.QueryResult { return s.results[query.GetNumber()] }
}

// report sends a letter from the cell.
func (s *story) report(letter *nodepb.Letter) {
	letter.Serial = &nodepb.Serial{Epoch: 1, Count: s.number()}
	s.grain.Receive(s.now, &nodepb.Envelope{From: cell, Body: &nodepb.Envelope_Letters{Letters: &nodepb.Letters{Letters: []*nodepb.Letter{letter}}}})
	s.run()
}

func (s *story) reportEntry(entry *nodepb.IndexEntry) {
	entry.Group = cell
	s.report(&nodepb.Letter{Body: &nodepb.Letter_IndexEntry{IndexEntry: entry}})
}

// obey has the cell carry out the last command that the partition has sent, which must be of a kind.
func (s *story) obey(kind nodepb.InternalCommand, outcome *nodepb.Outcome) {
	s.t.Helper()
	s.want("a command has been sent", len(s.commands) > 0)
	batch := s.commands[len(s.commands)-1]
	command := batch.GetCommands()[0]
	s.want("the command is "+kind.String(), command.GetInternalCommand() == kind)
	s.commands = nil
	outcome.Seq, outcome.Attempt = command.GetSeq(), command.GetAttempt()
	outcomes := &nodepb.Outcomes{Sender: batch.GetSender(), Outcomes: []*nodepb.Outcome{outcome}}
	s.grain.Receive(s.now, &nodepb.Envelope{From: cell, Body: &nodepb.Envelope_Outcomes{Outcomes: outcomes}})
	s.run()
}

func (s *story) want(what string, holds bool) {
	s.t.Helper()
	if !holds {
		s.t.Fatalf("it is not so that %s", what)
	}
}
