package sim

import (
	"fmt"
	"slices"
	"strconv"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/proto/nodepb"
)

// market is the workload of traders who deal in gold, ore and gems by transactions, while they move, change maps and
// are parked. Other commands, rules, lifetimes, on_disconnect and drops run into the locks.
type market struct {
	unchecked
	*history
	books   *books
	traders []uint64
	deals   []*deal
	sparks  []*spark
	// orders counts the tokens that have been given out.
	orders int
	// stall, if set, is where all traders stay, so that most transactions are within one group.
	stall   *[3]float64
	dropped bool
}

// deal is a transaction that a server has sent.
type deal struct {
	attempt
	token    string
	commands []*clientpb.Command
	// faulty is the index of a command that must be refused, or -1.
	faulty int
	// first is the first final reply, as of the store that the oracle had opened then.
	first  *clientpb.Reply
	opened int
	// early is set until the first final reply, if no reply had named the anchor when the transaction was sent.
	early bool
}

const hoard = "dungeon/1"

func startMarket(h *history) workload {
	m := &market{history: h, books: &books{h.verdict, map[string]int{}, map[string][]string{}, map[string]int64{}}}
	h.world.Linger = pick(h.trial, 200*time.Millisecond, time.Second)
	if h.chance(0.3) {
		m.stall = new(h.inYard())
	}
	bag := &clientpb.Write{Field: "bag", Value: &clientpb.Write_Json{Json: toJSON(map[string]int{"ore": openingOre})}}
	for i := range 3 {
		command := spawn("Trader", yard, m.place(), fmt.Sprint("merchant", i%2), number("gold", openingGold), bag)
		h.try(h.servers[0], &attempt{}, command, func(reply *clientpb.Reply) { m.traders = append(m.traders, reply.GetId()) })
	}
	if h.chance(0.4) {
		h.try(h.servers[0], &attempt{}, spawn("Notary", hoard, h.inYard(), ""), ignore)
	}
	m.addMerchant("merchant0")
	// Timers and systems run only where someone watches.
	h.watch(yard)
	h.watch(cellar)
	for _, w := range h.servers {
		h.every(pick(h.trial, 100*time.Millisecond, 300*time.Millisecond), func() { m.trade(w) })
		h.every(pick(h.trial, 100*time.Millisecond, 300*time.Millisecond), func() { m.meddle(w) })
		h.every(400*time.Millisecond, func() { m.chaseSparks(w) })
	}
	h.every(time.Second, h.backUp)
	return m
}

func (m *market) place() [3]float64 {
	if m.stall != nil && m.chance(0.9) {
		return *m.stall
	}
	return m.inYard()
}

// addMerchant has a player come and go, whose traders are then parked and whose gems destroyed.
func (m *market) addMerchant(user string) {
	p := &player{user: user, strayed: true, leftMidLogin: true}
	m.players = append(m.players, p)
	m.every(700*time.Millisecond, func() {
		if p.witness == nil {
			p.witness = m.connect(user, clientpb.Role_ROLE_PLAYER)
		} else {
			p.Close()
			p.witness = nil
		}
	})
}

// some returns a stored entity of which a test holds, or nil. No reply may have named it yet.
func (m *market) some(test func(*entity) bool) *entity {
	ids := slices.DeleteFunc(sortedKeys(m.oracle.living), func(id uint64) bool { return !test(m.oracle.living[id]) })
	if len(ids) == 0 {
		return nil
	}
	return m.oracle.living[pick(m.trial, ids...)]
}

func isNotary(ent *entity) bool { return ent.typ.Name == "Notary" }

// pair returns two traders, unless there are not that many.
func (m *market) pair() (a, b *entity) {
	a = m.some(func(ent *entity) bool { return slices.Contains(m.traders, ent.id) })
	return a, m.some(func(ent *entity) bool { return slices.Contains(m.traders, ent.id) && ent != a })
}

func (m *market) newToken() string {
	m.orders++
	return fmt.Sprint("t", m.orders)
}

func add(field string, amount int64) *clientpb.Edit {
	adjust := &clientpb.Adjust{Add: fmt.Sprint(amount), Min: "0"}
	if field == "ore" {
		field, adjust.Entry = "bag", new("ore")
	}
	return &clientpb.Edit{Field: field, Change: &clientpb.Edit_Adjust{Adjust: adjust}}
}

func edit(id uint64, edits ...*clientpb.Edit) *clientpb.Command {
	return set(id, &clientpb.Set{Edits: edits})
}

func idField(field string, id uint64) *clientpb.Write { return text(field, strconv.FormatUint(id, 10)) }

func transact(commands ...*clientpb.Command) *clientpb.Command {
	return &clientpb.Command{Op: &clientpb.Command_Transact{Transact: &clientpb.Transact{Commands: commands}}}
}

