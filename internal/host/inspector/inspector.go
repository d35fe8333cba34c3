// Package inspector serves a live map of a whole cluster: a page, and the one question that it keeps asking.
// It reaches nodes through relay alone, changes nothing, and leaves the checking of tokens to package admin.
package inspector

import (
	"cmp"
	"context"
	"embed"
	"net/http"
	"slices"

	"github.com/ambit-net/ambit/internal/gateway/inspect"
	"github.com/ambit-net/ambit/internal/host/admin"
	"github.com/ambit-net/ambit/internal/host/page"
	"github.com/ambit-net/ambit/internal/world"
	"github.com/ambit-net/ambit/relay"
)

//go:embed page
var files embed.FS

// maxChoiceBytes bounds each part of a Choice.
const maxChoiceBytes = 1024

// Choice is what the operator is looking at. Any of it may be empty.
type Choice struct {
	Map    string `json:"map"`
	Viewer string `json:"viewer"`
	// Entity is an id, or a name on Map.
	Entity string `json:"entity"`
	Group  string `json:"group"`
}

// Report is the cluster at one moment.
type Report struct {
	World    string `json:"world"`
	TickRate int    `json:"tick_rate"`
	Layout
	Gateways []relay.GatewayStatus `json:"gateways"`
	Users    []string              `json:"users"`
	Traffic  inspect.Traffic       `json:"traffic"`

	// Each of the rest is nil unless it was chosen and found.
	Sight       *inspect.Sight       `json:"sight"`
	Explanation *inspect.Explanation `json:"explanation"`
	Lookup
}

type inspector struct {
	conn  *relay.Conn
	world func() *world.World
	cache groupCache
}

// New returns the page and its API. The function gives the world that the node serves at the time.
func New(conn *relay.Conn, current func() *world.World) http.Handler {
	in := &inspector{conn: conn, world: current}
	mux := http.NewServeMux()
	mux.Handle("/", page.Handler(files, "page"))
	mux.HandleFunc("GET /inspect", in.serveReport)
	return mux
}

func (in *inspector) serveReport(w http.ResponseWriter, r *http.Request) {
	choice := Choice{Map: r.FormValue("map"), Viewer: r.FormValue("viewer"), Entity: r.FormValue("entity"), Group: r.FormValue("group")}
	if max(len(choice.Map), len(choice.Viewer), len(choice.Entity), len(choice.Group)) > maxChoiceBytes {
		http.Error(w, "a name is too long; map, viewer, entity and group take at most 1024 bytes each", http.StatusBadRequest)
		return
	}
	report, err := in.report(r.Context(), choice)
	if err != nil {
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
		return
	}
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Cache-Control", "no-store")
	admin.WriteJSON(w, report)
}

func (in *inspector) report(ctx context.Context, choice Choice) (*Report, error) {
	groups, shards, err := in.cache.get(ctx, in.conn)
	if err != nil {
		return nil, err
	}
	w := in.world()
	report := &Report{World: w.Name, TickRate: w.TickRate, Layout: layOut(w, groups, shards, choice.Map)}
	choice.Map = report.Map
	// Asking a group that is not active would start it.
	if !slices.ContainsFunc(groups, func(g Group) bool { return g.Key == choice.Group }) {
		choice.Group = ""
	}
	if err := in.addInspections(ctx, report, choice); err != nil {
		return nil, err
	}
	if len(report.Gateways) > 0 && choice.Entity+choice.Group != "" {
		found, err := relay.Ask[Lookup](ctx, in.conn, relay.Gateways, askLookup, lookupQuestion{Choice: choice, Gateway: report.Gateways[0].Name})
		if len(found) == 0 {
			return report, err
		}
		report.Lookup = found[0].Answer
	}
	return report, nil
}

// addInspections sums what each gateway says of its clients and their traffic.
func (in *inspector) addInspections(ctx context.Context, report *Report, choice Choice) error {
	replies, err := relay.Ask[inspect.Inspection](ctx, in.conn, relay.Gateways, askInspection, choice)
	report.Gateways, report.Users = []relay.GatewayStatus{}, []string{}
	rates := map[[2]string]float64{}
	for _, reply := range replies {
		told := reply.Answer
		report.Gateways = append(report.Gateways, relay.GatewayStatus{Name: reply.Node, Clients: told.Clients})
		report.Users = append(report.Users, told.Users...)
		report.Traffic.Total += told.Traffic.Total
		for _, share := range told.Traffic.Shares {
			rates[[2]string{share.Type, share.Field}] += share.Rate
		}
		if told.Sight != nil && (report.Explanation == nil || !report.Explanation.Seen) {
			report.Sight, report.Explanation = told.Sight, told.Explanation
		}
	}
	slices.Sort(report.Users)
	report.Users = slices.Compact(report.Users)
	report.Users = report.Users[:min(len(report.Users), inspect.MaxUsers)]
	report.Traffic.Shares = []inspect.Share{}
	for key, rate := range rates {
		report.Traffic.Shares = append(report.Traffic.Shares, inspect.Share{Type: key[0], Field: key[1], Rate: rate})
	}
	slices.SortFunc(report.Traffic.Shares, func(a, b inspect.Share) int {
		return cmp.Or(cmp.Compare(b.Rate, a.Rate), cmp.Compare(a.Type, b.Type), cmp.Compare(a.Field, b.Field))
	})
	return err
}
