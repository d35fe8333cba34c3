package view

import (
	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/world/space"
)

// Lease names the session to the directory, for [Renewals]. It is nil unless the session is a player's.
func (s *Session) Lease() *nodepb.Session {
	if !s.isPlayer() {
		return nil
	}
	return s.record()
}

// Renewals returns the mail that keeps players online. It touches no Gateway, so a shell can send it
// while the core stands still. The answers are of no use, and are ignored.
func Renewals(gateway string, leases []*nodepb.Session) []*nodepb.Envelope {
	var present [space.Partitions][]*nodepb.Session
	for _, lease := range leases {
		partition := space.DirectoryOf(space.OwnerIndex(lease.GetUser())).Partition
		present[partition] = append(present[partition], lease)
	}
	var mail []*nodepb.Envelope
	for partition, sessions := range present {
		if len(sessions) == 0 {
			continue
		}
		query := &nodepb.Query{Kind: &nodepb.Query_SessionRenewal{SessionRenewal: &nodepb.SessionRenewal{Sessions: sessions, RenewOnly: true}}}
		mail = append(mail, &nodepb.Envelope{
			From: gateway, FromGateway: true, Route: nodepb.Route_ROUTE_GRAIN, To: space.PartitionKey(partition).String(),
			Body: &nodepb.Envelope_Query{Query: query},
		})
	}
	return mail
}