// trade has a buyer pay a seller, for one thing or another.
func (m *market) trade(w *witness) {
	buyer, seller := m.pair()
	if seller == nil {
		return
	}
	d, price := &deal{token: m.newToken(), faulty: -1}, 1+m.Int64N(45)
	log := &clientpb.Edit{Field: "log", Change: &clientpb.Edit_Append{Append: toJSON([]string{d.token})}}
	d.commands = append(m.goods(buyer, seller), edit(buyer.id, add("gold", -price), log), edit(seller.id, add("gold", price), log))
	if notary := m.some(isNotary); notary != nil && m.chance(0.5) {
		d.commands = append(d.commands, edit(notary.id, add("count", 1)))
	} else if notary == nil && m.dropped && m.chance(0.3) {
		d.commands = append(d.commands, m.named(spawn("Notary", hoard, m.inYard(), "")))
	}
	m.Shuffle(len(d.commands), func(i, j int) { d.commands[i], d.commands[j] = d.commands[j], d.commands[i] })
	if m.chance(0.1) {
		d.faulty = m.IntN(len(d.commands) + 1)
		d.commands = slices.Insert(d.commands, d.faulty, pick(m.trial,
			edit(seller.id, add("thrift", 1)), edit(buyer.id, add("gold", -1000)), own(m.Uint64()|1, "nobody"), spawn("Gem", yard, m.place(), "", number("carats", 1))))
	}
	command := transact(d.commands...)
	d.early = !m.spawned[nodepb.Anchor(command)]
	if m.chance(0.15) {
		command.Key, command.KeyFor = d.token, 3600
	}
	m.books.parties[d.token], m.deals = 2, append(m.deals, d)
	d.heard = func(reply *clientpb.Reply) { m.checkReply(d, reply) }
	m.issue(w, &d.attempt, command, ignore)
}

// goods returns the commands that deliver what a buyer pays for.
func (m *market) goods(buyer, seller *entity) []*clientpb.Command {
	gem := m.some(isGem)
	switch n := m.IntN(100); {
	case n < 35:
		return []*clientpb.Command{edit(seller.id, add("ore", -1)), edit(buyer.id, add("ore", 1))}
	case n < 55 || gem == nil:
		onMap, gold := pick(m.trial, yard, yard, yard, cellar), m.IntN(10)
		fields := []*clientpb.Write{number("gold", gold), idField("holder", buyer.id), idField("heir", seller.id)}
		made := spawn(pick(m.trial, "Gem", "Gem", "Pearl"), onMap, m.place(), buyer.header.GetOwner(), fields...)
		return []*clientpb.Command{edit(seller.id, add("ore", -1), add("gold", int64(-gold))), m.named(made)}
	case n < 80:
		held := idField("holder", uint64(gem.value("holder").N))
		sale := &clientpb.Set{Conditions: []*clientpb.Write{held}, Fields: []*clientpb.Write{idField("holder", buyer.id)}}
		return []*clientpb.Command{set(gem.id, sale), own(gem.id, buyer.header.GetOwner())}
	case n < 88:
		return []*clientpb.Command{edit(seller.id, add("gold", -3)), edit(gem.id, add("gold", 3))}
	default:
		return []*clientpb.Command{destroy(gem.id)}
	}
}

func (m *market) named(command *clientpb.Command) *clientpb.Command {
	if m.chance(0.4) {
		command.GetSpawn().Name = "prize"
	}
	return command
}

// meddle does something other than a transaction to what transactions lock.
func (m *market) meddle(w *witness) {
	trader, other := m.pair()
	gem, notary := m.some(isGem), m.some(isNotary)
	switch n := m.IntN(100); {
	case other == nil:
	case n < 30:
		w.do(move(trader.id, m.place()), ignore)
	case n < 36 && m.stall == nil:
		w.do(teleport(trader.id, pick(m.trial, yard, cellar), m.place()), ignore)
	case n < 46:
		m.issue(w, &attempt{}, edit(trader.id, add("gold", -1), add("savings", 1)), ignore)
	case n < 60:
		w.do(call(trader.id, pick(m.trial, "Save", "SaveLater", "SaveOften"), errand{}), ignore)
	case n < 68:
		o := errand{Token: m.newToken(), Other: other.id, Amount: 1 + m.Int64N(45)}
		m.books.parties[o.Token] = 2
		m.issue(w, &attempt{}, call(trader.id, "Remit", o), ignore)
	case n < 78 && notary != nil:
		w.do(move(notary.id, m.inYard()), ignore)
	case n < 84 && notary != nil:
		m.dropped = true
		m.issue(w, &attempt{}, drop(hoard), ignore)
	case gem == nil:
	case n < 92 && gem.header.GetName() == "":
		// A name belongs to a map, so a gem that has one is never attached to a trader who may leave the map.
		w.do(attach(gem.id, trader.id), ignore)
	case n < 96:
		w.do(call(trader.id, "Smash", errand{Other: gem.id}), ignore)
	default:
		m.issue(w, &attempt{}, destroy(gem.id), ignore)
	}
}

