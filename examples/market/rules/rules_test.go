package rules_test

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/ambit-net/ambit/ambittest"
	"github.com/ambit-net/ambit/client"
	"github.com/ambit-net/ambit/examples/market/rules"
	"github.com/ambit-net/ambit/examples/market/world"
)

type town struct {
	*ambittest.World
	t      *testing.T
	server *client.Client
}

type player struct {
	*client.Client
	id client.ID
}

// holding is a player's gold and rope.
type holding struct {
	gold int64
	rope int32
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newTown(t *testing.T, seed uint64, loss float64) town {
	w, err := ambittest.New(ambittest.Config{World: world.Files, Logic: rules.New(), Shards: 2, Seed: seed, Loss: loss})
	check(t, err)
	server, err := w.Connect("server", client.Server, ambittest.Link{})
	check(t, err)
	return town{w, t, server}
}

// settle repeats a command, which must have a key or change nothing, until its outcome is known.
func (w town) settle(c *client.Client, command client.Command) (client.Reply, error) {
	reply, err := w.Do(c, command)
	for errors.Is(err, client.ErrUnknown) || errors.Is(err, client.ErrUnavailable) {
		reply, err = w.Do(c, command)
	}
	return reply, err
}

func (w town) serve(command client.Command) client.Reply {
	w.t.Helper()
	reply, err := w.settle(w.server, command)
	check(w.t, err)
	return reply
}

// join logs a user in, and puts the user's player at some x with some belongings.
func (w town) join(user string, x float64, has holding) player {
	c, err := w.Connect(user, client.Player, ambittest.Link{RoundTrip: 60 * time.Millisecond})
	check(w.t, err)
	id := c.Session().OwnedByType[world.TypePlayer][0]
	w.serve(client.Teleport{ID: id, At: client.Point{x, 5, 0}})
	w.serve(client.Set{ID: id, Fields: client.Fields{world.FieldPlayerGold: has.gold, world.FieldPlayerItems: map[string]int32{"rope": has.rope}}})
	_, err = w.settle(c, client.View{Follow: id})
	check(w.t, err)
	return player{c, id}
}

// meet puts a seller with 5 ropes and a buyer with 100 gold on the two sides of a border.
func (w town) meet() (seller, buyer player) {
	return w.join("ada", 35, holding{rope: 5}), w.join("bob", 45, holding{gold: 100})
}

func (w town) holding(p player) holding {
	view := world.PlayerView{Entity: w.serve(client.Get{ID: p.id}).Entities[0].Entity}
	return holding{view.Gold(), view.Items()["rope"]}
}

func (w town) expect(p player, want holding) {
	w.t.Helper()
	if got := w.holding(p); got != want {
		w.t.Errorf("%s has %+v, and should have %+v", p.Session().User, got, want)
	}
}

func (w town) refused(p player, call client.Call, want error) {
	w.t.Helper()
	if _, err := w.Do(p.Client, call); !errors.Is(err, want) {
		w.t.Errorf("%s with %+v gave %v, and should give %v", call.Method, call.Args, err, want)
	}
}

func ropeTerms(buyer client.ID, count, price uint32) world.Terms {
	return world.Terms{Buyer: client.Ref{ID: buyer}, Item: "rope", Count: count, Price: price}
}

// offer returns once the buyer sees the offer, with its terms.
func (w town) offer(seller, buyer player, count, price uint32) client.ID {
	w.t.Helper()
	w.Run(time.Second) // Propose has a max_rate.
	terms := ropeTerms(buyer.id, count, price)
	proposal, err := world.ResultOfPlayerPropose(w.settle(seller.Client, client.WithKey(fmt.Sprint(w.Now()), world.CallPlayerPropose(seller.id, terms))))
	check(w.t, err)
	shown := w.Until(func() bool {
		e, held := buyer.Entity(proposal.Offer.ID)
		return held && world.OfferView{Entity: e}.Terms() == terms
	})
	if !shown {
		w.t.Fatal("the buyer never saw the offer")
	}
	return proposal.Offer.ID
}

func withdrawal(seller player, offer client.ID) client.Call {
	return world.CallPlayerWithdraw(seller.id, world.Proposal{Offer: client.Ref{ID: offer}})
}

// send does not wait. The function that it returns waits for the outcome, and repeats the call if that is in doubt.
func (w town) send(p player, key string, call client.Call) (outcome func() error) {
	keyed, answered := client.WithKey(key, call), false
	var err error
	p.Send(keyed, func(_ client.Reply, failure error) { answered, err = true, failure })
	return func() error {
		if !w.Until(func() bool { return answered }) || errors.Is(err, client.ErrUnknown) || errors.Is(err, client.ErrUnavailable) {
			_, err = w.settle(p.Client, keyed)
		}
		return err
	}
}

func TestATradeNeedsBothPlayersAndNobodyElse(t *testing.T) {
	w := newTown(t, 1, 0)
	ada, bob := w.meet()
	eve := w.join("eve", 44, holding{gold: 100})
	offer := w.offer(ada, bob, 2, 30)
	w.Run(time.Second)
	if _, held := eve.Entity(offer); held {
		t.Error("eve sees an offer to bob")
	}
	w.refused(ada, world.CallOfferAccept(offer), client.ErrNotFound)
	w.refused(eve, world.CallOfferAccept(offer), client.ErrNotFound)
	w.refused(eve, withdrawal(eve, offer), client.ErrConflict)
	w.refused(eve, withdrawal(eve, bob.id), client.ErrInvalid)
	w.refused(ada, world.CallPlayerPropose(ada.id, ropeTerms(ada.id, 1, 1)), client.ErrNotFound)
	w.refused(eve, world.CallPlayerPropose(eve.id, ropeTerms(bob.id, 0, 1)), client.ErrInvalid)
	w.expect(ada, holding{0, 5})
	w.expect(bob, holding{100, 0})

	check(t, w.send(bob, "accept", world.CallOfferAccept(offer))())
	w.expect(ada, holding{30, 3})
	w.expect(bob, holding{70, 2})
	w.refused(ada, withdrawal(ada, offer), client.ErrNotFound)
}

func TestATradeThatEitherSideCannotMeetChangesNothing(t *testing.T) {
	w := newTown(t, 1, 0)
	ada, bob := w.meet()
	w.refused(bob, world.CallOfferAccept(w.offer(ada, bob, 6, 10)), client.ErrConflict)
	w.refused(bob, world.CallOfferAccept(w.offer(ada, bob, 1, 101)), client.ErrConflict)
	w.expect(ada, holding{0, 5})
	w.expect(bob, holding{100, 0})
}

func TestAnOfferThatIsAcceptedTwiceAtOnceTradesOnce(t *testing.T) {
	w := newTown(t, 1, 0)
	ada, bob := w.meet()
	accept := world.CallOfferAccept(w.offer(ada, bob, 2, 30))
	first, second := w.send(bob, "first", accept), w.send(bob, "second", accept)
	if a, b := first(), second(); (a == nil) == (b == nil) {
		t.Errorf("the replies are %v and %v", a, b)
	}
	w.expect(ada, holding{30, 3})
	w.expect(bob, holding{70, 2})
}

func TestAnOfferCannotBeSwappedAtTheLastMoment(t *testing.T) {
	traded := map[bool]int{}
	for lead := -100 * time.Millisecond; lead <= 100*time.Millisecond; lead += 10 * time.Millisecond {
		w := newTown(t, uint64(lead), 0)
		ada, bob := w.meet()
		offer := w.offer(ada, bob, 2, 30)
		var accepted, withdrawn, proposed func() error
		accept := func() { accepted = w.send(bob, "accept", world.CallOfferAccept(offer)) }
		swap := func() {
			withdrawn = w.send(ada, "withdraw", withdrawal(ada, offer))
			proposed = w.send(ada, "worse", world.CallPlayerPropose(ada.id, ropeTerms(bob.id, 1, 100)))
		}
		first, second := accept, swap
		if lead < 0 {
			first, second = swap, accept
		}
		first()
		w.Run(lead.Abs())
		second()

		check(t, proposed())
		made := accepted() == nil
		traded[made]++
		if made == (withdrawn() == nil) {
			t.Errorf("with a lead of %v, accepting gave %v and withdrawing %v", lead, accepted(), withdrawn())
		}
		w.expect(ada, map[bool]holding{true: {30, 3}, false: {0, 5}}[made])
		w.expect(bob, map[bool]holding{true: {70, 2}, false: {100, 0}}[made])
	}
	if len(traded) != 2 {
		t.Errorf("one side always won the race: %v", traded)
	}
}

func TestOkMeansTradedWheneverTheShardsCrash(t *testing.T) {
	for crashAfter := time.Duration(0); crashAfter < 300*time.Millisecond; crashAfter += 10 * time.Millisecond {
		w := newTown(t, uint64(crashAfter), 0.05)
		ada, bob := w.meet()
		accepted := w.send(bob, "accept", world.CallOfferAccept(w.offer(ada, bob, 2, 30)))
		w.Run(crashAfter)
		w.CrashShard(0)
		w.CrashShard(1)
		if err := accepted(); err != nil {
			t.Errorf("with a crash after %v: %v", crashAfter, err)
		}
		w.expect(ada, holding{30, 3})
		w.expect(bob, holding{70, 2})
	}
}

func (w town) chandler() client.ID {
	return w.serve(client.Get{Map: world.MapTown, Name: "chandler"}).Entities[0].ID()
}

func order(p player, stall client.ID, item string, price uint32) client.Call {
	return world.CallPlayerBuy(p.id, world.Order{Stall: client.Ref{ID: stall}, Item: item, Price: price})
}

func TestAStallSellsOnlyItsItemAtItsPriceToWhoeverCanPay(t *testing.T) {
	w := newTown(t, 1, 0)
	ada, chandler := w.join("ada", 5, holding{gold: 15}), w.chandler()
	w.refused(ada, order(ada, chandler, "rope", 1), client.ErrConflict)
	w.refused(ada, order(ada, chandler, "sword", 10), client.ErrConflict)
	w.refused(ada, order(ada, ada.id, "rope", 10), client.ErrInvalid)
	w.refused(ada, order(ada, 0, "rope", 10), client.ErrInvalid)
	check(t, w.send(ada, "buy", order(ada, chandler, "rope", 10))())
	w.refused(ada, order(ada, chandler, "rope", 10), client.ErrConflict)
	w.expect(ada, holding{5, 1})
}

func TestOkMeansBoughtWhenManyWantTheLastItemsAndAShardCrashes(t *testing.T) {
	const stock = 3
	w := newTown(t, 1, 0.05)
	chandler := w.chandler()
	w.serve(client.Set{ID: chandler, Fields: client.Fields{world.FieldStallStock: stock}})
	var players []player
	for i := range 8 {
		players = append(players, w.join(fmt.Sprint("player", i), float64(40*i+5), holding{gold: 10}))
	}
	var outcomes []func() error
	for _, p := range players {
		outcomes = append(outcomes, w.send(p, "buy", order(p, chandler, "rope", 10)))
	}
	w.Run(60 * time.Millisecond)
	w.CrashShard(0)

	sold := 0
	for i, p := range players {
		switch err := outcomes[i](); {
		case err == nil:
			sold++
			w.expect(p, holding{0, 1})
		case errors.Is(err, client.ErrConflict):
			w.expect(p, holding{10, 0})
		default:
			t.Error(err)
		}
	}
	left := world.StallView{Entity: w.serve(client.Get{ID: chandler}).Entities[0].Entity}.Stock()
	if sold != stock || left != 0 {
		t.Errorf("the stall sold %d of %d, and has %d left", sold, stock, left)
	}
}
