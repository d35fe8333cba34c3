package clientpb

import (
	"slices"
	"testing"
)

// commandsOfEveryOp returns an empty command for each op of the protocol, by the op's name.
func commandsOfEveryOp() map[string]*Command {
	commands := map[string]*Command{}
	ops := new(Command).ProtoReflect().Descriptor().Oneofs().ByName("op").Fields()
	for i := range ops.Len() {
		command := new(Command)
		command.ProtoReflect().Mutable(ops.Get(i))
		commands[string(ops.Get(i).Name())] = command
	}
	return commands
}

func TestEveryOpOfTheProtocolHasARowInTheTable(t *testing.T) {
	for name, command := range commandsOfEveryOp() {
		if got := command.Spec().Name; got != name {
			t.Errorf("the op %s has the row %q; give it its own in Command.Spec", name, got)
		}
		if command.Has(FromLogic) && !command.Has(ToEntity) {
			t.Errorf("game logic cannot route %s, which is not ToEntity", name)
		}
		if command.Has(Repeatable) && command.Has(LeavesReceipt|PostsLetters) {
			t.Errorf("%s changes the world, so it is not Repeatable", name)
		}
	}
}

func TestOnlyAServerMayGiveEveryOp(t *testing.T) {
	forSpectators := []string{"view", "pin", "renew", "ping"}
	forPlayers := append([]string{"set", "input", "call", "spawn", "destroy"}, forSpectators...)
	for name, command := range commandsOfEveryOp() {
		for role, want := range map[Role]bool{
			Role_ROLE_UNSPECIFIED: slices.Contains(forSpectators, name),
			Role_ROLE_SPECTATOR:   slices.Contains(forSpectators, name),
			Role_ROLE_PLAYER:      slices.Contains(forPlayers, name),
			Role_ROLE_SERVER:      true,
		} {
			if refusal := command.CheckRole(role); (refusal == nil) != want {
				t.Errorf("%s from %v: the refusal is %v", name, role, refusal)
			}
		}
	}
}

func TestLookingUpAnOpAllocatesNothing(t *testing.T) {
	command := &Command{Op: &Command_Set{}}
	allocations := testing.AllocsPerRun(10, func() {
		if !command.Has(ToEntity) || command.CheckRole(Role_ROLE_PLAYER) != nil {
			t.Error("a player may not send a set to its entity")
		}
	})
	if allocations > 0 {
		t.Errorf("%v allocations", allocations)
	}
}
