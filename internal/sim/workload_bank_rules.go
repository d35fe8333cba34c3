package sim

import (
	"errors"
	"fmt"
	"time"

	"github.com/ambit-net/ambit/client"
	"github.com/ambit-net/ambit/game"
)

// The bank's rules move gold between purses in every way that game logic can. Each change of a purse's gold is
// entered in its log, under the token of the payment.

// errDeliberate is the failure of a rule that was told to fail.
var errDeliberate = errors.New("the rule was told to fail")

// payment is the arguments of the bank's calls.
type payment struct {
	Token  string `json:"token"`
	To     uint64 `json:"to,string"`
	Amount int64  `json:"amount"`
	Route  route  `json:"route"`
	// Maps is where a pouch is spawned, or the maps that a purse visits.
	Maps []string `json:"maps,omitempty"`
	// PayerFails and PayeeFails tell the rule at that end to fail once it has done its work: with this
	// error code, or with "panic".
	PayerFails string `json:"payer_fails"`
	PayeeFails string `json:"payee_fails"`
}

// route is a way in which gold gets to its payee.
type route string

const (
	// byCall promises a call to the payee's handler, and bySet a write to its fields.
	byCall route = "call"
	bySet  route = "set"
	// byShop promises a call to a serving client, who refuses all that is not free.
	byShop route = "shop"
	// byPouch spawns a purse that holds the gold. A timer destroys it, and its hook leaves all to the payer.
	byPouch route = "pouch"
	// byTip moves no gold: it uses Send, which a crash may lose.
	byTip route = "tip"
)

var (
	purseGold   = game.NewField("gold")
	purseLog    = game.NewField("log")
	purseHome   = game.NewField("home")
	purseHeir   = game.NewField("heir")
	purseOrder  = game.NewField("order")
	purseOrders = game.NewField("orders")
)

func bankRules() *game.Logic {
	rules := &game.Logic{}
	for method, rule := range map[string]func(game.Context, game.Entity, payment) error{
		"Pay": pay, "PayLater": payLater, "PayOften": payOften, "Credit": credit, "Refund": refund, "Roam": roam,
	} {
		rules.Handle("Purse", method, func(c game.Context, purse game.Entity, call game.Call) (any, error) {
			var p payment
			must(call.Args(&p))
			return payment{Token: p.Token}, rule(c, purse, p)
		})
	}
	rules.Timer("pay", func(c game.Context, purse game.Entity, data string) { must(pay(c, purse, fromJSON[payment](data))) })
	rules.Timer("melt", func(c game.Context, pouch game.Entity, _ string) { must(c.Send(client.Destroy{ID: pouch.ID()})) })
	rules.System(game.System{Name: "standing orders", Types: []string{"Purse"}, Run: payStandingOrder})
	rules.OnSpawn("Purse", openPurse)
	rules.OnDestroy("Purse", bequeath)
	return rules
}

func pay(c game.Context, purse game.Entity, p payment) error {
	enter(c, purse, entry{p.Token, debited}, -p.Amount)
	to, otherwise := client.ID(p.To), client.Call{ID: purse.ID(), Method: "Refund", Args: p}
	credits := []string{entry{p.Token, credited}.String()}
	switch p.Route {
	case byCall:
		must(c.Promise(client.Call{ID: to, Method: "Credit", Args: p}, otherwise))
	case bySet:
		write := deposit(to, p.Amount, credits)
		if p.PayeeFails != "" {
			write.If = client.Fields{"home": "nowhere"}
		}
		must(c.Promise(write, otherwise))
	case byShop:
		must(c.Promise(client.Call{ID: purse.ID(), Method: "Buy", Args: p}, otherwise))
	case byPouch:
		fields := client.Fields{"gold": p.Amount, "log": credits, "heir": uint64(purse.ID())}
		_, err := c.Spawn(client.Spawn{Type: "Purse", Map: p.Maps[0], At: client.Point{3, -3, 5}, Fields: fields})
		must(err)
	case byTip:
		// The payee may be a pouch of this group that is gone.
		_ = c.Send(deposit(to, 0, credits))
	}
	return failIfTold(c, purse, p.Token, p.PayerFails)
}

func payLater(_ game.Context, purse game.Entity, p payment) error {
	purse.After(150*time.Millisecond, "pay", toJSON(p))
	return nil
}

func payOften(_ game.Context, purse game.Entity, p payment) error {
	purse.Set(purseOrder, toJSON(p))
	purse.SetInt(purseOrders, 3)
	return nil
}

// payStandingOrder crosses a border with each payment. One that is told to fail does so in every other tick.
func payStandingOrder(c game.Context, purse game.Entity) {
	left := purse.Int(purseOrders)
	if left == 0 {
		return
	}
	p := fromJSON[payment](purse.Text(purseOrder))
	p.Token += fmt.Sprint("/", left)
	if c.Now().UnixMilli()/100%2 == 0 {
		p.PayerFails = ""
	}
	purse.SetInt(purseOrders, left-1)
	at := purse.At()
	purse.MoveTo(client.Point{-at[0], at[1], at[2]})
	must(pay(c, purse, p))
}

func credit(c game.Context, purse game.Entity, p payment) error {
	enter(c, purse, entry{p.Token, credited}, p.Amount)
	return failIfTold(c, purse, p.Token, p.PayeeFails)
}

func refund(c game.Context, purse game.Entity, p payment) error {
	enter(c, purse, entry{p.Token, refunded}, p.Amount)
	return nil
}

// roam teleports a purse to each of some maps in order, and notes the last as its home.
func roam(c game.Context, purse game.Entity, p payment) error {
	for _, name := range p.Maps {
		purse.Set(purseHome, name)
		must(c.Send(client.Teleport{ID: purse.ID(), Map: name, At: purse.At()}))
	}
	return failIfTold(c, purse, p.Token, p.PayerFails)
}

func openPurse(c game.Context, purse game.Entity) {
	purse.Set(purseHome, c.Map())
	if purse.Int(purseHeir) != 0 {
		purse.After(300*time.Millisecond, "melt", "")
	}
}

// bequeath leaves a pouch's gold to its heir, and its log too, so that no entry is ever lost.
func bequeath(c game.Context, pouch game.Entity) {
	var entries []string
	pouch.Decode(purseLog, &entries)
	entries = append(entries, entry{fmt.Sprint(pouch.ID()), inherited}.String())
	must(c.Promise(deposit(client.ID(pouch.Int(purseHeir)), pouch.Int(purseGold), entries), nil))
}

func deposit(to client.ID, amount int64, entries []string) client.Set {
	return client.Set{ID: to, Edits: []client.Edit{{Field: "gold", Add: amount}, {Field: "log", Append: entries}}}
}

// enter changes a purse by a setter and by a command, since a rule that fails must take back both.
func enter(c game.Context, purse game.Entity, e entry, amount int64) {
	purse.SetInt(purseGold, purse.Int(purseGold)+amount)
	must(c.Send(client.Set{ID: purse.ID(), Edits: []client.Edit{{Field: "log", Append: []string{e.String()}}}}))
}

func failIfTold(c game.Context, purse game.Entity, token, how string) error {
	if how == "" {
		return nil
	}
	enter(c, purse, entry{token, failed}, 0)
	if how == "panic" {
		panic(errDeliberate)
	}
	return fmt.Errorf("%w: %w", errDeliberate, client.Code(how))
}
