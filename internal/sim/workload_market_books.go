package sim

import (
	"strconv"
	"strings"

	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/world/schema"
)

// openingOre is what each trader begins with in its bag, beside openingGold.
const openingOre = 4

// books audits the market, as one moment of the store or one export has it.
type books struct {
	*verdict
	// parties says how many traders' logs each transaction writes to.
	parties map[string]int
	// logs and ores save decoding a value again after each record.
	logs map[string][]string
	ores map[string]int64
}

func isGem(ent *entity) bool { return ent.typ.Name == "Gem" || ent.typ.Name == "Pearl" }

func decodeField[T any](ent *entity, name string, cache map[string]T, decode func(json string) T) T {
	field := valueOf(ent.typ.Field(name))
	data := ent.values[field.Index].Data
	if _, known := cache[data]; !known {
		cache[data] = decode(string(field.AppendJSON(nil, schema.Value{Data: data})))
	}
	return cache[data]
}

func (b *books) logOf(trader *entity) []string {
	return decodeField(trader, "log", b.logs, fromJSON[[]string])
}

func (b *books) oreOf(trader *entity) int64 {
	return decodeField(trader, "bag", b.ores, func(json string) int64 { return fromJSON[map[string]int64](json)["ore"] })
}

// tokens counts the logs that have each transaction's token.
func (b *books) tokens(entities map[uint64]*entity) map[string]int {
	counts := map[string]int{}
	for _, ent := range entities {
		if ent.typ.Name == "Trader" {
			for _, token := range b.logOf(ent) {
				counts[token]++
			}
		}
	}
	return counts
}

// audit wants all gold and ore to be with a trader, in a gem, or in a hook or a promise that will return it.
func (b *books) audit(where string, living map[uint64]*entity, destroyed []*entity, promised []*clientpb.Command) {
	counts := b.tokens(living)
	for _, token := range sortedKeys(counts) {
		if got, want := counts[token], b.parties[token]; got > want {
			b.fail(repeated, "%s has %s in %d logs, and the transaction writes to %d", where, token, got, want)
		} else if got < want {
			b.fail(torn, "%s has %s in %d logs, and the transaction writes to %d", where, token, got, want)
		}
	}
	var traders, gold, ore int64
	for _, id := range sortedKeys(living) {
		switch ent := living[id]; {
		case ent.typ.Name == "Trader":
			traders, gold = traders+1, gold+ent.value("gold").N+ent.value("savings").N
			ore += b.oreOf(ent)
			if ent.value("gold").N < 0 || b.oreOf(ent) < 0 {
				b.fail(torn, "%s has %x with %d gold and %d ore, though every debit has a min", where, id, ent.value("gold").N, b.oreOf(ent))
			}
		case isGem(ent):
			gold, ore = gold+ent.value("gold").N, ore+1
			if holder := living[uint64(ent.value("holder").N)]; holder.header.GetOwner() != ent.header.GetOwner() {
				b.fail(torn, "%s has the gem %x held by %x, and owned by %q", where, id, holder.id, ent.header.GetOwner())
			}
		}
	}
	for _, gem := range destroyed {
		gold, ore = gold+gem.value("gold").N, ore+1
	}
	for _, command := range promised {
		if bequest := command.GetSet(); bequest != nil {
			gold, ore = gold+valueOf(strconv.ParseInt(strings.Trim(bequest.GetEdits()[0].GetAdd(), `"`), 10, 64)), ore+1
		}
	}
	if gold != traders*openingGold || ore != traders*openingOre {
		b.fail(minted, "%s has %d gold and %d ore, and began with %d and %d", where, gold, ore, traders*openingGold, traders*openingOre)
	}
}
