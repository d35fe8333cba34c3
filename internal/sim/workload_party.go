package sim

import (
	"embed"
	"slices"
	"time"

	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/world/schema"
	"github.com/ambit-net/ambit/internal/world/space"
)

// A world with teams sends every header in another form, so the other kinds of history keep a world without them.
//
//go:embed party
var partyFiles embed.FS

var partyWorld = formsOf(partyFiles, "party", nil)

const (
	// loyalTeam always has the user loyal, and the entity steady.
	loyalTeam = "party/0"
	partyCave = "dungeon/1"
)

var partyTeams = []string{loyalTeam, "party/1", "band/0", "guild/0"}

// party is the workload of teams. Users join and leave them and look here and there, while the teams' entities are
// shared, hidden, attached, parked and sent all over the world. workload_party_checks.go has the checks.
type party struct {
	*history
	// users holds those who join teams, and loyal is the first.
	users []string
	loyal *witness
	// heroes holds the entities to which anything may happen. The others are never hidden, attached or destroyed.
	heroes, avatars []uint64
	steady, boss    uint64
	bonds           bonds
	// writes holds each write to a field, by the number written, and calls each call.
	writes map[int64]*attempt
	calls  []*partyCall
	// doomed holds the entities that may have been destroyed, and dropped is set once the instance may have been.
	doomed  map[uint64]bool
	dropped bool
}

func startParty(h *history) workload {
	p := &party{history: h, bonds: bonds{}, writes: map[int64]*attempt{}, doomed: map[uint64]bool{}}
	p.loyal = p.addUser("loyal")
	p.changeTeam(h.servers[0], loyalTeam, p.loyal.user, true)
	p.users = []string{p.loyal.user, p.addUser("drifter").user}
	p.addUser("outsider")
	for _, player := range h.players {
		p.users = append(p.users, player.user)
	}
	p.spawnShared("Hero", "", []string{loyalTeam}, func(id uint64) { p.steady = id })
	p.spawnShared("Boss", "", p.someTeams(), func(id uint64) { p.boss = id })
	for range 3 {
		p.spawnHero()
	}
	h.eachServer(p.command)
	h.every(120*time.Millisecond, func() { p.travel(h.servers[0]) })
	return p
}

// startRiders adds a player whose avatar is parked whenever the player is away.
func startRiders(h *history) workload {
	a := &avatars{history: h, churn: 0.1}
	if h.chance(0.6) {
		a.addPlayer("Mount")
	}
	return a
}

// addUser adds a player who follows an avatar, a spectator who keeps changing its view, or a player with no view.
func (p *party) addUser(user string) *witness {
	switch n := p.IntN(10); {
	case n < 4:
		w := p.join(user, clientpb.Role_ROLE_PLAYER)
		p.spawnShared("Hero", user, p.someTeams(), func(id uint64) {
			p.avatars = append(p.avatars, id)
			w.follow(id, func() {})
		})
		return w
	case n < 8:
		w := p.join(user, clientpb.Role_ROLE_SPECTATOR)
		p.every(800*time.Millisecond, func() {
			// The model could not tell which of two views that race is in force.
			if w.awaited == 0 {
				onMap, at := p.anywhere()
				w.look("", viewpoint{onMap: onMap, point: at})
			}
		})
		return w
	default:
		return p.join(user, clientpb.Role_ROLE_PLAYER)
	}
}

func (p *party) someTeams() (teams []string) {
	for _, team := range []string{pick(p.trial, loyalTeam, "party/1"), "band/0", "guild/0"} {
		if p.chance(0.5) {
			teams = append(teams, team)
		}
	}
	return teams
}

func (p *party) farPlace() (onMap string, at [3]float64) {
	onMap, at = p.anywhere()
	return pick(p.trial, onMap, onMap, "hill"), at
}

func (p *party) spawnHero() {
	p.spawnShared("Hero", pick(p.trial, "", "", "loyal", "drifter"), p.someTeams(), func(id uint64) { p.heroes = append(p.heroes, id) })
}

func (p *party) spawnShared(typeName, owner string, teams []string, then func(id uint64)) {
	onMap, at := p.farPlace()
	a, command := &attempt{}, spawn(typeName, onMap, at, owner)
	command.GetSpawn().Teams = teams
	p.try(p.servers[0], a, command, func(reply *clientpb.Reply) {
		p.bonds.note(bondKey{entity: reply.GetId()}, a, true)
		for _, team := range teams {
			p.bonds.note(bondKey{entity: reply.GetId(), team: team}, a, true)
		}
		then(reply.GetId())
	})
}

// anyOf picks one of the entities that have been spawned, or returns zero.
func (p *party) anyOf(ids ...uint64) uint64 {
	return pick(p.trial, append(ids, p.heroes...)...)
}

