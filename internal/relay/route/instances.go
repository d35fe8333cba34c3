package route

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/world"
	"github.com/ambit-net/ambit/internal/world/space"
)

// This file asks the directory who is in instances. No group is asked, so no instance is made, loaded or held up.
// It takes two steps: every partition names the owners of the entities that it has in the instances, and then
// those owners' partitions say who is online.

// Occupancy is what the directory knows of one instance.
type Occupancy struct {
	Failure *clientpb.Failure
	// HasEntities is set for any entity, HasOwned for one with an owner, and HasOnline if such an owner is online.
	// An owned entity counts from when it sets out for the instance.
	HasEntities, HasOwned, HasOnline bool
	// LeftAt is when an owned entity last left, or an owner went offline, if that was lately.
	LeftAt time.Time
	// KnownFrom is when the newest partition started. It knows nothing of who left before that.
	KnownFrom time.Time
}

// survey gathers the answers of both steps.
type survey struct {
	router  *Router
	failure *clientpb.Failure
	// owners has an entry for each instance that a partition has named.
	owners            map[string][]string
	online            map[string]bool
	leftAt, knownFrom time.Time
}

func (r *Router) newSurvey(now time.Time) *survey {
	r.now = now
	return &survey{router: r, owners: map[string][]string{}, online: map[string]bool{}}
}

// ask puts a query to each partition that has one, and calls then once all have answered.
func (s *survey) ask(queries [space.Partitions]*nodepb.Query, then func()) {
	awaited := 0
	for partition, query := range queries {
		if query == nil {
			continue
		}
		awaited++
		s.router.Ask(s.router.now, space.PartitionKey(partition), query, func(result *nodepb.QueryResult) {
			s.take(result)
			awaited--
			if awaited == 0 {
				then()
			}
		})
	}
	if awaited == 0 {
		then()
	}
}

func (s *survey) take(result *nodepb.QueryResult) {
	s.failure = cmp.Or(s.failure, result.GetFailure())
	found := result.GetOccupancy()
	if found == nil {
		return
	}
	for _, instance := range found.GetInstances() {
		s.owners[instance.GetName()] = append(s.owners[instance.GetName()], instance.GetOwners()...)
	}
	for _, user := range found.GetOnline() {
		s.online[user] = true
	}
	raise := func(latest *time.Time, millisAgo int64) {
		if at := s.router.now.Add(-time.Duration(millisAgo) * time.Millisecond); at.After(*latest) {
			*latest = at
		}
	}
	raise(&s.knownFrom, found.GetStartedAgo())
	if found.LeftAgo != nil {
		raise(&s.leftAt, found.GetLeftAgo())
	}
}

func (s *survey) findOwners(ask *nodepb.InstanceQuery, then func()) {
	var queries [space.Partitions]*nodepb.Query
	for partition := range queries {
		queries[partition] = &nodepb.Query{Kind: &nodepb.Query_Instances{Instances: ask}}
	}
	s.ask(queries, then)
}

func (s *survey) findOnline(instances []string, then func()) {
	var queries [space.Partitions]*nodepb.Query
	for _, name := range instances {
		s.owners[name] = slices.Compact(slices.Sorted(slices.Values(s.owners[name])))
		for _, user := range s.owners[name] {
			partition := space.DirectoryOf(space.OwnerIndex(user)).Partition
			if queries[partition] == nil {
				queries[partition] = &nodepb.Query{Kind: &nodepb.Query_Online{Online: &nodepb.OnlineQuery{}}}
			}
			ask := queries[partition].GetOnline()
			ask.Users = append(ask.Users, user)
		}
	}
	if s.failure != nil {
		then()
		return
	}
	s.ask(queries, then)
}

func (s *survey) players(instance string) (count uint32) {
	for _, user := range s.owners[instance] {
		if s.online[user] {
			count++
		}
	}
	return count
}

// Survey finds out who is in an instance. It covers every command that was acknowledged before the call.
func (r *Router) Survey(now time.Time, instance string, done func(Occupancy)) {
	s := r.newSurvey(now)
	s.findOwners(&nodepb.InstanceQuery{Instance: instance}, func() {
		_, hasEntities := s.owners[instance]
		s.findOnline([]string{instance}, func() {
			done(Occupancy{
				Failure: s.failure, HasEntities: hasEntities, HasOwned: len(s.owners[instance]) > 0, HasOnline: s.players(instance) > 0,
				LeftAt: s.leftAt, KnownFrom: s.knownFrom,
			})
		})
	})
}

// CheckInstances returns the refusal of an instances command that names no instanced map, or nil.
func CheckInstances(w *world.World, list *clientpb.Instances) *clientpb.Failure {
	const invalid = clientpb.Code_CODE_INVALID
	name, _, isInstance := strings.Cut(list.GetMap(), "/")
	if _, err := w.Map(name); err == nil {
		return clientpb.Failf(invalid, "map %s is not instanced, so it has no instances", name)
	}
	if _, err := w.Map(name + "/1"); err != nil {
		return clientpb.Invalid(err)
	}
	if isInstance {
		return clientpb.Failf(invalid, "instances takes the name of a map, and not that of an instance; write %s", name)
	}
	if _, err := w.Map(list.GetAfter()); list.GetAfter() != "" && (err != nil || !strings.HasPrefix(list.GetAfter(), name+"/")) {
		return clientpb.Failf(invalid, "after must be the next of the last reply, which is the name of an instance such as %s/1", name)
	}
	return nil
}

// Instances carries out an instances command that has passed CheckInstances. The claim is the token's maps claim.
func (r *Router) Instances(now time.Time, list *clientpb.Instances, claim []string, done func(*clientpb.Reply)) {
	s := r.newSurvey(now)
	s.findOwners(&nodepb.InstanceQuery{Map: list.GetMap(), After: list.GetAfter(), Claim: claim}, func() {
		names := slices.Sorted(maps.Keys(s.owners))
		page := names[:min(len(names), nodepb.PageSize)]
		s.findOnline(page, func() {
			if s.failure != nil {
				done(&clientpb.Reply{Failure: s.failure})
				return
			}
			reply := &clientpb.Reply{}
			for _, name := range page {
				reply.Instances = append(reply.Instances, &clientpb.Instance{Name: name, Players: s.players(name)})
			}
			if len(page) < len(names) {
				reply.NextInstance = page[len(page)-1]
			}
			done(reply)
		})
	})
}
