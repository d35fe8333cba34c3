package command_test

import (
	"testing"
	"time"

	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/test/testgroup"
)

const west = testgroup.West

// begin spawns #1 by command 1.
func begin(t *testing.T, spawn *clientpb.Spawn) (s *testgroup.Story, id uint64) {
	s = testgroup.New(t, `-> gateway: command|stores (change|entity)|crashes`)
	spawn.At = &clientpb.Point{X: 5}
	id = s.Spawn(west, spawn)
	s.Skip()
	return s, id
}

func number(field string, value float64) []*clientpb.Write {
	return []*clientpb.Write{{Field: field, Value: &clientpb.Write_Number{Number: value}}}
}

// swap sets a barrel's stock if it has a value.
func swap(from, to float64) *clientpb.Set {
	return &clientpb.Set{Conditions: number("stock", from), Fields: number("stock", to)}
}

func asPlayer(user string, command *nodepb.Command) *nodepb.Command {
	command.User, command.Role = user, clientpb.Role_ROLE_PLAYER
	return command
}

func TestAWriteIsAnsweredOnceStoredAndAMoveAtOnce(t *testing.T) {
	s, barrel := begin(t, &clientpb.Spawn{Type: "Barrel"})
	s.Do(west, s.Set(barrel, swap(0, 1)))
	s.Expect(`
		west stores change to #1
		west -> gateway: command 2 done`)

	s.Do(west, s.Set(barrel, &clientpb.Set{At: &clientpb.Point{X: 6}}))
	s.Wait(time.Second)
	s.Expect(`
		west -> gateway: command 3 done
		west stores change to #1`)
}

func TestARepeatDoesNotRunAgainEvenAfterACrash(t *testing.T) {
	s, barrel := begin(t, &clientpb.Spawn{Type: "Barrel"})
	first := s.Set(barrel, swap(0, 1))
	s.Do(west, first)
	s.Crash(west)
	s.Skip()

	// If the command ran again, its condition would fail.
	s.Do(west, first)
	s.Expect(`
		west stores change to #1
		west -> gateway: command 2 done`)
}

func TestACommandThatOvertakesIsSentBack(t *testing.T) {
	s, barrel := begin(t, &clientpb.Spawn{Type: "Barrel"})
	first, second := s.Set(barrel, swap(0, 1)), s.Set(barrel, swap(1, 2))
	second.After = first.GetSeq()
	s.Do(west, second)
	s.Do(west, first)
	s.Do(west, second)
	s.Expect(`
		west -> gateway: command 3 redirected: early
		west stores change to #1
		west -> gateway: command 2 done
		west stores change to #1
		west -> gateway: command 3 done`)
}

func TestAnExpiredCommandIsRejected(t *testing.T) {
	s, barrel := begin(t, &clientpb.Spawn{Type: "Barrel"})
	late := s.Set(barrel, swap(0, 1))
	late.Expires = s.Now.Unix() - 1
	s.Do(west, late)
	s.Expect(`west -> gateway: command 2 redirected: late`)
}

func TestAKeyGetsItsFirstReplyAndServesNoOtherCommand(t *testing.T) {
	s, barrel := begin(t, &clientpb.Spawn{Type: "Barrel"})
	for _, set := range []*clientpb.Set{swap(0, 1), swap(0, 1), swap(1, 2)} {
		command := s.Set(barrel, set)
		command.Body.Key = "restock"
		s.Do(west, command)
	}
	s.Expect(`
		west stores change to #1
		west -> gateway: command 2 done
		west stores change to #1
		west -> gateway: command 3 done
		west stores change to #1
		west -> gateway: command 4 failed: invalid`)
}

func TestASetThatFailsInPartChangesNothing(t *testing.T) {
	s, barrel := begin(t, &clientpb.Spawn{Type: "Barrel"})
	s.Do(west, s.Set(barrel, &clientpb.Set{Fields: append(number("stock", 7), number("no_such_field", 1)...)}))
	s.Do(west, s.Set(barrel, swap(0, 1)))
	s.Expect(`
		west stores change to #1
		west -> gateway: command 2 failed: invalid
		west stores change to #1
		west -> gateway: command 3 done`)
}

func TestAHiddenEntityIsAsAbsentToAStranger(t *testing.T) {
	s, sailor := begin(t, &clientpb.Spawn{Type: "Sailor", Owner: "ann"})
	step := &clientpb.Set{At: &clientpb.Point{X: 6}}
	s.Do(west, asPlayer("bob", s.Set(sailor, step)))
	s.Do(west, s.Command(&clientpb.Command{Id: sailor, Op: &clientpb.Command_Hide{Hide: &clientpb.Hide{Hidden: true}}}))
	s.Do(west, asPlayer("bob", s.Set(sailor, step)))
	s.Do(west, asPlayer("ann", s.Set(sailor, step)))
	s.Expect(`
		west -> gateway: command 2 failed: not_authority
		west stores change to #1
		west -> gateway: command 3 done
		west -> gateway: command 4 failed: not_found
		west -> gateway: command 5 done`)
}
