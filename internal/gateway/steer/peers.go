package steer

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/ambit-net/ambit/internal/proto/nodepb"
)

const (
	advertiseEvery = time.Second
	// advertLife is how long a gateway that has fallen silent is still sent clients.
	advertLife = 3 * advertiseEvery
	// maxSample bounds the places that one gateway tells the planner of.
	maxSample = 128
	// The world is divided from planFrom clients for each gateway, until they are fewer than half of that.
	planFrom = 32
	// A plan is replaced if it gives one gateway unevenBy times as many clients as a new plan would, or has the wrong
	// gateways. That must have been so for replanAfter, since a new plan moves many clients.
	unevenBy    = 1.2
	replanAfter = 5 * time.Second
	// partedBy is less than unevenBy, or two plans could each replace the other.
	partedBy = 1.15
)

// peer is a gateway that steers, as of its last advert.
type peer struct {
	*nodepb.Advert
	name   string
	until  time.Time
	sample *nodepb.PlaceSample
}

// peers is what a gateway knows of those that steer, itself included, and of how they divide the world.
//
// The first of them is the planner. Gateways may disagree for a moment about who that is. A client may then be moved
// once too often, and nothing worse.
type peers struct {
	// all is in the order of the URLs, so that a gateway which restarts gets its old part of the world.
	all  []*peer
	plan *nodepb.Region
	// outdatedSince is when the planner first found the plan wanting, or zero.
	outdatedSince time.Time
}

func (ps *peers) named(name string) *peer {
	if i := slices.IndexFunc(ps.all, func(p *peer) bool { return p.name == name }); i >= 0 {
		return ps.all[i]
	}
	return nil
}

func (ps *peers) hear(now time.Time, name string, advert *nodepb.Advert) {
	p := ps.named(name)
	if p == nil {
		p = &peer{Advert: advert, name: name}
		ps.all = append(ps.all, p)
		slices.SortFunc(ps.all, func(a, b *peer) int {
			return cmp.Or(strings.Compare(a.GetUrl(), b.GetUrl()), strings.Compare(a.name, b.name))
		})
	}
	p.Advert, p.until = advert, now.Add(advertLife)
	// A planner that has only just started has no plan yet. It takes up the one in force from the others.
	if ps.plan == nil && ps.enoughClients(planFrom/2) || p == ps.planner() && advert.GetPlan() != nil {
		ps.plan = advert.GetPlan()
	}
}

func (ps *peers) forgetSilent(now time.Time) {
	ps.all = slices.DeleteFunc(ps.all, func(p *peer) bool { return now.After(p.until) })
	if !ps.enoughClients(planFrom / 2) {
		ps.plan = nil
	}
}

// planner returns nil if all are draining.
func (ps *peers) planner() *peer {
	if i := slices.IndexFunc(ps.all, func(p *peer) bool { return !p.GetDraining() }); i >= 0 {
		return ps.all[i]
	}
	return nil
}

// meanClients counts the clients of draining gateways as if the others had them already.
func (ps *peers) meanClients() float64 {
	var clients, staying float64
	for _, p := range ps.all {
		clients += float64(p.GetClients())
		if !p.GetDraining() {
			staying++
		}
	}
	return clients / max(staying, 1)
}

func (ps *peers) enoughClients(each int) bool { return ps.meanClients() >= float64(each) }

// replan is for the planner.
func (ps *peers) replan(now time.Time) {
	var gateways []string
	var places []weighted
	for _, p := range ps.all {
		if !p.GetDraining() {
			gateways = append(gateways, p.name)
		}
		for _, in := range p.sample.GetPlaces() {
			w := weighted{clients: float64(p.sample.GetClients()) / float64(len(p.sample.GetPlaces())), viewWidth: float32(in.GetViewWidth())}
			w.onMap = in.GetMap()
			copy(w.at[:], in.GetAt())
			places = append(places, w)
		}
	}
	unheard := func(p *peer) bool { return p.sample == nil }
	if len(places) == 0 || slices.ContainsFunc(ps.all, unheard) || ps.plan == nil && !ps.enoughClients(planFrom) {
		return
	}
	next := divide(places, gateways)
	load, nextLoad := busiest(ps.plan, places), busiest(next, places)
	// A crowd that has spread out is parted as soon as that costs next to nothing in balance.
	parts := leavesOf(next) > leavesOf(ps.plan) && nextLoad < partedBy*load
	outdated := !slices.Equal(gatewaysOf(ps.plan), gateways) || load > unevenBy*nextLoad || parts
	switch {
	case !outdated:
		ps.outdatedSince = time.Time{}
	case ps.plan == nil || !ps.outdatedSince.IsZero() && now.Sub(ps.outdatedSince) >= replanAfter:
		ps.plan, ps.outdatedSince = next, time.Time{}
	case ps.outdatedSince.IsZero():
		ps.outdatedSince = now
	}
}

func leavesOf(r *nodepb.Region) int {
	if r.GetLow() == nil {
		return 1
	}
	return leavesOf(r.GetLow()) + leavesOf(r.GetHigh())
}
