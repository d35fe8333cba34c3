package archive

import (
	"bytes"
	"encoding/json"

	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/world"
	"github.com/ambit-net/ambit/internal/world/schema"
)

// sizes are the limits of a world that bind what is imported.
//
// A world keeps what it stored before a limit was lowered, and its own export must still import. So an
// export's header says how large its largest things are, and import allows that much.
type sizes struct {
	NameBytes   int `json:"name_bytes"`
	FieldBytes  int `json:"field_bytes"`
	EntityBytes int `json:"entity_bytes"`
	AttachDepth int `json:"attach_depth"`
}

func limitsOf(w *world.World) sizes {
	return sizes{w.Limits.NameBytes, w.Limits.FieldBytes, w.Limits.EntityBytes, w.Limits.AttachDepth}
}

func (s *sizes) raise(to sizes) {
	s.NameBytes = max(s.NameBytes, to.NameBytes)
	s.FieldBytes = max(s.FieldBytes, to.FieldBytes)
	s.EntityBytes = max(s.EntityBytes, to.EntityBytes)
	s.AttachDepth = max(s.AttachDepth, to.AttachDepth)
}

// cover raises the sizes to those of an entity.
func (s *sizes) cover(e *nodepb.Entity) {
	own := sizes{NameBytes: max(len(e.GetHeader().GetName()), len(e.GetHeader().GetOwner()))}
	for _, field := range e.GetFields() {
		own.FieldBytes = max(own.FieldBytes, len(field.GetData()))
		own.EntityBytes += len(field.GetData())
	}
	s.raise(own)
}

// hasMoreValues reports whether JSON has more than limit elements of lists and entries of maps. Each takes at
// least a byte when it is stored, and some hundred while it is parsed, so text that is far past a limit is
// refused by this count. A struct's members do not count, since one that is at its default takes no room.
func (r *reader) hasMoreValues(text []byte, limit int) bool {
	if len(text) <= limit {
		return false
	}
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	// open has the bracket of each list or object that the decoder is in.
	var open []json.Delim
	isKey := false
	for values := 0; values <= limit; {
		token, err := decoder.Token()
		if err != nil {
			// Whoever parses the text reports a mistake in it.
			return false
		}
		bracket, _ := token.(json.Delim)
		key, _ := token.(string)
		switch {
		case bracket == ']' || bracket == '}':
			open = open[:len(open)-1]
		case isKey:
			if !r.members[key] {
				values++
			}
			isKey = false
			continue
		case len(open) > 0 && open[len(open)-1] == '[':
			values++
		}
		if bracket == '[' || bracket == '{' {
			open = append(open, bracket)
		}
		isKey = len(open) > 0 && open[len(open)-1] == '{'
	}
	return true
}

// memberNames returns the names of the members of every struct in a world.
func memberNames(w *world.World) map[string]bool {
	names := map[string]bool{}
	for _, typ := range w.Schema.Types {
		for _, message := range schema.Reachable(typ.Message) {
			for i := range message.Fields().Len() {
				field := message.Fields().Get(i)
				names[string(field.Name())], names[field.JSONName()] = true, true
			}
		}
	}
	return names
}
