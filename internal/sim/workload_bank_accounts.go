package sim

import (
	"strconv"
	"strings"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/ambit-net/ambit/internal/proto/clientpb"
)

// openingGold is what each purse begins with, unless it is a pouch.
const openingGold = 100

// entry is a line of a purse's log: one thing that became of a payment.
type entry struct {
	token string
	event entryKind
}

type entryKind string

const (
	debited  entryKind = "debited"
	credited entryKind = "credited"
	refunded entryKind = "refunded"
	// inherited has the id of a pouch for its token.
	inherited entryKind = "inherited"
	// failed is entered by a rule that then fails, so it must never be seen.
	failed entryKind = "failed"
)

func (e entry) String() string { return e.token + " " + string(e.event) }

func parseEntry(line string) entry {
	token, event, _ := strings.Cut(line, " ")
	return entry{token, entryKind(event)}
}

// accounts is the bank as one moment of the store, or one export, has it.
type accounts struct {
	// entries counts those in all logs.
	entries map[entry]int
	// order holds them too, so that a history always reports the same one.
	order          []entry
	opening, total int64
	// deliveries saves reading a promise again after each record.
	deliveries map[*clientpb.Command]delivery
}

func newAccounts() *accounts {
	return &accounts{entries: map[entry]int{}, deliveries: map[*clientpb.Command]delivery{}}
}

// recount starts afresh, and adds up the gold in purses and the gold that promises have yet to deliver.
func (a *accounts) recount(entities map[uint64]*entity, promised []*clientpb.Command) {
	clear(a.entries)
	a.order = a.order[:0]
	a.opening, a.total = 0, 0
	for _, id := range sortedKeys(entities) {
		if ent := entities[id]; ent.typ.Name == "Purse" {
			a.addPurse(ent)
		}
	}
	// A bequest under way holds a pouch's log, which may show that another promise has been kept already.
	var payments []delivery
	for _, command := range promised {
		d, known := a.deliveries[command]
		if !known {
			d = deliveryOf(command)
			a.deliveries[command] = d
		}
		switch last := d.entries[len(d.entries)-1]; {
		case last.event != inherited:
			payments = append(payments, d)
		case a.entries[last] == 0:
			a.total += d.amount
			a.add(d.entries...)
		}
	}
	for _, d := range payments {
		if a.outcomes(d.entries[0].token) == 0 {
			a.total += d.amount
		}
	}
}

func (a *accounts) addPurse(ent *entity) {
	a.total += ent.value("gold").N
	if !isPouch(ent) {
		a.opening += openingGold
	}
	for log := []byte(ent.value("log").Data); len(log) > 0; {
		_, _, tagSize := protowire.ConsumeTag(log)
		line, size := protowire.ConsumeString(log[tagSize:])
		a.add(parseEntry(line))
		log = log[tagSize+size:]
	}
}

func (a *accounts) add(entries ...entry) {
	for _, e := range entries {
		a.entries[e]++
	}
	a.order = append(a.order, entries...)
}

// outcomes counts a payment's credits and refunds.
func (a *accounts) outcomes(token string) int {
	return a.entries[entry{token, credited}] + a.entries[entry{token, refunded}]
}

// delivery is what a promised command would add to a purse.
type delivery struct {
	amount  int64
	entries []entry
}

func deliveryOf(command *clientpb.Command) delivery {
	if call := command.GetCall(); call != nil {
		p := fromJSON[payment](call.GetArgs())
		return delivery{p.Amount, []entry{{p.Token, credited}}}
	}
	edits := command.GetSet().GetEdits()
	d := delivery{amount: valueOf(strconv.ParseInt(strings.Trim(edits[0].GetAdd(), `"`), 10, 64))}
	for _, line := range fromJSON[[]string](edits[1].GetAppend()) {
		d.entries = append(d.entries, parseEntry(line))
	}
	return d
}

// check judges the accounts of the store, or of an export, as where says.
func (a *accounts) check(v *verdict, where string) {
	for _, e := range a.order {
		switch {
		case e.event == failed:
			v.fail(partial, "%s has the entry %q", where, e)
		case a.entries[e] > 1 || a.outcomes(e.token) > 1:
			v.fail(repeated, "%s has the entry %q, and another for the same gold", where, e)
		case e.event != inherited && a.entries[entry{e.token, debited}] == 0:
			v.fail(premature, "%s has the entry %q, and no debit", where, e)
		}
	}
	if a.total != a.opening {
		v.fail(minted, "%s has %d gold, and began with %d", where, a.total, a.opening)
	}
}
