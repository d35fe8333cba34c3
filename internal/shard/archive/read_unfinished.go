package archive

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/encoding/protojson"

	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/relay/route"
	"github.com/ambit-net/ambit/internal/shard/group"
	"github.com/ambit-net/ambit/internal/world"
	"github.com/ambit-net/ambit/internal/world/schema"
	"github.com/ambit-net/ambit/internal/world/spelling"
)

// This file reads the lines that are not entities. Keys and placed names keep something from happening twice.
// Promises and sessions see that something unfinished still happens.

// key is a keyLine that has been checked.
type key struct {
	receipt *nodepb.Receipt
	mapName string
	rules   *world.Map
	area    *area
	line    int
	// coordinator is set for a key that is on no map, and has no rules.
	coordinator bool
}

// promise is a promiseLine that has been read, and may yet prove not to fit its entity.
type promise struct {
	*nodepb.Promise
	line int
}

func (r *reader) takePlaced(line *placedLine) error {
	if _, err := r.world.Map(line.Map); err != nil {
		return err
	}
	for _, text := range line.Hashes {
		var hash uint64
		if err := parseID("hashes", text, &hash); err != nil {
			return err
		}
		r.placed[line.Map] = append(r.placed[line.Map], hash)
	}
	return nil
}

// checkPromises refuses a promise that the world would discard as invalid, perhaps with a refund in it.
func (r *reader) checkPromises() {
	byLine := func(a, b promise) int { return cmp.Compare(a.line, b.line) }
	for _, p := range slices.SortedFunc(maps.Values(r.promised), byLine) {
		if served := p.GetServed(); served != nil {
			served.Type = r.world.Schema.StoredName(served.GetType())
		}
		if err := r.checkCommand(p.GetCommand(), p.GetServed()); err != nil {
			r.addMistake(p.line, fmt.Errorf("the promise's command does not fit this world: %w", err))
		}
		if err := r.checkCommand(p.GetOtherwise(), nil); err != nil {
			r.addMistake(p.line, fmt.Errorf("the promise's otherwise does not fit this world: %w", err))
		}
	}
}

// checkCommand checks a command against its entity's type. A command to an entity that is not in the file passes,
// since it fails anyway, unless it is a call that a client serves.
func (r *reader) checkCommand(command *clientpb.Command, served *nodepb.CallRoute) error {
	for _, part := range command.GetTransact().GetCommands() {
		if err := r.checkCommand(part, nil); err != nil {
			return err
		}
	}
	if op := command.GetTeam(); op != nil {
		return r.world.CheckTeam(op.GetTeam())
	}
	if _, err := r.world.EntityTeams(command.GetShare().GetTeams()); err != nil {
		return err
	}
	if r.lacked[command.GetSpawn().GetType()] || r.lacked[served.GetType()] {
		return nil
	}
	if spawn := command.GetSpawn(); spawn != nil {
		plan, failure := route.PlanSpawn(r.world, spawn, "", 0)
		if failure != nil {
			return errors.New(failure.GetMessage())
		}
		return r.checkSet(plan.Type, &clientpb.Set{Fields: spawn.GetFields()})
	}
	typeName := served.GetType()
	if served == nil {
		e := r.byID[command.GetId()]
		if e == nil {
			return nil
		}
		typeName = e.typ.Name
	}
	typ, err := r.world.Schema.Type(typeName)
	if err != nil {
		return err
	}
	switch op := command.GetOp().(type) {
	case *clientpb.Command_Call:
		if r.passesOver(typ, op.Call.GetMethod()) {
			return nil
		}
		method, err := typ.Method(op.Call.GetMethod())
		if err == nil {
			_, err = method.Args(op.Call.GetArgs())
		}
		return err
	case *clientpb.Command_Set:
		return r.checkSet(typ, op.Set)
	case *clientpb.Command_Teleport:
		if op.Teleport.GetMap() != "" {
			_, err := r.world.Map(op.Teleport.GetMap())
			return err
		}
	}
	return nil
}

