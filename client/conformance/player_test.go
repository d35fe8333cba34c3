package conformance

import (
	"cmp"
	"context"
	"encoding/hex"
	"encoding/json"
	"io"
	"math"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ambit-net/ambit/client"
	"github.com/ambit-net/ambit/client/chunks"
	"github.com/ambit-net/ambit/client/predict"
	"github.com/ambit-net/ambit/internal/client/opjson"
	"github.com/ambit-net/ambit/internal/cmd/connect"
)

var startOfTime = time.Unix(1_000_000, 0)

type stick struct {
	Push float32 `json:"push"`
}

type body struct {
	X      float64 `json:"x"`
	Y      float64 `json:"y"`
	Z      float64 `json:"z"`
	Effort float32 `json:"effort"`
}

func skate(b body, in stick, pace, dt float64) body {
	push := float64(in.Push)
	b.X += float64(push * pace * dt)
	b.Effort = float32(float64(b.Effort) + float64(push*push*dt))
	return b
}

var skating = predict.Model[stick, body]{
	Type: "Skater", Field: "body",
	Step:     func(b body, in stick, c predict.Context) body { return skate(b, in, c.Field("pace").Float(), c.Dt) },
	Position: func(b body) [3]float64 { return [3]float64{b.X, b.Y, b.Z} },
	Place:    func(b body, at [3]float64) body { return body{at[0], at[1], at[2], b.Effort} },
	Equal: func(a, b body) bool {
		return max(math.Abs(a.X-b.X), math.Abs(a.Y-b.Y), math.Abs(a.Z-b.Z)) < 0.001 && a.Effort == b.Effort
	},
	Blend: func(a, b body, t float64) body {
		return body{a.X + (b.X-a.X)*t, a.Y + (b.Y-a.Y)*t, a.Z + (b.Z-a.Z)*t, b.Effort}
	},
}

// goPlayer is the player of the Go SDK.
type goPlayer struct {
	client   *client.Client
	manager  *predict.Manager
	skaters  *predict.Instances[body]
	tracker  *chunks.Tracker
	gateways []client.Receiver
	now      time.Time
	push     float32
	// origin is added up from its callback, so that the cases check the shifts too.
	origin client.Point
	said   answer
}

// withGoPlayer runs a test in a bubble, in which the player can wait for the goroutine that fetches a token.
func withGoPlayer(t *testing.T, test func(*testing.T, player)) {
	synctest.Test(t, func(t *testing.T) {
		p := &goPlayer{now: startOfTime}
		t.Cleanup(func() { p.client.Close() })
		test(t, p.play)
	})
}

func (p *goPlayer) play(a action) (answer, error) {
	p.said = answer{AppliesEdits: true}
	err := p.do(a)
	p.client.Poll(p.now)
	synctest.Wait()
	p.client.Poll(p.now)
	if p.manager != nil {
		err = cmp.Or(err, p.manager.Frame(p.now))
	}
	if a.Look {
		p.look()
	}
	return p.said, err
}

func (p *goPlayer) do(a action) (err error) {
	p.now = p.now.Add(time.Duration(a.Wait) * time.Millisecond)
	switch {
	case a.Start != nil:
		return p.start(a.Start)
	case a.Receive != nil:
		data, _ := hex.DecodeString(*a.Receive)
		p.gateways[*a.Conn].Receive(data)
	case a.Lose != nil:
		p.gateways[*a.Lose].Lost(io.EOF)
	case a.Command != nil:
		request, mistake := opjson.Parse(a.Command)
		if mistake != nil {
			return mistake
		}
		p.client.Send(request.Command, func(reply client.Reply, err error) { p.print(request.Reply(reply, err)) })
	case a.OriginRadius > 0:
		return p.client.KeepOriginWithin(a.OriginRadius)
	case a.Interpolate != nil:
		return p.drawing().Interpolate(a.Interpolate...)
	case a.Predict:
		p.skaters, err = predict.Register(p.drawing(), skating, func(client.Entity) stick { return stick{p.push} })
	case a.Push != nil:
		p.push = float32(*a.Push)
	case a.Track:
		p.track()
	case a.Load != nil:
		p.tracker.Load(chunks.Chunk(*a.Load))
	case a.Unload != nil:
		p.tracker.Unload(chunks.Chunk(*a.Unload))
	case a.Conceal+a.Reveal != "":
		id, _ := client.ParseID(a.Conceal + a.Reveal)
		e, _ := p.client.Entity(id)
		p.tracker.Conceal(e, a.Conceal != "")
	}
	return err
}

