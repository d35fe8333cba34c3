package clientpb

import (
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/encoding/protowire"
)

func transaction(commands ...*Command) *Command {
	return &Command{Op: &Command_Transact{Transact: &Transact{Commands: commands}}}
}

func adding(id uint64, adjust *Adjust) *Command {
	return &Command{Id: id, Op: &Command_Set{Set: &Set{Edits: []*Edit{{Field: "gold", Change: &Edit_Adjust{Adjust: adjust}}}}}}
}

func TestAMisshapenTransactionIsRefusedWithItsCauseAndIndex(t *testing.T) {
	set, spawn := adding(1, &Adjust{Add: "1"}), &Command{Op: &Command_Spawn{Spawn: &Spawn{}}}
	destroy := &Command{Id: 1, Op: &Command_Destroy{Destroy: &Destroy{}}}
	keyed := &Command{Id: 2, Key: "k", Op: &Command_Own{Own: &Own{}}}
	const none = -1
	for cause, row := range map[string]struct {
		command *Command
		index   int
	}{
		"at least one":    {transaction(), none},
		"at most 16":      {transaction(slices.Repeat([]*Command{set}, 17)...), 16},
		"not ping":        {transaction(set, &Command{Op: &Command_Ping{}}), 1},
		"not transact":    {transaction(transaction(set)), 0},
		"no key":          {transaction(set, keyed), 1},
		"needs the id":    {transaction(spawn, adding(0, nil)), 1},
		"cannot move":     {transaction(&Command{Id: 1, Op: &Command_Set{Set: &Set{At: &Point{}}}}), 0},
		"destroyed twice": {transaction(destroy, spawn, destroy), 2},
		"used after":      {transaction(destroy, set), 1},
	} {
		failure, index := row.command.CheckTransaction(Role_ROLE_SERVER), none
		if failure != nil && failure.Index != nil {
			index = int(failure.GetIndex())
		}
		if !strings.Contains(failure.GetMessage(), cause) || index != row.index {
			t.Errorf("%s: got %v, want the index %d", cause, failure, row.index)
		}
	}
	full := transaction(append(slices.Repeat([]*Command{set, spawn}, 7), set, destroy)...)
	if failure := full.CheckTransaction(Role_ROLE_SERVER); failure != nil {
		t.Errorf("sixteen good commands got %v", failure)
	}
	if failure := full.CheckTransaction(Role_ROLE_PLAYER); failure.GetCode() != Code_CODE_FORBIDDEN {
		t.Errorf("a player got %v", failure)
	}
}

func TestADigestTellsBoundsAndEntriesApartButNotTheirSpelling(t *testing.T) {
	seen := map[uint64]bool{}
	for _, adjust := range []*Adjust{{Add: "1"}, {Add: "1", Min: "0"}, {Add: "1", Max: "0"}, {Add: "1", Entry: new("")}, {Add: "1", Entry: new("a")}} {
		seen[transaction(adding(1, adjust)).Digest()] = true
	}
	repeat := transaction(adding(1, &Adjust{Add: `"1"`, Min: ` 0`}))
	repeat.Key, repeat.KeyFor = "k", 3600
	if len(seen) != 5 || !seen[repeat.Digest()] {
		t.Errorf("five commands have %d digests, and the repeat is among them: %v", len(seen), seen[repeat.Digest()])
	}
}

func TestDeeplyNestedTransactionsAreNotDecoded(t *testing.T) {
	nested := func(depth int) []byte {
		command := &Command{Key: strings.Repeat("k", shallowBytes)}
		for range depth {
			command = transaction(adding(1, &Adjust{}), command)
		}
		message, _ := (&ClientMessage{Ack: 1, Commands: []*Command{command}}).MarshalVT()
		return message
	}
	if err := CheckNesting(nested(2)); err != nil {
		t.Errorf("a transaction within a transaction, which should get a reply: %v", err)
	}
	if CheckNesting(nested(100)) == nil {
		t.Error("a hundred levels passed")
	}
	// The decoder keeps only the low 32 bits of a field's number.
	aliased := append(protowire.AppendVarint(nil, (1<<32|commandsInMessage)<<3|2), nested(100)[3:]...)
	if CheckNesting(aliased) == nil {
		t.Error("a hundred levels passed under an overlong tag")
	}
}