func (r *reader) checkSet(typ *schema.Type, set *clientpb.Set) error {
	for _, write := range slices.Concat(set.GetFields(), set.GetConditions()) {
		if r.passesOver(typ, write.GetField()) {
			continue
		}
		field, err := typ.Field(write.GetField())
		if err == nil {
			_, err = field.FromWrite(write)
		}
		if err != nil {
			return err
		}
	}
	for _, edit := range set.GetEdits() {
		if r.passesOver(typ, edit.GetField()) {
			continue
		}
		field, err := typ.Field(edit.GetField())
		if err == nil {
			_, err = field.Edit(schema.Value{}, anyValueFits(edit))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// passesOver reports whether a promise may name a field or a call that the world does not have. It may if the field was
// dropped, or if the store that was exported held the promise though its world lacked the name too.
func (r *reader) passesOver(typ *schema.Type, name string) bool {
	return typ.Dropped(name) || r.lacked[typ.Name+"."+name]
}

// anyValueFits returns an edit of the same form that does not depend on what the field holds.
func anyValueFits(edit *clientpb.Edit) *clientpb.Edit {
	edit = edit.CloneVT()
	switch change := edit.GetChange().(type) {
	case *clientpb.Edit_Add:
		change.Add = strings.TrimPrefix(strings.Trim(change.Add, `"`), "-")
	case *clientpb.Edit_Adjust:
		change.Adjust = &clientpb.Adjust{Add: "0", Entry: change.Adjust.Entry}
	case *clientpb.Edit_Splice:
		change.Splice = &clientpb.Splice{}
	}
	return edit
}

// awaitedReceipts returns the keys of the receipts that show a pending promise to have run already.
// They count however long ago they expired, or an old export would run the promise again.
func awaitedReceipts(promises map[string][]*nodepb.Promise) map[string]bool {
	awaited := map[string]bool{}
	for _, held := range promises {
		for _, p := range held {
			if p.GetCommand().GetKey() != "" {
				awaited[group.PromiseReceiptKey(p.GetCommand())] = true
			}
		}
	}
	return awaited
}

// checkKeys refuses a spawn's key that a repeat of the spawn might not find.
func (r *reader) checkKeys(now time.Time) {
	for _, k := range r.keys {
		if k.receipt.GetExpires() >= now.Unix() && len(r.groupsOf(k)) > maxKeyCopies {
			r.addMistake(k.line, fmt.Errorf("the groups have shrunk so much that this spawn's key cannot be kept in all that a repeat may reach; "+
				"import after it expires at %s, or remove the line", time.Unix(k.receipt.GetExpires()+1, 0).UTC().Format(time.RFC3339)))
		}
	}
}

func (r *reader) takeKey(line *keyLine) error {
	rules, err := r.world.Map(line.Map)
	if err != nil && !line.Coordinator {
		return err
	}
	receipt := &nodepb.Receipt{Key: line.Hash, Result: line.Result, Pending: line.Pending, Expires: line.Expires.Unix(), Long: line.Long, TeamKind: line.TeamKind}
	if err := cmp.Or(parseID("entity", line.Entity, &receipt.Entity), parseID("spawned", line.Spawned, &receipt.Spawned),
		parseID("digest", line.Digest, &receipt.Digest)); err != nil {
		return err
	}
	receipt.Coordinated, receipt.Spawns = line.Coordinated, make([]uint64, len(line.Spawns))
	for i, text := range line.Spawns {
		if err := parseID("spawns", text, &receipt.Spawns[i]); err != nil {
			return err
		}
	}
	if line.Coordinator && (line.Entity != "" || line.Area != nil) {
		return errors.New("a key that a coordinator keeps has no entity or area; write it as ambit export does")
	}
	if len(line.Failure) > 0 && string(line.Failure) != "null" {
		receipt.Failure = &clientpb.Failure{}
		if err := protojson.Unmarshal(line.Failure, receipt.Failure); err != nil {
			return fmt.Errorf("the key's failure cannot be read (%w); write it as ambit export does", err)
		}
	}
	if len(line.Hash) == 0 || line.Expires.IsZero() {
		return errors.New("the key lacks its hash or when it expires; remove it")
	}
	if a := line.Area; a != nil && (a.Side <= 0 || a.Tier > maxTier || schema.CheckPosition(a.nearestCorner()) != nil) {
		return errors.New("the key's area is no cube on a map; remove the key")
	}
	r.keys = append(r.keys, key{receipt, line.Map, rules, line.Area, r.line, line.Coordinator})
	return nil
}

// maxTier is the highest that a group's key can hold.
const maxTier = 31

func (a *area) nearestCorner() (corner [3]float64) {
	for axis, centre := range a.Centre {
		corner[axis] = max(centre, -centre) - min(a.Side, schema.Reach)
	}
	return corner
}

func (r *reader) takeSession(line *sessionLine) error {
	phase := nodepb.SessionPhase(nodepb.SessionPhase_value[phasePrefix+strings.ToUpper(line.Phase)])
	session := &nodepb.Session{User: line.User, Phase: phase, Attempt: line.Attempt}
	switch {
	case phase == nodepb.SessionPhase_SESSION_PHASE_UNSPECIFIED || phase == nodepb.SessionPhase_SESSION_PHASE_GONE:
		return fmt.Errorf("unknown phase %s; use arriving, online or leaving", spelling.Quote(line.Phase))
	case line.User == "" || r.sessions[line.User] != nil:
		return errors.New("the session has no user, or that of another; remove it")
	}
	r.sessions[line.User] = session
	return cmp.Or(parseID("login", line.Login, &session.Login), parseID("visit", line.Visit, &session.Visit))
}
