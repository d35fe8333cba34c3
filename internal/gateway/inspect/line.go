package inspect

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/world/schema"
)

// Line is one line of a watch. docs/watching.md describes its members.
type Line struct {
	Time       time.Time       `json:"time"`
	Entity     string          `json:"entity"`
	Type       string          `json:"type,omitempty"`
	Kind       string          `json:"kind"`
	Name       string          `json:"name,omitempty"`
	From       json.RawMessage `json:"from,omitempty"`
	To         json.RawMessage `json:"to,omitempty"`
	Text       string          `json:"text,omitempty"`
	Rule       string          `json:"rule,omitempty"`
	RuleEntity string          `json:"rule_entity,omitempty"`
	User       string          `json:"user,omitempty"`
	Undone     bool            `json:"undone,omitempty"`
	// Summary is all that comes after Kind, in words. It has no control characters.
	Summary string `json:"summary"`
}

func lineOf(c *Cursor, from *nodepb.WatchLine) Line {
	cause := from.GetCause()
	l := Line{
		Time: time.UnixMicro(from.GetTime()).UTC(), Entity: schema.FormatID(c.ID), Type: c.Type, Kind: from.GetKind(),
		Name: from.GetName(), From: json.RawMessage(from.GetFrom()), To: json.RawMessage(from.GetTo()), Text: from.GetText(),
		Rule: cause.GetRule(), RuleEntity: schema.FormatID(cause.GetEntity()), User: cause.GetUser(), Undone: from.GetUndone(),
	}
	l.Summary = escapeControls(l.summarise())
	return l
}

func (l Line) summarise() string {
	var words []string
	add := func(before, text, after string) {
		if text != "" {
			words = append(words, before+text+after)
		}
	}
	add("", l.Name, "")
	add("", string(l.From), " ->")
	add("", string(l.To), "")
	add("", l.Text, "")
	add("(", l.cause(), ")")
	if l.Undone {
		words = append(words, "UNDONE")
	}
	return strings.Join(words, " ")
}

func (l Line) cause() string {
	var causes []string
	switch {
	case l.Rule == "":
	case l.RuleEntity == "" || l.RuleEntity == l.Entity:
		causes = append(causes, "rule "+l.Rule)
	default:
		causes = append(causes, "rule "+l.Rule+" of "+l.RuleEntity)
	}
	if l.User != "" {
		causes = append(causes, "user "+l.User)
	}
	return strings.Join(causes, ", ")
}

// escapeControls keeps a player's text from forging a line, or from steering the operator's terminal.
func escapeControls(text string) string {
	var escaped strings.Builder
	for _, r := range text {
		if unicode.IsGraphic(r) {
			escaped.WriteRune(r)
		} else {
			escaped.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return escaped.String()
}

func (l Line) String() string {
	return fmt.Sprintf("%s %s %s %-9s %s", l.Time.Format("15:04:05.000"), l.Type, l.Entity, l.Kind, l.Summary)
}
