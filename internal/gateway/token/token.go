// Package token signs and verifies the JWTs by which clients log in.
// It knows nothing of connections, and no error or log line of its own holds a token or a secret.
package token

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"github.com/ambit-net/ambit/internal/proto/clientpb"
)

// Claims is what a token says of its bearer.
type Claims struct {
	User string
	Role clientpb.Role
	// Maps is nil for every map that is not instanced. An empty list allows none.
	Maps     []string
	Expires  time.Time
	Issuer   string
	Audience []string
}

var roles = map[string]clientpb.Role{
	"player":    clientpb.Role_ROLE_PLAYER,
	"spectator": clientpb.Role_ROLE_SPECTATOR,
	"server":    clientpb.Role_ROLE_SERVER,
}

// ParseRole reads a role's name. The empty name is a player.
func ParseRole(name string) (clientpb.Role, error) {
	if name == "" {
		return clientpb.Role_ROLE_PLAYER, nil
	}
	role, ok := roles[name]
	if !ok {
		return 0, fmt.Errorf("%.40q is not a role; use player, spectator or server", name)
	}
	return role, nil
}

// payload is a token's JSON. Maps stays raw, since an absent list, an empty one and null all differ.
type payload struct {
	jwt.RegisteredClaims
	Role string          `json:"role,omitempty"`
	Maps json.RawMessage `json:"maps,omitempty"`
}

// Sign returns a token signed with HS256.
func Sign(secret string, claims Claims) (string, error) {
	if secret == "" {
		return "", errors.New("there is no secret to sign with; set AMBIT_TOKEN_SECRET to the gateway's")
	}
	p := payload{RegisteredClaims: jwt.RegisteredClaims{
		Subject:   claims.User,
		ExpiresAt: jwt.NewNumericDate(claims.Expires),
		Issuer:    claims.Issuer,
		Audience:  claims.Audience,
	}}
	for name, role := range roles {
		if role == claims.Role {
			p.Role = name
		}
	}
	if claims.Maps != nil {
		p.Maps, _ = json.Marshal(claims.Maps) // Strings can always be encoded.
	}
	return jwt.NewWithClaims(jwt.SigningMethodHS256, p).SignedString([]byte(secret))
}

func (p *payload) claims() (Claims, error) {
	if p.Subject == "" {
		return Claims{}, errors.New("the token has no sub claim; it must name the user")
	}
	role, err := ParseRole(p.Role)
	if err != nil {
		return Claims{}, fmt.Errorf("the token's role claim is wrong: %w", err)
	}
	claims := Claims{User: p.Subject, Role: role, Expires: p.ExpiresAt.Time, Issuer: p.Issuer, Audience: p.Audience}
	if p.Maps != nil {
		// Null is refused: its issuer may have meant every map or none.
		if json.Unmarshal(p.Maps, &claims.Maps) != nil || claims.Maps == nil || slices.Contains(claims.Maps, "") {
			return Claims{}, errors.New("the token's maps claim is not a list of names; leave it out to allow every map that is not instanced")
		}
	}
	return claims, nil
}
