package archive

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/proto/nodepb"
)

// This file turns a promise into its line, and back.

// promiseLine has one of Command, Open, Service and Outcome.
type promiseLine struct {
	Kind      string          `json:"kind"`
	Map       string          `json:"map"`
	Key       string          `json:"key"`
	Command   json.RawMessage `json:"command,omitempty"`
	Otherwise json.RawMessage `json:"otherwise,omitempty"`
	// Served is set for a call that only a serving client's answer can end.
	Served *served `json:"served,omitempty"`
	// Open is an instance to make, and Service a call to an outside service.
	Open    string          `json:"open,omitempty"`
	Service json.RawMessage `json:"service,omitempty"`
	// Then is the continuation that gets the outcome, and Outcome is set once there is one.
	Then    json.RawMessage `json:"then,omitempty"`
	Outcome json.RawMessage `json:"outcome,omitempty"`
	// Cause is the rule that made the promise, which the log names if the promise is refused.
	Cause json.RawMessage `json:"cause,omitempty"`
}

// served says which clients may answer a call: those that serve its entity's type on its map.
type served struct {
	Type string `json:"type"`
	Map  string `json:"map"`
}

func (x *exporter) describePromise(mapName string, p *nodepb.Promise) promiseLine {
	p = p.CloneVT()
	// An import lays the groups out anew.
	for waiting := p; waiting != nil; waiting = waiting.GetThen().GetReply().GetCaller() {
		waiting.OtherwiseGroup = ""
		if waiting.GetThen() != nil {
			waiting.Then.Group = ""
		}
	}
	line := promiseLine{
		Kind: kindPromise, Map: mapName, Key: p.GetKey(), Command: x.message(p.GetCommand()), Otherwise: x.message(p.GetOtherwise()),
		Open: p.GetOpen(), Service: x.message(p.GetService()), Then: x.message(p.GetThen()), Outcome: x.message(p.GetOutcome()),
		Cause: x.message(p.GetCause()),
	}
	if route := p.GetServed(); route != nil {
		line.Served = &served{route.GetType(), route.GetMap()}
	}
	return line
}

func (r *reader) takePromise(line *promiseLine) error {
	if _, err := r.world.Map(line.Map); err != nil {
		return err
	}
	p := &nodepb.Promise{Key: line.Key, Open: line.Open}
	if line.Served != nil {
		p.Served = &nodepb.CallRoute{Type: line.Served.Type, Map: line.Served.Map}
	}
	err := cmp.Or(readPart("command", line.Command, &p.Command), readPart("command", line.Otherwise, &p.Otherwise),
		readPart("service", line.Service, &p.Service), readPart("then", line.Then, &p.Then), readPart("outcome", line.Outcome, &p.Outcome),
		readPart("cause", line.Cause, &p.Cause))
	if err := cmp.Or(err, checkShape(p), r.checkMaps(p)); err != nil {
		return err
	}
	if line.Key == "" || r.promised[line.Key].Promise != nil {
		return errors.New("the promise has no key, or that of another; remove it")
	}
	r.promised[line.Key] = promise{p, r.line}
	r.promises[line.Map] = append(r.promises[line.Map], p)
	return nil
}

// readPart leaves a message nil if the line lacks it.
func readPart[M any, P interface {
	*M
	proto.Message
}](name string, text json.RawMessage, into *P) error {
	if len(text) == 0 || string(text) == "null" {
		return nil
	}
	*into = new(M)
	if err := protojson.Unmarshal(text, *into); err != nil {
		return fmt.Errorf("the promise's %s cannot be read (%w); write it as ambit export does", name, err)
	}
	return nil
}

func checkShape(p *nodepb.Promise) error {
	parts := 0
	for _, has := range []bool{p.GetCommand() != nil, p.GetOpen() != "", p.GetService() != nil, p.GetOutcome() != nil} {
		if has {
			parts++
		}
	}
	switch command := p.GetCommand(); {
	case parts == 0 || command != nil && (command.GetOp() == nil || command.Has(clientpb.ToEntity) && command.GetId() == 0):
		return errors.New("the promise's command lacks its entity or what to do; write it as ambit export does")
	case parts > 1:
		return errors.New("the promise has more than one of command, open, service and outcome; write it as ambit export does")
	case (command.GetDrop() != nil || command.GetTransact() != nil || command.GetTeam() != nil) && command.GetKey() == "":
		return errors.New("the promise's command lacks its key, so it could take effect twice; write it as ambit export does")
	case (p.GetOutcome() != nil || p.GetThen() != nil) && p.GetThen().GetName() == "":
		return errors.New("the promise does not name its continuation; write it as ambit export does")
	default:
		return nil
	}
}

// checkMaps refuses a promise that would be sent to a map that the world lacks, where no group could take it.
func (r *reader) checkMaps(p *nodepb.Promise) (err error) {
	check := func(mapName string) {
		_, unknown := r.world.Map(mapName)
		err = cmp.Or(err, unknown)
	}
	if p.GetServed() != nil {
		check(p.GetServed().GetMap())
	}
	if p.GetOpen() != "" {
		check(p.GetOpen())
	}
	for waiting := p; waiting.GetThen() != nil; waiting = waiting.GetThen().GetReply().GetCaller() {
		if waiting.GetThen().GetEntity() == 0 {
			check(waiting.GetThen().GetMap())
		}
	}
	return err
}
