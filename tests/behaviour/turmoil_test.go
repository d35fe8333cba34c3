package behaviour_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ambit-net/ambit/client"
	"github.com/ambit-net/ambit/internal/test/testrace"
)

// turmoil does anything to a few Sailors on the regatta, while their viewers stop, reconnect and run out of budget.
type turmoil struct {
	timedScene
	*rand.Rand
	ids     []client.ID
	viewers []*peer
}

func (m *turmoil) place() point {
	return point{float64(m.IntN(9000))/100 - 30, float64(m.IntN(3000)) / 100, 10}
}

func (m *turmoil) act(n int) {
	i, p := m.IntN(len(m.ids)), m.viewers[m.IntN(len(m.viewers))]
	id, by := m.ids[i], m.server
	var command client.Command
	switch m.IntN(16) {
	case 0:
		command = client.Teleport{ID: id, Map: either(m.IntN(5) == 0, m.caves, m.regatta), At: m.place()}
	case 1:
		command = client.Own{ID: id, Owner: either(m.IntN(3) == 0, "", p.user)}
	case 2:
		command = []client.Command{client.Hide{ID: id}, client.Show{ID: id}, client.Show{ID: id}}[m.IntN(3)]
	case 3:
		command = client.Attach{ID: id, Parent: []client.ID{0, 0, m.ids[m.IntN(len(m.ids))]}[m.IntN(3)]}
	case 4:
		command = say(id, either(n%2 == 0, "Sing", "Whisper"), n)
	case 5:
		by, command = p, client.Pin{ID: id, Level: []client.Level{"", foreground, midground}[m.IntN(3)]}
	case 6:
		p.paused = m.IntN(3) == 0
		return
	case 7:
		if m.IntN(10) == 0 {
			p.pull()
			p.mend()
		} else if m.IntN(5) == 0 {
			m.server.post(client.Destroy{ID: id})
			m.ids[i] = m.spawnOn(m.regatta, "Sailor", m.place(), nil)
		}
		return
	case 8, 9, 10:
		by = []*peer{p, m.server}[m.IntN(2)]
		command = client.Set{ID: id, At: new(m.place()), Fields: fields{"yaw": n % 360, "signal": n % 3, "motto": strings.Repeat("ho", n%50)}}
	case 11, 12:
		command = client.Set{ID: id, Edits: []client.Edit{{Field: "kit.tools", Append: []string{fmt.Sprint("the tool of round ", n)}}}}
	default:
		field := []string{"stamina", "crew", "splashes", "bounty", "kit.coins", "chart.cross"}[m.IntN(6)]
		command = client.Set{ID: id, Fields: fields{field: n % 3, "waving": n%2 == 0}}
	}
	// Many are refused, which is part of the turmoil.
	by.Send(command, nil)
}

// visible reports whether a viewer may see an entity, by the server's word.
func (m *turmoil) visible(p *peer, id client.ID) bool {
	for e := m.get(id); ; e = m.get(e.Parent()) {
		mine := e.Owner() == p.user
		switch {
		case e.Map() != m.regatta:
			return false
		case p == m.server, mine && e.ID() == id:
			return true
		case e.Hidden && !mine:
			return false
		case e.Parent() == 0:
			return true
		}
	}
}

var turmoils = flag.Int("turmoils", 6, "how many seeds TestEveryReplicaEndsExactWhateverBefallsIt runs")

func TestEveryReplicaEndsExactWhateverBefallsIt(t *testing.T) {
	for seed := range uint64(testrace.Rounds(*turmoils)) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			s := timed(t, budgetOf([]int{600, 3000, 1 << 20}[seed%3]))
			m := &turmoil{timedScene: s, Rand: rand.New(rand.NewPCG(seed, 0))}
			m.ids = s.spawnMany(10, func(int) client.Spawn { return client.Spawn{Type: "Sailor", Map: s.regatta, At: m.place()} })
			m.viewers = []*peer{s.sailor("ann", s.regatta, here), s.sailor("bob", s.regatta, nextDoor), s.spectator(s.regatta, here)}
			s.server.look(client.View{Map: s.regatta, At: here})
			s.eachTick(15*time.Second, func(n int) {
				for range 4 {
					m.act(n)
				}
			})
			for _, p := range m.viewers {
				p.paused = false
			}
			s.pass(30 * time.Second)
			for _, p := range append(m.viewers, s.server) {
				visible := slices.DeleteFunc(slices.Clone(m.ids), func(id client.ID) bool { return !m.visible(p, id) })
				for _, id := range visible {
					p.awaitExact(id)
				}
				s.equal(p.user+"'s entities, less the two players", len(p.Entities())-2, len(visible))
			}
		})
	}
}