func (p *party) command(w *witness) {
	id := p.anyOf(0)
	switch n := p.IntN(100); {
	case n < 15:
		user, team := pick(p.trial, p.users...), pick(p.trial, partyTeams...)
		p.changeTeam(w, team, user, p.chance(0.6) || user == p.loyal.user && team == loyalTeam)
	case n < 45:
		p.write(w, p.anyOf(p.steady, p.boss))
	case n < 57:
		p.call(w, p.anyOf(p.steady, p.steady))
	case n < 62:
		p.playWithSharedSpark(w)
	case n < 67 && len(p.players) > 0:
		p.share(w, p.players[0].avatar)
	case id == 0:
	case n < 79:
		p.share(w, p.anyOf(p.boss))
	case n < 88:
		a, hidden := &attempt{}, p.chance(0.6)
		p.bonds.note(bondKey{entity: id}, a, !hidden)
		p.issue(w, a, hide(id, hidden), ignore)
	case n < 96:
		w.do(attach(id, p.anyOf(0, p.steady, p.boss)), ignore)
	case n < 98:
		p.doomed[id] = true
		w.do(destroy(id), ignore)
		p.spawnHero()
	default:
		p.dropped = true
		w.do(drop(partyCave), ignore)
	}
}

func (p *party) travel(w *witness) {
	id := p.anyOf(append([]uint64{p.steady, p.steady, p.boss}, p.avatars...)...)
	onMap, to := p.farPlace()
	switch n := p.IntN(10); {
	case id == 0:
	case n < 6:
		w.do(move(id, to), ignore)
	case n == 6 && slices.Contains(p.heroes, id):
		w.do(teleport(id, partyCave, to), ignore)
	default:
		w.do(teleport(id, onMap, to), ignore)
	}
}

func (p *party) changeTeam(w *witness, team, user string, add bool) {
	a, op := &attempt{}, &clientpb.Team{Team: team, Remove: []string{user}}
	if add {
		op.Add, op.Remove = op.GetRemove(), nil
	}
	p.bonds.note(bondKey{user: user, team: team}, a, add)
	p.issue(w, a, &clientpb.Command{Op: &clientpb.Command_Team{Team: op}}, ignore)
}

func (p *party) share(w *witness, id uint64) {
	if id == 0 {
		return
	}
	a, teams := &attempt{}, p.someTeams()
	for _, team := range partyTeams {
		p.bonds.note(bondKey{entity: id, team: team}, a, slices.Contains(teams, team))
	}
	p.issue(w, a, &clientpb.Command{Id: id, Op: &clientpb.Command_Share{Share: &clientpb.Share{Teams: teams}}}, ignore)
}

func (p *party) write(w *witness, id uint64) {
	if id == 0 {
		return
	}
	a, n := &attempt{}, len(p.writes)+1
	p.writes[int64(n)] = a
	op := &clientpb.Set{Edits: []*clientpb.Edit{{Field: "count", Change: &clientpb.Edit_Add{Add: "1"}}}}
	for _, field := range []string{"news", "plan", "motto", "purse"} {
		op.Fields = append(op.Fields, number(field, n))
	}
	p.issue(w, a, set(id, op), ignore)
}

// playWithSharedSpark is for the entities that a crash takes with no word to anyone.
func (p *party) playWithSharedSpark(w *witness) {
	onMap := pick(p.trial, yard, cellar, "hill")
	if len(p.transients.ids) > 0 && p.chance(0.6) {
		w.do(teleport(pick(p.trial, p.transients.ids...), onMap, p.clearOfBorders()), ignore)
		return
	}
	command := spawn("Spark", onMap, p.clearOfBorders(), "")
	command.GetSpawn().Teams = []string{loyalTeam}
	w.do(command, func(reply *clientpb.Reply) {
		if succeeded(reply) {
			p.transients.ids = append(p.transients.ids, reply.GetId())
		}
	})
}

func (p *party) mayEnd(ent *entity) bool {
	return p.doomed[ent.id] || p.dropped && ent.group.Map == partyCave
}

// storedMembers reads each user's teams from the directory's journals.
func (p *party) storedMembers() map[string][]string {
	teams := map[string][]string{}
	for _, kind := range p.world.TeamKinds {
		records, _ := p.Journal(space.DirectoryOfTeams(kind.Name).String())
		for _, record := range records {
			for _, change := range record.GetTeams() {
				if schema.KindOf(change.GetTeam()) != kind.Name {
					continue
				}
				for _, user := range slices.Concat(change.GetRemove(), change.GetAdd()) {
					teams[user] = slices.DeleteFunc(teams[user], func(team string) bool { return team == change.GetTeam() })
				}
				for _, user := range change.GetAdd() {
					teams[user] = append(teams[user], change.GetTeam())
				}
			}
		}
	}
	return teams
}
