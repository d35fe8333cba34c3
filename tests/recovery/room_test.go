package recovery_test

import (
	"fmt"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/test/testworld"
)

func TestTeleportsStopAtEntitiesPerGroup(t *testing.T) {
	s := newScene(t, setting{limits: "entities_per_group: 10"})
	var travellers []uint64
	for i := range 20 {
		traveller, luggage := s.server.must(spawn("Buoy", "caves", float64(5+20*i))), s.server.must(spawn("Barrel", "caves", float64(5+20*i)))
		s.server.must(attach(luggage, traveller))
		travellers = append(travellers, traveller)
	}
	replies := map[clientpb.Code]int{}
	for _, id := range travellers {
		s.server.send(teleport(id, "regatta", 5), func(reply *clientpb.Reply) { replies[reply.GetFailure().GetCode()]++ })
	}
	s.Run(5 * time.Second)
	if there, left := s.count("regatta", ""), s.count("caves", ""); replies[ok] != 5 || replies[tooLarge] != 15 || there != 10 || left != 30 {
		t.Errorf("the replies were %v; %d entities arrived and %d stayed", replies, there, left)
	}
}

func TestPlacedRowsStopAtEntitiesPerGroup(t *testing.T) {
	_, err := testworld.With(func(files fstest.MapFS) {
		files["world.yaml"].Data = append(files["world.yaml"].Data, "limits: {entities_per_group: 10}\n"...)
		for i := range 10 {
			files["wreck.csv"].Data = fmt.Appendf(files["wreck.csv"].Data, "cask%d,Barrel,5,5,5,1\n", i)
		}
	})
	if err == nil || !strings.Contains(err.Error(), "wreck.csv:12") || !strings.Contains(err.Error(), "entities_per_group") {
		t.Errorf("a group with eleven rows gave %v", err)
	}
}
