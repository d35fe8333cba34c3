package handover

import (
	"slices"
	"time"

	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/shard/group/entity"
)

// A letter that seems old may come from a shard whose clock is behind, or may have waited, as it does while its target
// fails over. The first must not shorten a lifetime, and the second must not lengthen one. A sender repeats its letter
// with the present time, so the two can be told apart: only a clock makes letters seem equally old at different times.

const (
	// Two letters seem equally old if their ages differ by less than sameSkew, and are apart if they came skewsApart apart.
	sameSkew   = 100 * time.Millisecond
	skewsApart = 150 * time.Millisecond
	// skewLasts is how long an age is remembered after a letter last had it.
	skewLasts = time.Minute
	maxSkews  = 16
)

type skewSample struct {
	skew        time.Duration
	first, last time.Time
}

// knowsAge reports whether the lifetimes in the hand-over that is being received can be restated for this shard's clock.
func (m *Manager) knowsAge(handover *nodepb.Handover) bool {
	hasLifetime := func(sent *nodepb.Entity) bool { return sent.GetLogicState().GetBornAt() != 0 }
	now, skew := m.k.Now, m.k.Skew
	if skew < entity.NoticeableSkew || !slices.ContainsFunc(handover.GetEntities(), hasLifetime) {
		return true
	}
	m.skews = slices.DeleteFunc(m.skews, func(s skewSample) bool { return now.Sub(s.last) > skewLasts })
	i := slices.IndexFunc(m.skews, func(s skewSample) bool { return (s.skew - skew).Abs() < sameSkew })
	if i < 0 {
		m.skews = append(m.skews[max(0, len(m.skews)+1-maxSkews):], skewSample{skew, now, now})
		return false
	}
	m.skews[i].last = now
	return now.Sub(m.skews[i].first) >= skewsApart
}
