package replica

import (
	"encoding/json"

	"github.com/ambit-net/ambit/internal/world/schema"
)

// MarshalJSON prints the entity as ambit connect and the HTTP API do.
func (e *Entity) MarshalJSON() ([]byte, error) {
	fields := []byte{'{'}
	for i, field := range e.Type.Fields {
		if !e.Held[i] || field.IsUnset(e.Values[i]) {
			continue
		}
		if len(fields) > 1 {
			fields = append(fields, ',')
		}
		fields = field.AppendJSON(append(fields, `"`+field.Name+`":`...), e.Values[i])
	}
	var teams *schema.Teams
	if e.Type.HasTeams {
		teams = &e.Teams
	}
	return json.Marshal(struct {
		ID     string          `json:"id"`
		Type   string          `json:"type"`
		Name   string          `json:"name"`
		Owner  string          `json:"owner"`
		Parent string          `json:"parent"`
		Map    string          `json:"map"`
		At     [3]float64      `json:"at"`
		Level  string          `json:"level"`
		Teams  *schema.Teams   `json:"teams,omitempty"`
		Fields json.RawMessage `json:"fields"`
	}{
		schema.FormatID(e.ID), e.Type.Name, e.Name, e.Owner, schema.FormatID(e.Parent), e.Map,
		e.Type.Metres(e.At), e.Level.String(), teams, append(fields, '}'),
	})
}
