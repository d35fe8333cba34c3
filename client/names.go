package client

import (
	"fmt"
	"strings"

	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/world/schema"
)

// ID identifies an entity, and is never used again. Zero stands for none.
type ID uint64

// ParseID is the inverse of [ID.String].
func ParseID(text string) (ID, error) {
	var id ID
	err := id.UnmarshalText([]byte(text))
	return id, err
}

// String returns 16 hexadecimal digits, or nothing for zero.
func (id ID) String() string { return schema.FormatID(uint64(id)) }

// MarshalText makes an ID a string in JSON.
func (id ID) MarshalText() ([]byte, error) { return []byte(id.String()), nil }

// UnmarshalText is the inverse of MarshalText.
func (id *ID) UnmarshalText(text []byte) error {
	if len(text) == 0 {
		*id = 0
		return nil
	}
	parsed, err := schema.ParseID(string(text))
	*id = ID(parsed)
	return err
}

// Point is x, y and z in metres, with z up.
type Point [3]float64

func (p *Point) proto() *clientpb.Point {
	if p == nil {
		return nil
	}
	return clientpb.PointAt(*p)
}

// Level is a level of detail.
type Level string

// The levels of detail.
const (
	Foreground Level = "foreground"
	Midground  Level = "midground"
	Background Level = "background"
)

// Role says what a client may do.
type Role string

// The roles.
const (
	Player    Role = "player"
	Spectator Role = "spectator"
	Server    Role = "server"
)

func (r Role) proto() (clientpb.Role, error) {
	role := clientpb.Role(clientpb.Role_value["ROLE_"+strings.ToUpper(string(r))])
	if role == clientpb.Role_ROLE_UNSPECIFIED && r != "" {
		return 0, fmt.Errorf("unknown role %q; use player, spectator or server", r)
	}
	return role, nil
}

// Reason is why a connection ended.
type Reason string

// The reasons. The client dials again after the first three, and after ReasonTokenExpired if it
// can fetch a different token.
const (
	ReasonLost         Reason = "lost"
	ReasonShutdown     Reason = "shutdown"
	ReasonTooSlow      Reason = "too_slow"
	ReasonTokenExpired Reason = "token_expired"
	ReasonReplaced     Reason = "replaced"
	ReasonKicked       Reason = "kicked"
	ReasonRefused      Reason = "refused"
)

// enumName turns the protocol's CODE_NOT_FOUND into not_found, and an unknown number into nothing.
func enumName(value fmt.Stringer) string {
	_, name, _ := strings.Cut(value.String(), "_")
	return strings.ToLower(name)
}
