package replica

import "time"

// clock estimates the gateway's time from the Welcome, and better from each Ping.
type clock struct {
	ahead time.Duration
	// bestTrip is the round trip behind the estimate. It grows at each sample, so that drift is followed.
	bestTrip time.Duration
	sampled  bool
}

func (c *clock) sample(sent, now, server time.Time) {
	trip := now.Sub(sent)
	c.bestTrip += c.bestTrip / 8
	if !c.sampled || trip <= c.bestTrip {
		*c = clock{ahead: server.Sub(now) + trip/2, bestTrip: trip, sampled: true}
	}
}

// ServerTime converts this machine's time to the gateway's.
func (r *Replica) ServerTime(now time.Time) time.Time { return now.Add(r.clock.ahead) }

// TimeOf returns when a tick began, by the gateway's clock.
func (r *Replica) TimeOf(tick uint64) time.Time {
	rate := uint64(max(r.welcome.GetTickRate(), 1))
	return time.Unix(int64(tick/rate), int64(tick%rate*uint64(time.Second)/rate))
}
