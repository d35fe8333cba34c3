package recovery_test

import (
	"fmt"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/ambit-net/ambit/client"
	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/test/testcluster"
)

// sendAll sends commands a hundred at a time, and expects each to succeed.
func (s *scene) sendAll(count int, command func(i int) *clientpb.Command) {
	waiting := 0
	for i := range count {
		waiting++
		s.server.send(command(i), func(reply *clientpb.Reply) {
			waiting--
			if failure := reply.GetFailure(); failure != nil {
				s.t.Fatal(failure)
			}
		})
		if waiting == 100 || i == count-1 {
			s.until("the replies came", func() bool { return waiting == 0 })
		}
	}
}

func TestEachFilterOfAListPagesThroughJustItsEntities(t *testing.T) {
	s := newScene(t, setting{})
	s.sendAll(2400, func(i int) *clientpb.Command {
		return owned([]string{"", "ann", "bob"}[i%3], spawn([]string{"Barrel", "Buoy"}[i%2], "caves", float64(i%100)))
	})
	moved := s.list(&clientpb.List{Map: "caves", Type: "Buoy", Owner: "ann"})
	s.server.must(teleport(moved[0].GetId(), "regatta", 5))
	s.server.must(destroy(moved[1].GetId()))
	s.server.must(&clientpb.Command{Id: moved[2].GetId(), Op: &clientpb.Command_Own{Own: &clientpb.Own{Owner: "bob"}}})
	for list, want := range map[*clientpb.List]int{
		{Map: "caves"}: 2398, {Map: "caves", Type: "Buoy"}: 1198, {Map: "caves", Owner: "bob"}: 801,
		{Map: "caves", Type: "Buoy", Owner: "ann"}: 397, {Map: "regatta", Owner: "ann"}: 1, {Map: "market"}: 0,
	} {
		if got := len(s.list(list)); got != want {
			t.Errorf("%v lists %d, and not %d", list, got, want)
		}
	}
}

// growth runs a job at a size and at ten times it. The time for each unit should stay the same.
func growth(b *testing.B, size int, unit string, prepare func(s *scene, size int) (job func())) {
	for _, size := range []int{size, 10 * size} {
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				b.StopTimer()
				job := prepare(newScene(b, setting{}), size)
				b.StartTimer()
				job()
			}
			b.ReportMetric(float64(b.Elapsed().Microseconds())/float64(b.N*size), "µs/"+unit)
		})
	}
}

func BenchmarkList(b *testing.B) {
	for name, box := range map[string][]*clientpb.Point{"map": nil, "box": {along(0), along(200)}} {
		b.Run(name, func(b *testing.B) {
			growth(b, 20_000, "entity", func(s *scene, size int) func() {
				s.sendAll(size, func(i int) *clientpb.Command { return spawn("Buoy", "caves", float64(i%200)) })
				return func() {
					if listed := len(s.list(&clientpb.List{Map: "caves", Box: box})); listed != size {
						b.Fatalf("%d are listed", listed)
					}
				}
			})
		})
	}
}

// BenchmarkMakeInstances runs on a real cluster, since most of the work is the store's and the shard's.
func BenchmarkMakeInstances(b *testing.B) {
	for _, size := range []int{200, 2000} {
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				b.StopTimer()
				cluster := testcluster.Start(b, testcluster.Config{DataDir: b.TempDir()})
				server := cluster.Dial("server", client.Server)
				b.StartTimer()
				var all errgroup.Group
				for i := range size {
					all.Go(func() error {
						_, err := server.Do(b.Context(), client.Get{Map: fmt.Sprint("wreck/", i), Name: "hoard"})
						return err
					})
				}
				if err := all.Wait(); err != nil {
					b.Fatal(err)
				}
			}
			b.ReportMetric(float64(b.Elapsed().Microseconds())/float64(b.N*size), "µs/instance")
		})
	}
}

func BenchmarkLogIn(b *testing.B) {
	growth(b, 500, "player", func(s *scene, size int) func() {
		s.sendAll(size, func(i int) *clientpb.Command { return owned(fmt.Sprint(i), spawn("Dinghy", "caves", float64(i%200))) })
		return func() {
			var players []*user
			for i := range size {
				players = append(players, s.dial(fmt.Sprint(i), clientpb.Role_ROLE_PLAYER, i%2))
			}
			s.Run(time.Second)
			for _, player := range players {
				if len(player.Replica.Welcome().GetOwned()) != 1 {
					b.Fatal("a player was not welcomed with its dinghy")
				}
			}
		}
	})
}

func BenchmarkSpawnForOneOwner(b *testing.B) {
	growth(b, 5_000, "entity", func(s *scene, size int) func() {
		return func() {
			s.sendAll(size, func(i int) *clientpb.Command { return owned("ann", spawn("Buoy", "caves", float64(i%200))) })
		}
	})
}
