package replica

import "time"

// clock estimates the gateway's time from the Welcome, and better from each Ping.
type clock struct {
	// The gateway's clock read server at this machine's time local. Only the time that has passed since
	// then is taken from this machine, whose wall clock may be set at any moment.
	server, local time.Time
	// bestTrip is the round trip behind the estimate. It grows at each sample, so that drift is followed.
	bestTrip time.Duration
	sampled  bool
}

func (c *clock) sample(sent, now, server time.Time) {
	trip := now.Sub(sent)
	c.bestTrip += c.bestTrip / 8
	if !c.sampled || trip <= c.bestTrip {
		*c = clock{server: server.Add(trip / 2), local: now, bestTrip: trip, sampled: true}
	}
}

// ServerTime converts this machine's time to the gateway's.
func (r *Replica) ServerTime(now time.Time) time.Time {
	if r.welcome == nil {
		return now
	}
	return r.clock.server.Add(now.Sub(r.clock.local))
}

// AsOf returns when the tick of the newest frame began, or the zero time while there is no connection.
func (r *Replica) AsOf() time.Time {
	if r.conn == nil {
		return time.Time{}
	}
	return r.TimeOf(r.conn.tick)
}

// TimeOf returns when a tick began, by the gateway's clock.
func (r *Replica) TimeOf(tick uint64) time.Time {
	rate := uint64(max(r.welcome.GetTickRate(), 1))
	return time.Unix(int64(tick/rate), int64(tick%rate*uint64(time.Second)/rate))
}
