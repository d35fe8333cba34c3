package demo

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"

	"github.com/ambit-net/ambit/client"
	"github.com/ambit-net/ambit/game"
	"github.com/ambit-net/ambit/internal/cmd/bots"
)

// Bots keep within these distances of their map's origin, in metres, unless the map loops.
const (
	meadowRadius = 104
	cavernRadius = 42
)

var (
	yaw  = game.NewField("yaw")
	roam = game.NewField("roam")
)

var names = []string{
	"Alder", "Aster", "Birch", "Bramble", "Briar", "Burdock", "Cedar", "Clover", "Cress", "Dill", "Elm", "Fennel", "Fern",
	"Flax", "Gorse", "Hazel", "Heath", "Holly", "Iris", "Ivy", "Juniper", "Larch", "Linden", "Lupin", "Mallow", "Maple",
	"Mint", "Moss", "Nettle", "Olive", "Pine", "Poppy", "Quince", "Reed", "Rowan", "Rue", "Sage", "Sedge", "Sorrel",
	"Tansy", "Teasel", "Thyme", "Vetch", "Willow", "Wren", "Yarrow", "Yew",
}

var remarks = []string{
	"Walk away and I turn into a dot.",
	"Only the foreground gets my name.",
	"Open a second tab!",
	"I cross borders all day. Did you notice?",
	"The portal leads to another map.",
	"This line is a call, not a field.",
	"Try calling the crowd.",
}

// Populate spawns bots through a server-role client, one in ten of them in the cavern.
func Populate(ctx context.Context, server *client.Client, count int) error {
	// Bots beyond roomFor get a wider area, or one group would hold thousands.
	const atOnce, roomFor = 256, 6000
	room := max(1, math.Sqrt(float64(count)/roomFor))
	err := bots.ForEach(ctx, count, atOnce, func(ctx context.Context, i int) error {
		spawn := newBot("meadow", room*meadowRadius)
		if i%10 == 9 {
			spawn = newBot("cavern", room*cavernRadius)
		} else if periods := server.Coordinates().Loop("meadow"); periods[0] > 0 {
			// No place is a whole period from the origin, so the bot never turns for home.
			spawn.At, spawn.Fields["roam"] = client.Point{periods[0] * rand.Float64(), periods[1] * rand.Float64(), 0}, periods[0]
		}
		_, err := server.Do(ctx, client.WithKey(fmt.Sprint(rand.Uint64()), spawn))
		return err
	})
	if err != nil {
		return fmt.Errorf("cannot spawn the demo's bots; try fewer with --bots: %w", err)
	}
	return nil
}

func newBot(onMap string, radius float64) client.Spawn {
	sin, cos := math.Sincos(2 * math.Pi * rand.Float64())
	distance := radius * math.Sqrt(rand.Float64())
	return client.Spawn{
		Type: "Bot", Map: onMap, At: client.Point{distance * cos, distance * sin, 0},
		Fields: client.Fields{"label": names[rand.IntN(len(names))], "yaw": rand.IntN(360), "roam": radius},
	}
}

// stroll takes a bot's pace and steering from its id and the time, so they survive a hand-over with no state.
func stroll(c game.Context, bot game.Entity) {
	const maxYawRate = 120 // degrees a second
	at, heading := bot.At(), bot.Float(yaw)
	temperament := float64(bot.ID()%997) / 997
	yawRate := 40 * math.Sin(float64(c.Now().UnixMilli())/(1500+2000*temperament)+100*temperament)
	if home := c.Offset(at, client.Point{}); math.Hypot(home[0], home[1]) > bot.Float(roam) {
		homeward := math.Atan2(home[1], home[0]) * 180 / math.Pi
		yawRate = max(-maxYawRate, min(maxYawRate, 2*math.Remainder(homeward-heading, 360)))
	}
	heading += yawRate * c.Dt()
	sin, cos := math.Sincos(heading * math.Pi / 180)
	stride := (1.5 + 2*temperament) * c.Dt()
	bot.SetFloat(yaw, heading)
	bot.MoveTo(client.Point{at[0] + stride*cos, at[1] + stride*sin, 0})
}

func chatter(c game.Context, bot game.Entity) {
	const secondsBetween = 90
	if rand.IntN(secondsBetween) == 0 {
		// A remark that is lost is no loss.
		_ = c.Send(client.Call{ID: bot.ID(), Method: "Say", Args: map[string]string{"text": remarks[rand.IntN(len(remarks))]}})
	}
}
