package rules

import (
	"errors"
	"fmt"

	"github.com/ambit-net/ambit/client"
	"github.com/ambit-net/ambit/examples/market/world"
	"github.com/ambit-net/ambit/game"
)

// A seller who could edit an offer could swap it just before the buyer accepts. So no rule changes an Offer. Other terms
// are another entity, and a buyer accepts the entity whose terms the buyer has read.

var (
	proposed  = world.ContinuePlayerPropose[struct{}]("proposed")
	withdrawn = world.ContinuePlayerWithdraw[struct{}]("withdrawn")
	accepted  = world.ContinueOfferAccept[struct{}]("accepted")
)

func declareTrade(logic *game.Logic) {
	world.HandlePlayerPropose(logic, propose)
	proposed.Declare(logic, func(_ game.Context, _ world.Player, _ struct{}, outcome game.Outcome) (world.Proposal, error) {
		return world.Proposal{Offer: client.Ref{ID: outcome.Reply.ID}}, outcome.Err
	})

	world.HandlePlayerWithdraw(logic, withdraw)
	withdrawn.Declare(logic, replyWithOutcome)

	world.HandleOfferAccept(logic, accept)
	accepted.Declare(logic, func(_ game.Context, _ world.Offer, _ struct{}, outcome game.Outcome) (game.NoResult, error) {
		return nil, outcome.Err
	})
	// A trade destroys the offer that was called, so this is what replies to a trade that has been made.
	accepted.IfDestroyed(logic, func(_ game.Context, _ struct{}, outcome game.Outcome) (game.NoResult, error) {
		return nil, outcome.Err
	})
}

// propose takes nothing from the seller yet. Whether both sides have what they give is tested in the trade itself.
func propose(c game.Context, seller world.Player, _ game.Call, terms world.Terms) (world.Proposal, error) {
	if terms.Count == 0 {
		return world.Proposal{}, errors.New("offer at least one item")
	}
	buyer, found := c.Find(terms.Buyer.ID)
	if !found || buyer.Type() != world.TypePlayer || buyer.ID() == seller.ID() {
		return world.Proposal{}, fmt.Errorf("the buyer must be another player nearby: %w", client.ErrNotFound)
	}
	offer := client.Spawn{Type: world.TypeOffer, At: buyer.At(), Owner: buyer.Owner(), Fields: client.Fields{
		world.FieldOfferSeller: client.Ref{ID: seller.ID()},
		world.FieldOfferTerms:  terms,
	}}
	return world.Proposal{}, c.Await(offer, proposed.On(seller, struct{}{}))
}

// withdraw tests that the offer is the caller's own.
func withdraw(c game.Context, seller world.Player, _ game.Call, proposal world.Proposal) error {
	withdrawal := client.Transact{Commands: []client.Command{
		client.Set{ID: proposal.Offer.ID, If: client.Fields{world.FieldOfferSeller: client.Ref{ID: seller.ID()}}},
		client.Destroy{ID: proposal.Offer.ID},
	}}
	return c.Await(withdrawal, withdrawn.On(seller, struct{}{}))
}

// accept destroys the offer as part of the trade. Only one transaction can destroy an entity, so an offer is accepted
// once or withdrawn, and never both.
func accept(c game.Context, offer world.Offer, _ game.Call) error {
	terms := offer.Terms()
	price, count := int64(terms.Price), int64(terms.Count)
	trade := client.Transact{Commands: []client.Command{
		client.Destroy{ID: offer.ID()},
		exchange(terms.Buyer.ID, -price, terms.Item, count),
		exchange(offer.Seller().ID, price, terms.Item, -count),
	}}
	return c.Await(trade, accepted.On(offer, struct{}{}))
}
