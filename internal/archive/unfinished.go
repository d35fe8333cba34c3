package archive

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"google.golang.org/protobuf/encoding/protojson"

	"github.com/ambit-net/ambit/internal/clientpb"
	"github.com/ambit-net/ambit/internal/nodepb"
	"github.com/ambit-net/ambit/internal/schema"
	"github.com/ambit-net/ambit/internal/spelling"
	"github.com/ambit-net/ambit/internal/world"
)

// The lines in this file keep something from happening twice, or see that it still happens.

// key is a keyLine that has been checked.
type key struct {
	receipt *nodepb.Receipt
	mapName string
	rules   *world.Map
	area    *area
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

func (r *reader) takePromise(line *promiseLine) error {
	if _, err := r.world.Map(line.Map); err != nil {
		return err
	}
	p := &nodepb.Promise{Key: line.Key, Command: &clientpb.Command{}}
	err := protojson.Unmarshal(line.Command, p.Command)
	if err == nil && len(line.Otherwise) > 0 && string(line.Otherwise) != "null" {
		p.Otherwise = &clientpb.Command{}
		err = protojson.Unmarshal(line.Otherwise, p.Otherwise)
	}
	switch {
	case err != nil:
		return fmt.Errorf("the promise's command cannot be read (%w); write it as ambit export does", err)
	case p.GetCommand().GetId() == 0 || p.GetCommand().GetOp() == nil:
		return errors.New("the promise's command lacks its entity or what to do; write it as ambit export does")
	case line.Key == "" || r.promised[line.Key]:
		return errors.New("the promise has no key, or that of another; remove it")
	}
	p.Command.Key, r.promised[line.Key] = line.Key, true
	r.promises[line.Map] = append(r.promises[line.Map], p)
	return nil
}

func (r *reader) takeKey(line *keyLine) error {
	rules, err := r.world.Map(line.Map)
	if err != nil {
		return err
	}
	receipt := &nodepb.Receipt{Key: line.Hash, Result: line.Result, Expires: line.Expires.Unix()}
	if err := cmp.Or(parseID("entity", line.Entity, &receipt.Entity), parseID("spawned", line.Spawned, &receipt.Spawned)); err != nil {
		return err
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
	r.keys = append(r.keys, key{receipt, line.Map, rules, line.Area})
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
