package soak

import (
	"strings"
	"testing"
	"time"

	"github.com/ambit-net/ambit/internal/clientpb"
	"github.com/ambit-net/ambit/internal/grain"
	"github.com/ambit-net/ambit/internal/loom"
	"github.com/ambit-net/ambit/internal/testworld"
)

func TestADroppedInstanceLeavesOneSmallRecordForEachGroup(t *testing.T) {
	const instance, smallBytes = "wreck/1", 150
	l := loom.New(loom.Config{Env: grain.Env{World: testworld.Load()}})
	server := l.Connect(loom.ClientConfig{User: "game", Role: clientpb.Role_ROLE_SERVER})
	server.Submit(&clientpb.Command{Op: &clientpb.Command_Spawn{Spawn: &clientpb.Spawn{Type: "Barrel", Map: instance, At: &clientpb.Point{X: 30}}}}, nil)
	l.Run(time.Second)
	server.Submit(&clientpb.Command{Op: &clientpb.Command_Drop{Drop: &clientpb.Drop{Map: instance}}}, nil)
	l.Run(5 * time.Minute)

	groups := 0
	for _, key := range l.Journals() {
		if records, _ := l.Journal(key); strings.HasPrefix(key, instance) {
			if groups++; len(records) != 1 || records[0].SizeVT() > smallBytes {
				t.Errorf("%s keeps %v", key, records)
			}
		}
	}
	if groups != 3 {
		t.Errorf("found %d journals, and not those of the map and its two cells", groups)
	}
}
