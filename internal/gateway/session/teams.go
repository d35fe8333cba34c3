package session

import (
	"slices"

	"github.com/ambit-net/ambit/internal/proto/clientpb"
)

// updateTeams passes a change to a user's teams on to the user's sessions. A lapsed lease changes what a viewer
// gets, but is no news of the teams themselves.
func (r *Registry) updateTeams(user string) {
	all, confirmed := r.Teams.Of(user)
	for _, s := range r.byUser[user] {
		if !s.welcomed {
			continue
		}
		s.Viewer.SetTeams(all, confirmed)
		if !slices.Equal(all, s.toldTeams) {
			s.toldTeams = all
			s.Notify(&clientpb.Event{Kind: &clientpb.Event_Teams{Teams: &clientpb.TeamList{Teams: all}}})
		}
	}
}

// welcomeWithTeams welcomes a session once its user's teams are known.
func (r *Registry) welcomeWithTeams(s *Session, welcome func()) {
	r.Teams.WhenKnown(s.User, func(failure *clientpb.Failure) {
		switch {
		case s.ended:
		case failure != nil:
			s.Dismiss(clientpb.Reason_REASON_LOST, failure.GetMessage())
		default:
			all, confirmed := r.Teams.Of(s.User)
			s.toldTeams = all
			s.Viewer.SetTeams(all, confirmed)
			welcome()
		}
	})
}
