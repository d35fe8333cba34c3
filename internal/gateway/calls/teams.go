package calls

import (
	"github.com/ambit-net/ambit/internal/gateway/table"
	"github.com/ambit-net/ambit/internal/gateway/viewer"
	"github.com/ambit-net/ambit/internal/world/schema"
)

// A call to a team comes by two ways, as a call to an owner does. No group knows which gateways have members,
// so every gateway gets the direct copy.

// deliverToTeam addresses a call to each member here, whatever the member views and whichever maps its token allows.
func (x *Exchange) deliverToTeam(event table.Event, d viewer.Delivery) {
	members, _ := x.sessions.Teams.Members(event.GetTeam())
	if len(members) == 0 {
		return
	}
	inOrder := x.order.admit(x.up.Now, event.Event, schema.ToTeam)
	if !inOrder {
		return
	}
	for _, user := range members {
		for _, s := range x.sessions.OfUser(user) {
			if s.Active() {
				d.To = &s.Viewer
				x.deliveries = append(x.deliveries, d)
			}
		}
	}
}

// awaitsMembers reports whether a call is to a team of which the gateway has lost track. Such a call
// waits, so that a short outage loses none.
func (x *Exchange) awaitsMembers(event table.Event) bool {
	_, confirmed := x.sessions.Teams.Members(event.GetTeam())
	return !confirmed
}
