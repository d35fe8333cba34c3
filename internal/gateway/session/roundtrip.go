package session

import "time"

// RoundTrip returns the shortest time in which the client has acknowledged a frame, or zero before the first.
func (s *Session) RoundTrip() time.Duration { return s.link.RoundTrip() }
