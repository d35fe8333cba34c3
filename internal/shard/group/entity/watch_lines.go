package entity

import (
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/world/schema"
)

// This file words the lines of a watch. Each exported function does nothing for an entity that nobody watches.

// maxShownBytes bounds one value or text of a line.
const maxShownBytes = 1024

func shorten(text string) string {
	if len(text) > maxShownBytes {
		text = text[:maxShownBytes] + "…"
	}
	// A protobuf string must be UTF-8, and a game's texts may be any bytes.
	return strings.ToValidUTF8(text, "\uFFFD")
}

func toJSON(value any) string {
	encoded, _ := json.Marshal(value)
	return string(encoded)
}

func quote(text string) string { return toJSON(shorten(text)) }

func showValue(field *schema.Field, value schema.Value) string {
	if len(value.Data) > maxShownBytes {
		return fmt.Sprintf(`"(%d bytes)"`, len(value.Data))
	}
	return string(field.AppendJSON(nil, value))
}

func describeOp(command *clientpb.Command) string {
	return strings.TrimSpace(command.Spec().Name + " " + command.GetCall().GetMethod() + command.GetSpawn().GetType())
}

func describeSent(command *clientpb.Command) string {
	if command.GetId() == 0 {
		return describeOp(command)
	}
	return describeOp(command) + " to " + schema.FormatID(command.GetId())
}

func describeFailure(failure *clientpb.Failure) string {
	return strings.ToLower(strings.TrimPrefix(failure.GetCode().String(), "CODE_")) + ": " + failure.GetMessage()
}

// watchedHeader is the part of a header that means something to a game.
type watchedHeader struct {
	Owner  string       `json:"owner,omitempty"`
	Parent string       `json:"parent,omitempty"`
	Hidden bool         `json:"hidden,omitempty"`
	Asleep bool         `json:"asleep,omitempty"`
	Parked bool         `json:"parked,omitempty"`
	Teams  schema.Teams `json:"teams,omitempty"`
}

func headerOf(e *Entity) watchedHeader {
	return watchedHeader{e.Owner, schema.FormatID(e.Extra().Parent), e.Hidden, e.Asleep, e.Parked, e.Extra().Teams}
}

func stateOf(e *Entity, group string) *nodepb.WatchLine {
	state := struct {
		Name string `json:"name,omitempty"`
		watchedHeader
		Group  string                     `json:"group"`
		At     [3]float64                 `json:"at"`
		Fields map[string]json.RawMessage `json:"fields"`
		Timers map[string]time.Time       `json:"timers,omitempty"`
	}{e.Name, headerOf(e), group, e.Metres(), map[string]json.RawMessage{}, map[string]time.Time{}}
	for i, field := range e.Type().Fields {
		state.Fields[field.Name] = json.RawMessage(showValue(field, e.Values[i]))
	}
	for _, timer := range e.Extra().Logic.GetTimers() {
		state.Timers[timer.GetName()] = time.UnixMicro(timer.GetDue()).UTC()
	}
	return &nodepb.WatchLine{Kind: nodepb.LineState, To: toJSON(state)}
}

func (w *Watches) noteChange(e *Entity, name, from, to string) {
	if from != to {
		w.addEffect(e, &nodepb.WatchLine{Kind: nodepb.LineChange, Name: name, From: from, To: to})
	}
}

func (w *Watches) noteWrite(e *Entity, field *schema.Field, value schema.Value) {
	from := showValue(field, e.Values[field.Index])
	w.addEffect(e, &nodepb.WatchLine{Kind: nodepb.LineChange, Name: field.Name, From: from, To: showValue(field, value)})
}

func (w *Watches) noteMove(e *Entity, to schema.Steps) {
	w.logOf(e).movedBy = w.store.Cause
	w.addEffect(e, &nodepb.WatchLine{Kind: nodepb.LineMove, From: toJSON(e.Metres()), To: toJSON(e.Type().Metres(to))})
}

func (w *Watches) noteHeader(e *Entity) {
	log := w.logOf(e)
	old, now := log.header, headerOf(e)
	if old == now {
		return
	}
	log.header = now
	w.store.Undo.Add(func() { log.header = old })
	// The brackets tell these from fields of the same names.
	w.noteChange(e, "(owner)", quote(old.Owner), quote(now.Owner))
	w.noteChange(e, "(parent)", quote(old.Parent), quote(now.Parent))
	w.noteChange(e, "(hidden)", toJSON(old.Hidden), toJSON(now.Hidden))
	w.noteChange(e, "(asleep)", toJSON(old.Asleep), toJSON(now.Asleep))
	w.noteChange(e, "(parked)", toJSON(old.Parked), toJSON(now.Parked))
	w.noteChange(e, "(teams)", toJSON(old.Teams), toJSON(now.Teams))
}

// NoteTimerSet tells of a timer that is set or, with a negative delay, cancelled.
func (w *Watches) NoteTimerSet(e *Entity, name string, delay time.Duration) {
	switch {
	case !e.watched:
	case delay < 0:
		w.addEffect(e, &nodepb.WatchLine{Kind: nodepb.LineTimer, Name: name, Text: "is cancelled"})
	default:
		w.addEffect(e, &nodepb.WatchLine{Kind: nodepb.LineTimer, Name: name, Text: "is set to fire in " + delay.String()})
	}
}

// NoteTimerFired tells of a timer whose rule is about to run.
func (w *Watches) NoteTimerFired(e *Entity, timer *nodepb.Timer) {
	if e.watched {
		w.addEffect(e, &nodepb.WatchLine{Kind: nodepb.LineTimer, Name: timer.GetName(), Text: strings.TrimSpace("fires " + timer.GetData())})
	}
}

// NoteCall tells of a call that has passed its checks.
func (w *Watches) NoteCall(e *Entity, method, args string) {
	if e.watched {
		w.addEffect(e, &nodepb.WatchLine{Kind: nodepb.LineCall, Name: method, Text: args})
	}
}

// NoteRefusal tells of a command to the entity that has failed.
func (w *Watches) NoteRefusal(e *Entity, command *clientpb.Command, failure *clientpb.Failure) {
	if e.watched {
		w.add(e, &nodepb.WatchLine{Kind: nodepb.LineRefusal, Name: describeOp(command), Text: describeFailure(failure)}, w.store.Cause)
	}
}

// NoteSent tells the watchers of the running rule's entity of a command that the rule gives to another.
func (w *Watches) NoteSent(kind string, command *clientpb.Command) {
	if e := w.Watched(w.store.Cause.Entity); e != nil && e.ID != command.GetId() {
		w.addEffect(e, &nodepb.WatchLine{Kind: kind, Name: describeSent(command), Text: command.GetCall().GetArgs()})
	}
}

// NoteText adds a text to the watch of the running rule's entity.
func (w *Watches) NoteText(kind string, text any) {
	if e := w.Watched(w.store.Cause.Entity); e != nil {
		w.add(e, &nodepb.WatchLine{Kind: kind, Text: fmt.Sprint(text)}, w.store.Cause)
	}
}
