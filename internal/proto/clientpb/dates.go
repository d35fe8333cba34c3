package clientpb

import "time"

// datePeriod is the time after which Set.made_at comes round again. It keeps a date within two bytes.
const datePeriod = 16 * time.Second

// DateOf returns the Set.made_at of a move that is made at a time. It is never zero.
func DateOf(t time.Time) uint32 {
	period := datePeriod.Milliseconds()
	return uint32((t.UnixMilli()%period+period)%period) + 1
}

// BetweenDates returns the shortest way, forwards or back, from a reading of a client's clock to a Set.made_at.
func BetweenDates(from time.Duration, date uint32) time.Duration {
	forwards := ((time.Duration(date-1)*time.Millisecond-from)%datePeriod + datePeriod) % datePeriod
	if forwards > datePeriod/2 {
		return forwards - datePeriod
	}
	return forwards
}