func (p *goPlayer) start(s *start) (err error) {
	options := client.Options{Manual: true, Token: s.Token, Fallbacks: s.URLs[1:], Seed: 1, Dialer: p.dial}
	if tokens := s.Tokens; tokens != nil {
		options.FetchToken = func(context.Context) (string, error) {
			token := tokens[0]
			tokens = tokens[min(1, len(tokens)-1):]
			return token, nil
		}
	}
	if p.client, err = client.New(s.URLs[0], options); err != nil {
		return err
	}
	connect.PrintEvents(p.client, p.print)
	p.client.Listen(client.Listener{
		Image: p.printer("image"),
		Origin: func(shift client.Point) {
			for axis := range shift {
				p.origin[axis] += shift[axis]
			}
		},
	})
	return nil
}

type socket struct {
	player *goPlayer
	number int
}

func (p *goPlayer) dial(url string, to client.Receiver) client.Conn {
	p.said.Dials, p.gateways = append(p.said.Dials, url), append(p.gateways, to)
	return socket{p, len(p.gateways) - 1}
}

func (s socket) Send(data []byte) {
	s.player.said.Sent = append(s.player.said.Sent, message{s.number, hex.EncodeToString(data)})
}

func (s socket) Close() { s.player.said.Closed = append(s.player.said.Closed, s.number) }

func (p *goPlayer) print(o opjson.Object) {
	var event object
	_ = json.Unmarshal(o.Line(), &event)
	p.said.Events = append(p.said.Events, event)
}

func about(name string, e client.Entity) opjson.Object { return opjson.Event(name).With("id", e.ID()) }

func (p *goPlayer) printer(name string) func(client.Entity) {
	return func(e client.Entity) { p.print(about(name, e)) }
}

func (p *goPlayer) drawing() *predict.Manager {
	if p.manager == nil {
		p.manager = predict.NewManager(p.client, predict.Options{})
		p.manager.Listen(predict.Listener{
			Add: func(d *predict.Drawable) { p.print(about("draw", entityOf(d))) },
			Remove: func(d *predict.Drawable, ending predict.Ending) {
				p.print(about("undraw", entityOf(d)).With("ending", ending))
			},
		})
	}
	return p.manager
}

func entityOf(d *predict.Drawable) client.Entity {
	e, _ := d.Entity()
	return e
}

func (p *goPlayer) track() {
	p.tracker = chunks.Track(p.client, chunks.Listener{
		Show: p.printer("show"), Hide: p.printer("hide"),
		Cross: func(e client.Entity, from, to chunks.Chunk) {
			p.print(about("cross", e).With("from", chunk(from)).With("to", chunk(to)))
		},
	})
}

func (p *goPlayer) look() {
	s := sight{Origin: new([3]float64(p.origin)), Replica: []object{}, At: map[string][3]float64{}, Drawn: map[string][3]float64{}}
	for _, e := range p.client.Entities() {
		s.Replica, s.At[e.ID().String()] = append(s.Replica, plain(e).(object)), e.At()
	}
	slices.SortFunc(s.Replica, func(a, b object) int { return cmp.Compare(text(a["id"]), text(b["id"])) })
	if p.manager != nil {
		for d := range p.manager.Drawables() {
			s.Drawn[entityOf(d).ID().String()] = d.At()
		}
	}
	if p.skaters != nil {
		s.Corrections = new(p.skaters.Corrections())
	}
	p.said.sight = s
}
