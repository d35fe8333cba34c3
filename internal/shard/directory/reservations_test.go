package directory

import (
	"testing"
	"time"

	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/world/space"
)

var rum = space.NameIndex("caves", "rum")

func (s *story) reserveRum(reservation uint64) func() *nodepb.QueryResult {
	return s.ask(&nodepb.Query{Kind: &nodepb.Query_Reserve{Reserve: &nodepb.Reserve{Index: rum, Reservation: reservation, Limit: 1, Group: cell}}})
}

func granted(result *nodepb.QueryResult) bool { return result != nil && result.GetFailure() == nil }

func TestOfTwoSpawnsWithOneNameTheSecondIsRefusedOnceTheFirstIsSeenToExist(t *testing.T) {
	s := newStory(t)
	s.want("the first gets the name", granted(s.reserveRum(1)()))
	s.want("so does its repeat", granted(s.reserveRum(1)()))
	second := s.reserveRum(2)
	s.want("the second waits, since the first may yet fail", second() == nil)

	s.reportEntry(&nodepb.IndexEntry{Index: rum, Id: 7, Revision: 1, Reservation: 1})
	s.want("the second still waits, since an index lags", second() == nil)

	s.obey(nodepb.InternalCommand_INTERNAL_COMMAND_PEEK, &nodepb.Outcome{Group: cell, Entity: &nodepb.Entity{Id: 7, Header: &nodepb.Header{Name: "rum"}}})
	s.want("the second is refused", second().GetFailure().GetCode() == clientpb.Code_CODE_EXISTS)
}

func TestOnlyItsGroupEndsAnAbandonedReservation(t *testing.T) {
	s := newStory(t)
	s.reserveRum(1)
	s.restart()

	// The cell may have stored the spawn, and be cut off.
	s.runFor(2 * time.Minute)
	second := s.reserveRum(2)
	s.want("neither a crash nor time frees the name", second() == nil)
	s.want("the cell is asked to revoke the reservation", len(s.letters) == 1 && s.letters[0].GetRevocation().GetReservation() == 1)

	s.reportEntry(&nodepb.IndexEntry{Index: rum, Reservation: 1, Removed: true})
	s.want("the second gets the name once the cell has confirmed", granted(second()))
}