// checkReply judges each reply to a transaction by what is stored as it arrives.
func (m *market) checkReply(d *deal, reply *clientpb.Reply) {
	if temporary(reply) {
		return
	}
	reply = reply.CloneVT()
	reply.Number = 0
	if d.first != nil && d.opened == m.oracle.opened && !proto.Equal(reply, d.first) {
		m.fail(confused, "%s got the reply %v, and its repeat %v", d.token, d.first, reply)
	}
	d.first, d.opened = reply, m.oracle.opened
	unnamed := d.early || !m.spawned[nodepb.Anchor(d.command)]
	d.early = false
	if reply.GetFailure().GetCode() == clientpb.Code_CODE_NOT_FOUND && unnamed {
		// The directory may not have heard yet of an entity that no reply has named, and then nothing keeps its key.
		d.first = nil
	}
	switch failure := reply.GetFailure(); {
	case failure == nil:
		m.checkSuccess(d, reply)
	case failure.Index == nil || int(failure.GetIndex()) >= len(d.commands):
		m.fail(misreported, "%s was refused with %v, which names none of its commands", d.token, failure)
	case failure.GetCode() == clientpb.Code_CODE_INVALID && int(failure.GetIndex()) != d.faulty:
		m.fail(misreported, "%s was refused with %v, and its faulty command is number %d", d.token, failure, d.faulty)
	case failure.GetCode() == clientpb.Code_CODE_NOT_FOUND && slices.Contains(m.traders, d.commands[failure.GetIndex()].GetId()) && m.oracle.opened == 0:
		m.fail(lost, "%s was refused with %v, and the trader is stored", d.token, failure)
	}
}

// checkSuccess wants every group to have stored its part. A decision is not enough, since a get may follow.
func (m *market) checkSuccess(d *deal, reply *clientpb.Reply) {
	if d.faulty >= 0 || len(reply.GetReplies()) != len(d.commands) {
		m.fail(misreported, "%s has %d commands, of which number %d is faulty, and got %v", d.token, len(d.commands), d.faulty, reply)
		return
	}
	if m.books.tokens(m.oracle.living)[d.token] != m.books.parties[d.token] {
		m.fail(unstored, "%s was acknowledged, and a trader is stored without it", d.token)
	}
	for i, command := range d.commands {
		made := m.oracle.latest(reply.GetReplies()[i].GetId())
		switch {
		case command.GetDestroy() != nil && m.oracle.living[command.GetId()] != nil:
			m.fail(unstored, "%s was acknowledged, and %x is still stored", d.token, command.GetId())
		case command.GetSpawn() == nil || m.oracle.opened > 0:
		case made == nil && command.GetSpawn().GetType() == "Pearl":
			// A pearl's lifetime may end before the record that would first hold it. The books account for its gold and ore.
		case made == nil || made.typ.Name != command.GetSpawn().GetType():
			m.fail(unstored, "%s got %v, and what command %d spawned is not stored", d.token, reply, i)
		default:
			m.spawned[made.id] = true
		}
	}
}

// mayEnd leaves it to the books to notice a gem that ends without its hook.
func (m *market) mayEnd(ent *entity) bool { return isGem(ent) || ent.group.Map == hoard && m.dropped }

func (m *market) stored() {
	living, destroyed := m.oracle.asDecided()
	m.books.audit("the store", living, destroyed, m.oracle.promised())
	m.checkNames()
}

func (m *market) exported(living map[uint64]*entity, destroyed []*entity, promised []*clientpb.Command) {
	m.books.audit("an export", living, destroyed, promised)
}

func (m *market) unsettled(entities map[uint64]*entity) error {
	if promised := m.oracle.promised(); len(promised) > 0 {
		return unkept.errorf("%v is still promised", promised[0])
	}
	for _, id := range sortedKeys(entities) {
		if ent := entities[id]; ent.typ.Name == "Pearl" || ent.value("thrift").N > 0 && !ent.header.GetParked() {
			return stuck.errorf("the %s %x in %v has yet to come to rest", ent.typ.Name, id, ent.group)
		}
	}
	return m.oracle.unfinishedTransaction()
}

// finish wants no refused transaction to have happened, and all traders to be free for one more.
func (m *market) finish() {
	counts := m.books.tokens(m.oracle.living)
	m.checkSparks(counts)
	for _, d := range m.deals {
		if (d.refused || d.faulty >= 0) && counts[d.token] > 0 {
			m.fail(misreported, "%s was refused, and is stored", d.token)
		}
	}
	var all []*clientpb.Command
	for _, id := range m.traders {
		if m.oracle.living[id] != nil {
			all = append(all, edit(id, add("gold", 0)))
		}
	}
	if len(all) > 0 {
		m.retryUntil(m.auditorClient(), transact(all...), lockOut, lingering, succeeded)
	}
}
