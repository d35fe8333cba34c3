package spatial

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

func pointIn(random *rand.Rand, spread float64) (at Point) {
	for axis := range at {
		at[axis] = (2*random.Float64() - 1) * spread
	}
	return at
}

func TestTheIndexFindsWhatAWalkOverAllBallsDoes(t *testing.T) {
	found := 0
	for seed := range uint64(30) {
		random := rand.New(rand.NewPCG(seed, 0))
		spread := math.Pow(10, float64(seed%6)-1)
		var index Index
		var balls []ball
		for range 3000 {
			b, number := ball{centre: pointIn(random, spread)}, random.IntN(len(balls)+1)
			if seed%2 == 0 && random.IntN(3) == 0 {
				b.radius = spread * math.Pow(random.Float64(), 8)
			}
			switch n := random.IntN(10); {
			case n < 4 || number == len(balls):
				index.Append(b.centre, b.radius)
				balls = append(balls, b)
			case n < 7:
				index.Set(number, b.centre, b.radius)
				balls[number] = b
			case n < 9:
				index.Remove(number)
				balls[number] = balls[len(balls)-1]
				balls = balls[:len(balls)-1]
			default:
				region := Sphere(b.centre, spread*random.Float64()*random.Float64()/2)
				if random.IntN(2) == 0 {
					region.To = pointIn(random, spread)
				} else if random.IntN(20) == 0 {
					region.Radius = math.Inf(1)
				}
				var got, want []int
				for _, match := range index.AppendTouching(nil, region) {
					got = append(got, match.Number)
				}
				for i, b := range balls {
					if region.touches(b.centre, b.radius) {
						want = append(want, i)
					}
				}
				slices.Sort(got)
				if !slices.Equal(got, want) {
					t.Fatalf("seed %d, %+v: got %v, want %v", seed, region, got, want)
				}
				found += len(got)
			}
		}
	}
	if found < 10_000 {
		t.Errorf("the queries found only %d balls, which shows little", found)
	}
}

func TestAMoveAllocatesNothing(t *testing.T) {
	var index Index
	index.Append(Point{}, 0)
	x := 0.0
	if allocations := testing.AllocsPerRun(1000, func() { x += 5; index.Set(0, Point{x}, 0) }); allocations > 0 {
		t.Errorf("%v allocations for each move", allocations)
	}
}

func TestASweepTouchesACapsuleWhereSmallStepsFirstDo(t *testing.T) {
	const steps = 2000
	random, touched := rand.New(rand.NewPCG(1, 0)), 0
	for i := range 2000 {
		sweep := Sweep{From: pointIn(random, 5), To: pointIn(random, 5), Radius: 0.5 + 2*random.Float64(), Height: float64(i % 4)}
		if i%10 == 0 {
			sweep.To[0], sweep.To[1] = sweep.From[0], sweep.From[1]
		}
		base, length := pointIn(random, 2), Distance(sweep.From, sweep.To)
		capsule, want := Region{base, Point{base[0], base[1], base[2] + sweep.Height}, sweep.Radius}, math.Inf(1)
		for step := steps; step >= 0; step-- {
			if share := float64(step) / steps; capsule.Holds(Between(sweep.From, sweep.To, share)) {
				want = share * length
			}
		}
		got, touches := sweep.Touch(base)
		bases := sweep.Bases()
		if touches != (want <= length) || touches && (math.Abs(got-want) > length/steps || !bases.Holds(base)) {
			t.Fatalf("%+v and %v: got %v, %v, want %v", sweep, base, got, touches, want)
		}
		if touches {
			touched++
		}
	}
	if touched < 200 {
		t.Errorf("only %d sweeps touched, which shows little", touched)
	}
}
