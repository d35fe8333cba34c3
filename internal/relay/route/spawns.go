package route

import (
	"time"

	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/world"
	"github.com/ambit-net/ambit/internal/world/schema"
	"github.com/ambit-net/ambit/internal/world/space"
)

// Two groups could spawn the same name, or together exceed player_spawns. So a spawn takes up to three steps: it opens
// its map, it reserves its place in the directory, and only then it goes to its group.

// SpawnPlan is where a spawn goes, and what must come first.
type SpawnPlan struct {
	Type  *schema.Type
	Group string
	// Opens is the map that must make its placed entities first, or "".
	Opens string
	// Place is what the directory must reserve, or nil.
	Place *nodepb.Reserve
}

// PlanSpawn checks a spawn's type, map, position and teams. The player is "" for a server's spawn. The reservation
// must be a number that is not zero and is used only once.
func PlanSpawn(w *world.World, spawn *clientpb.Spawn, player string, reservation uint64) (SpawnPlan, *clientpb.Failure) {
	typ, err := w.Schema.Type(spawn.GetType())
	if err != nil {
		return SpawnPlan{}, clientpb.Invalid(err)
	}
	rules, err := w.Map(spawn.GetMap())
	if err != nil {
		return SpawnPlan{}, clientpb.Invalid(err)
	}
	at, err := rules.Geometry.Quantise(typ, spawn.GetAt().Metres())
	if err != nil {
		return SpawnPlan{}, clientpb.Invalid(err)
	}
	if _, err := w.EntityTeams(spawn.GetTeams()); err != nil {
		return SpawnPlan{}, clientpb.Invalid(err)
	}
	plan := SpawnPlan{Type: typ, Group: rules.GroupOf(spawn.GetMap(), typ, at).String()}
	if rules.Instanced || spawn.GetName() != "" {
		plan.Opens = spawn.GetMap()
	}
	switch {
	case player != "":
		plan.Place = &nodepb.Reserve{Index: space.OwnerIndex(player), User: player, Type: typ.StoredName(), Limit: uint32(typ.PlayerSpawns)}
	case spawn.GetName() != "":
		plan.Place = &nodepb.Reserve{Index: space.NameIndex(spawn.GetMap(), spawn.GetName()), Limit: 1}
	default:
		return plan, nil
	}
	plan.Place.Reservation, plan.Place.Group = reservation, plan.Group
	return plan, nil
}

// Spawn takes all the steps of a spawn. The outcome is never nil.
//
// A spawn with a key goes to its group even if the directory refuses it a place. The spawn may be a repeat of the one
// that took the place, which only the group knows. If not, the group keeps the refusal for a repeat.
func (r *Router) Spawn(now time.Time, plan SpawnPlan, command *nodepb.Command, done func(*nodepb.Outcome)) {
	keyed := command.GetBody().GetKey() != ""
	r.Reserve(now, plan, func(refusal *clientpb.Failure) {
		if refusal != nil && (!keyed || refusal.GetCode() == clientpb.Code_CODE_UNAVAILABLE) {
			done(&nodepb.Outcome{Failure: refusal})
			return
		}
		command.Failure = refusal
		if refusal == nil {
			command.Reservation = plan.Place.GetReservation()
		}
		r.SendTo(r.now, plan.Group, command, SinkFunc(func(outcome *nodepb.Outcome) {
			// A success under a key may be a repeat, which leaves its own reservation unused.
			if refusal == nil && (outcome.GetFailure() != nil || keyed) {
				r.Release(r.now, plan)
			}
			done(outcome)
		}))
	})
}

// Reserve takes the steps that come before a spawn goes to its group. If there are none, it calls done at once.
func (r *Router) Reserve(now time.Time, plan SpawnPlan, done func(refusal *clientpb.Failure)) {
	r.now = now
	if plan.Opens == "" {
		r.reservePlace(plan.Place, done)
		return
	}
	r.OpenMap(now, plan.Opens, func(failure *clientpb.Failure) {
		if failure != nil {
			done(failure)
		} else {
			r.reservePlace(plan.Place, done)
		}
	})
}

func (r *Router) reservePlace(place *nodepb.Reserve, done func(refusal *clientpb.Failure)) {
	if place == nil {
		done(nil)
		return
	}
	staleAt := r.now.Add(2 * r.Timeout)
	r.Ask(r.now, space.DirectoryOf(place.GetIndex()), &nodepb.Query{Kind: &nodepb.Query_Reserve{Reserve: place}}, func(result *nodepb.QueryResult) {
		if r.now.After(staleAt) {
			// The node was frozen for so long that the group may have forgotten a revocation.
			done(clientpb.Failf(clientpb.Code_CODE_UNAVAILABLE, "the spawn took too long"))
		} else {
			done(result.GetFailure())
		}
	})
}

// Release gives up a plan's place, unless an entity has taken the place.
func (r *Router) Release(now time.Time, plan SpawnPlan) {
	if place := plan.Place; place != nil {
		r.Ask(now, space.DirectoryOf(place.GetIndex()), &nodepb.Query{Kind: &nodepb.Query_Release{Release: place}}, func(*nodepb.QueryResult) {})
	}
}
