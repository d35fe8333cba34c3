// Package opjson reads commands and writes replies in the JSON that ambit connect and the HTTP API share.
// It knows nothing of lines, requests or connections.
package opjson

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"time"
	"unicode/utf8"

	"github.com/ambit-net/ambit/client"
	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/world/spelling"
)

// Request is a command that has been understood, as far as it could be.
type Request struct {
	Op string
	// Command is nil for a dump.
	Command client.Command
	// req is what the reply repeats, or nil.
	req json.RawMessage
}

// Parse reads a command for a client that has a session. It returns a request even with an error.
func Parse(text []byte) (*Request, *client.Error) {
	r := &Request{}
	return r, ErrorOf(r.read(text, true, ""))
}

// ParseSessionless is Parse for a sender without a session, which may have given the key apart from the text.
// It returns the command as the protocol has it.
func ParseSessionless(text []byte, key string) (*Request, *clientpb.Command, *client.Error) {
	r, command := &Request{}, &clientpb.Command{}
	err := r.read(text, false, key)
	if err != nil {
		return r, nil, ErrorOf(err)
	}
	encoded, err := client.MarshalCommand(r.Command)
	if err == nil {
		err = command.UnmarshalVT(encoded)
	}
	return r, command, ErrorOf(err)
}

// ErrorOf returns nil for nil. An error that has no code counts as invalid.
func ErrorOf(err error) *client.Error {
	failure, coded := errors.AsType[*client.Error](err)
	if coded || err == nil {
		return failure
	}
	return &client.Error{Code: client.ErrInvalid, Message: err.Error()}
}

func (r *Request) read(text []byte, hasSession bool, outerKey string) error {
	const example = `{"op": "ping"}`
	if !utf8.Valid(text) {
		return errors.New("the command is not UTF-8")
	}
	m, err := readMembers(bytes.TrimLeft(text, "\ufeff \t\r\n"))
	if err != nil {
		return fmt.Errorf("%w; write one command, such as %s", err, example)
	}
	if m.has("req") {
		r.req = m.values["req"]
	}
	r.Op = m.text("op")
	op, known := ops[r.Op]
	switch {
	case m.mistake != nil:
		return m.mistake
	case r.Op == "":
		return errors.New(`a command needs "op", as in ` + example)
	case !known:
		return fmt.Errorf("unknown op %s; %s", spelling.Quote(r.Op), spelling.Hint(r.Op, slices.Sorted(maps.Keys(ops))))
	case op.needsSession && !hasSession:
		return fmt.Errorf("%s needs a session; give it over a WebSocket, with an SDK or with ambit connect", r.Op)
	}
	r.Command = withKey(m, outerKey, op.build(m))
	return m.finish(r.Op)
}

func withKey(m *members, outerKey string, command client.Command) client.Command {
	key, lifetime := cmp.Or(m.text("key"), outerKey), m.duration("key_for")
	switch {
	case outerKey != "" && key != outerKey:
		m.fail(errors.New(`"key" differs from the header Idempotency-Key; give one of them`))
	case key == "" && lifetime != 0:
		m.fail(errors.New("key_for says how long a key holds, and the command has no key"))
	}
	if key == "" {
		return command
	}
	return client.WithKeyFor(key, lifetime, command)
}

// DurationPattern is the form of key_for. It is Go's form of a duration, with days as well.
const DurationPattern = `^(` + durationPart + `)+$`

const durationPart = `([0-9]+(?:\.[0-9]+)?)(ms|s|m|h|d)`

var (
	wholeDuration, partOfDuration = regexp.MustCompile(DurationPattern), regexp.MustCompile(durationPart)

	units = map[string]time.Duration{"ms": time.Millisecond, "s": time.Second, "m": time.Minute, "h": time.Hour, "d": 24 * time.Hour}
)

// duration returns zero if the member is absent.
func (m *members) duration(name string) time.Duration {
	const want = `a duration of up to 30 days, such as "72h" or "30d"`
	text := member[string](m, name, want)
	var total float64
	if wholeDuration.MatchString(text) {
		for _, part := range partOfDuration.FindAllStringSubmatch(text, -1) {
			// A number that is out of range is read as infinite.
			count, _ := strconv.ParseFloat(part[1], 64)
			total += count * float64(units[part[2]])
		}
	}
	if m.has(name) && (total < 1 || total > float64(clientpb.MaxKeyLifetime)) {
		m.wrong(name, want)
		return 0
	}
	return time.Duration(total)
}

// Op describes an op that needs no session.
type Op struct {
	Name string
	// Members leaves out op, req, key and key_for, which every op has.
	Members, Required []string
	InTransaction     bool
}

// SessionlessOps finds each op's members by letting the op read an empty object, so they cannot differ from what is parsed.
func SessionlessOps() (all []Op) {
	for _, name := range slices.Sorted(maps.Keys(ops)) {
		if !ops[name].needsSession {
			m := &members{}
			ops[name].build(m)
			all = append(all, Op{Name: name, Members: m.asked, Required: m.needed, InTransaction: transactionOps[name] != nil})
		}
	}
	return all
}
