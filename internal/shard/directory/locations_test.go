package directory

import (
	"testing"
	"time"

	"github.com/ambit-net/ambit/internal/proto/nodepb"
)

func (s *story) reportLocation(location *nodepb.Location) {
	s.report(&nodepb.Letter{Body: &nodepb.Letter_Location{Location: location}})
}

func (s *story) locate(id uint64) func() *nodepb.QueryResult {
	return s.ask(&nodepb.Query{Kind: &nodepb.Query_Locate{Locate: id}})
}

func TestALateLetterDoesNotBringBackADestroyedEntity(t *testing.T) {
	s := newStory(t)
	s.reportLocation(&nodepb.Location{Id: 7, Revision: 2, Group: cell, Destroyed: true})
	s.restart()
	s.reportLocation(&nodepb.Location{Id: 7, Revision: 1, Group: cell})
	s.want("the entity stays destroyed", s.locate(7)().GetLocation().GetDestroyed())
}

func TestAfterACrashNothingIsCalledMissingUntilTheCensusIsIn(t *testing.T) {
	s := newStory(t)
	bullet := &nodepb.Location{Id: 7, Revision: 1, Group: cell, Transient: true}
	s.reportLocation(bullet)

	s.censusUnanswered = true
	s.restart()
	s.want("the bullet was not stored, and the query waits", s.locate(7)() == nil)

	s.reportLocation(bullet)
	s.want("the bullet is found once its group has reported it again", s.locate(7)().GetLocation().GetGroup() == cell)
	s.want("a query for another entity still waits", s.locate(8)() == nil)

	s.censusUnanswered = false
	s.runFor(time.Second)
	missing := s.locate(8)()
	s.want("that entity is missing once the census is in", missing != nil && missing.GetLocation() == nil)
}
