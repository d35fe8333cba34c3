package sim

import (
	"errors"
	"strconv"

	"github.com/ambit-net/ambit/client"
	"github.com/ambit-net/ambit/game"
)

// shot is the arguments and the result of a gun's calls.
type shot struct {
	Number int      `json:"number"`
	Mode   shotMode `json:"mode"`
	Dart   uint64   `json:"dart,string"`
	// Count is the gun's, as the handler found it.
	Count int64 `json:"count"`
}

// shotMode is what the handler of Fire does. Each that succeeds also tells the viewers.
type shotMode string

const (
	// miss does no more, and loose spawns a dart.
	miss  shotMode = "miss"
	loose shotMode = "loose"
	// jam changes the gun and spawns a dart, and then fails.
	jam shotMode = "jam"
	// live fails if the gun has no round. Otherwise it uses one up, and spawns a dart.
	live shotMode = "live"
	// recall destroys a dart, wherever that is.
	recall shotMode = "recall"
)

var (
	errNoRound = errors.New("the gun has no round")

	gunCount    = game.NewField("count")
	gunRounds   = game.NewField("rounds")
	gunBurst    = game.NewField("burst")
	gunFired    = game.NewField("fired")
	flightsOf   = game.NewField("flights")
	flyingTypes = []string{"Dart", "Flash", "Flare"}
)

func rangeRules() *game.Logic {
	rules := &game.Logic{}
	rules.Handle("Gun", "Fire", func(c game.Context, gun game.Entity, call game.Call) (any, error) {
		var s shot
		must(call.Args(&s))
		s.Count = gun.Int(gunCount)
		return s, fire(c, gun, s)
	})
	rules.System(game.System{Name: "burst", Types: []string{"Gun"}, Run: func(c game.Context, gun game.Entity) {
		if left := gun.Int(gunBurst); left > 0 {
			gun.SetInt(gunBurst, left-1)
			gun.SetInt(gunFired, gun.Int(gunFired)+1)
			spawnDart(c, gun, -int(gun.Int(gunFired)))
		}
	}})
	rules.System(game.System{Name: "fly", Types: flyingTypes, Run: func(_ game.Context, e game.Entity) {
		if left := e.Int(flightsOf); left > 0 {
			e.SetInt(flightsOf, left-1)
			e.MoveTo(client.Point{float64(left%2*20 - 10), float64(left/2%2*20 - 10), 5})
		}
	}})
	for _, name := range flyingTypes {
		// These are for the workload to watch.
		rules.OnSpawn(name, func(game.Context, game.Entity) {})
		rules.OnDestroy(name, func(game.Context, game.Entity) {})
	}
	return rules
}

func fire(c game.Context, gun game.Entity, s shot) error {
	if s.Mode == live && gun.Int(gunRounds) == 0 {
		return errNoRound
	}
	must(c.Send(client.Call{ID: gun.ID(), Method: "Bang", Args: s}))
	switch s.Mode {
	case miss:
	case loose:
		spawnDart(c, gun, s.Number)
	case recall:
		// The dart may have been destroyed in this group.
		_ = c.Send(client.Destroy{ID: client.ID(s.Dart)})
	case live, jam:
		gun.SetInt(gunRounds, gun.Int(gunRounds)-1)
		must(c.Send(client.Set{ID: gun.ID(), Edits: []client.Edit{{Field: "log", Append: []string{strconv.Itoa(s.Number)}}}}))
		spawnDart(c, gun, s.Number)
	}
	if s.Mode == jam {
		return errDeliberate
	}
	return nil
}

func spawnDart(c game.Context, gun game.Entity, number int) {
	_, err := c.Spawn(client.Spawn{Type: "Dart", At: gun.At(), Fields: client.Fields{"shot": number, "flights": 1 + number&3}})
	must(err)
}
