package bench

import (
	"math"
	"math/rand/v2"
)

// Walker moves as a person does: it speeds up and slows down, drifts, steers, stops and starts.
type Walker struct {
	At [3]float64
	// Yaw is in degrees.
	Yaw float64

	side, topSpeed float64
	// The heading, in radians, and the speed approach their goals, which are chosen anew in untilChoice seconds.
	heading, speed         float64
	goalHeading, goalSpeed float64
	untilChoice            float64
	random                 rand.PCG
}

// NewWalker returns the same walker for the same workload and number.
func NewWalker(w Workload, number int) *Walker {
	k := &Walker{side: w.Side, topSpeed: w.TopSpeed}
	k.random.Seed(uint64(number), 1)
	k.At = [3]float64{k.chance() * w.Side, k.chance() * w.Side, 2}
	k.heading = k.chance() * 2 * math.Pi
	return k
}

func (k *Walker) chance() float64 { return float64(k.random.Uint64()>>11) / (1 << 53) }

// Step advances by dt seconds, and reports whether it moved.
func (k *Walker) Step(dt float64) bool {
	const (
		stopShare = 0.1
		// steerRate is in radians a second, and toTopSpeed in seconds.
		steerRate  = 3
		toTopSpeed = 0.5
	)
	k.untilChoice -= dt
	if k.untilChoice <= 0 {
		k.untilChoice = 1 + 3*k.chance()
		k.goalHeading = k.heading + (k.chance()-k.chance())*math.Pi
		k.goalSpeed = k.topSpeed * (0.6 + 0.4*k.chance())
		if k.chance() < stopShare {
			k.goalSpeed = 0
		}
	}
	toward := func(from, to, most float64) float64 { return from + max(-most, min(most, to-from)) }
	k.speed = toward(k.speed, k.goalSpeed, k.topSpeed/toTopSpeed*dt)
	if k.speed == 0 {
		return false
	}
	k.goalHeading += (k.chance() - 0.5) * dt
	k.heading = toward(k.heading, k.goalHeading, steerRate*dt)
	sin, cos := math.Sincos(k.heading)
	for axis, along := range [...]float64{cos, sin} {
		k.At[axis] += along * k.speed * dt
		if edge := max(0, min(k.side-0.01, k.At[axis])); edge != k.At[axis] {
			k.At[axis] = edge
			inward := math.Atan2(k.side/2-k.At[1], k.side/2-k.At[0])
			k.goalHeading = k.heading + math.Remainder(inward-k.heading, 2*math.Pi)
		}
	}
	k.Yaw = math.Mod(math.Mod(k.heading*180/math.Pi, 360)+360, 360)
	return true
}
