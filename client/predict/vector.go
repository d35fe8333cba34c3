package predict

import "math"

// vector is a position or a displacement, in metres.
type vector [3]float64

func (v vector) plus(w vector) vector { return vector{v[0] + w[0], v[1] + w[1], v[2] + w[2]} }

func (v vector) minus(w vector) vector { return vector{v[0] - w[0], v[1] - w[1], v[2] - w[2]} }

func (v vector) times(k float64) vector { return vector{v[0] * k, v[1] * k, v[2] * k} }

func (v vector) towards(w vector, share float64) vector { return v.plus(w.minus(v).times(share)) }

// within reports whether no axis is longer than the limit.
func (v vector) within(limit float64) bool {
	return max(math.Abs(v[0]), math.Abs(v[1]), math.Abs(v[2])) <= limit
}
