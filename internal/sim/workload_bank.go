package sim

import (
	"fmt"
	"slices"

	"github.com/ambit-net/ambit/internal/client/replica"
	"github.com/ambit-net/ambit/internal/proto/clientpb"
)

// bank is the workload of clients who have bankRules move gold about. The total must hold after every record.
type bank struct {
	*history
	customer *witness
	purses   []uint64
	orders   []*bankOrder
	// sold holds the tokens of the payments that the shop has accepted.
	sold map[string]bool
	// accounts is as of the last record.
	accounts *accounts
}

// bankOrder is a call to one of the bank's handlers.
type bankOrder struct {
	attempt
	payment
	// toPurse means that the payee is a purse whose spawn had been acknowledged. Until then it may not be found.
	toPurse bool
}

func startBank(h *history) workload {
	b := &bank{history: h, sold: map[string]bool{}, accounts: newAccounts()}
	b.customer = h.join("customer", clientpb.Role_ROLE_PLAYER)
	h.serving("Buy")
	for range 3 {
		h.spawnOnce("Purse", b.customer.user, func(id uint64) { b.purses = append(b.purses, id) }, number("gold", openingGold))
	}
	// Timers and systems run only where someone watches.
	h.watch(yard)
	h.watch(cellar)
	h.eachServer(b.command)
	return b
}

func (b *bank) command(w *witness) {
	if len(b.purses) == 0 || len(b.oracle.living) == 0 {
		return
	}
	from := pick(b.trial, b.purses...)
	method := pick(b.trial, "Pay", "Pay", "Pay", "Pay", "PayLater", "PayOften", "Roam", "")
	if method == "" {
		b.moveInYard(w, from)
		return
	}
	o := &bankOrder{payment: b.newPayment(from)}
	o.toPurse = slices.Contains(b.purses, o.To)
	b.orders = append(b.orders, o)
	b.issue(pick(b.trial, w, w, b.customer), &o.attempt, call(from, method, o.payment), func(reply *clientpb.Reply) {
		switch {
		case fromJSON[payment](reply.GetResult()).Token != o.Token:
			b.fail(misheard, "the call for %s got the result %s", o.Token, reply.GetResult())
		case method == "Pay" && b.accounts.entries[entry{o.Token, debited}] == 0:
			b.fail(unstored, "the payment %s was acknowledged, and is not stored", o.Token)
		}
	})
}

func (b *bank) newPayment(from uint64) payment {
	p := payment{
		Token: fmt.Sprint("p", len(b.orders)), Amount: 1 + b.Int64N(30),
		// Pouches are payees too, and may be gone by the time that the gold comes.
		To:    pick(b.trial, sortedKeys(b.oracle.living)...),
		Route: pick(b.trial, byCall, byCall, bySet, byShop, byPouch, byTip),
		Maps:  []string{pick(b.trial, yard, cellar), pick(b.trial, yard, cellar)},
	}
	if b.oracle.living[p.To].typ.Name != "Purse" {
		p.To = from
	}
	if p.Route == byTip || p.Route == byShop && b.chance(0.5) {
		p.Amount = 0
	}
	if b.chance(0.15) {
		p.PayerFails = pick(b.trial, "invalid", "panic")
	}
	if b.chance(0.3) {
		p.PayeeFails = pick(b.trial, "invalid", "panic", "rate_limited", "unavailable")
	}
	return p
}

// observe is the shop.
func (b *bank) observe(w *witness, event replica.Event) {
	if event.Kind != replica.Called {
		return
	}
	p := fromJSON[payment](event.Call.GetArgs())
	if b.accounts.entries[entry{p.Token, debited}] == 0 {
		b.fail(premature, "the shop heard of %s before its debit was stored", p.Token)
	}
	if p.Amount > 0 {
		w.do(answer(event.Call.GetCall(), "", clientpb.Failf(clientpb.Code_CODE_CONFLICT, "sold out")), ignore)
		return
	}
	b.sold[p.Token] = true
	w.do(answer(event.Call.GetCall(), "{}", nil), ignore)
}

func isPouch(ent *entity) bool { return ent.value("heir").N != 0 }

func (b *bank) mayEnd(ent *entity) bool { return isPouch(ent) }

func (b *bank) stored() {
	b.accounts.recount(b.oracle.living, b.oracle.promised())
	b.accounts.check(b.verdict, "the store")
	for _, id := range sortedKeys(b.oracle.living) {
		ent := b.oracle.living[id]
		if home := ent.value("home").Data; ent.typ.Name == "Purse" && home != ent.group.Map {
			b.fail(misled, "%x is stored for %v, and its rule took it to be on %q", id, ent.group, home)
		}
	}
}

func (b *bank) unsettled(entities map[uint64]*entity) error {
	if promised := b.oracle.promised(); len(promised) > 0 {
		return unkept.errorf("%v is still promised", promised[0])
	}
	for _, id := range sortedKeys(entities) {
		if ent := entities[id]; isPouch(ent) || ent.value("orders").N > 0 {
			return stuck.errorf("the rules of %x in %v have yet to run", id, ent.group)
		}
	}
	return nil
}

func (b *bank) finish() {
	for _, o := range b.orders {
		entered := func(event entryKind) bool { return b.accounts.entries[entry{o.Token, event}] > 0 }
		willing := o.PayeeFails == "" && o.toPurse && b.oracle.living[o.To] != nil
		switch {
		case !entered(debited):
		case o.refused:
			b.fail(misreported, "the payment %s was refused, and is stored", o.Token)
		case o.Route == byShop && o.Amount == 0 && (!b.sold[o.Token] || entered(refunded)):
			b.fail(unkept, "the shop would accept %s, which was sold: %v, and refunded: %v", o.Token, b.sold[o.Token], entered(refunded))
		case (o.Route == byCall || o.Route == bySet) && willing && entered(refunded):
			b.fail(unkept, "the payee would accept %s, which was refunded", o.Token)
		}
	}
}
