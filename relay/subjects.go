package relay

import (
	"crypto/sha256"
	"encoding/hex"
	"strings"

	"github.com/ambit-net/ambit/internal/proto/nodepb"
)

// longestName keeps subjects far below the length at which NATS closes a connection.
const longestName = 256

// address is where a packet goes. With ROUTE_GRAIN the name is a shard's.
type address struct {
	route nodepb.Route
	name  string
}

type subjects struct {
	// Beacons are heard whatever the secret, so that a node can say why it is alone.
	beacon, discover string
	// realm begins all others.
	realm string
}

func newSubjects(world, realm string) subjects {
	prefix := "ambit." + SubjectToken(world) + "."
	return subjects{beacon: prefix + "beacon", discover: prefix + "rollcall", realm: prefix + realm + "."}
}

func (s subjects) of(to address) string {
	name := to.name
	if len(name) > longestName {
		sum := sha256.Sum256([]byte(name))
		name = hex.EncodeToString(sum[:])
	}
	switch to.route {
	case nodepb.Route_ROUTE_GRAIN:
		return s.realm + "shard." + SubjectToken(name)
	case nodepb.Route_ROUTE_GATEWAY:
		return s.realm + "gateway." + SubjectToken(name)
	case nodepb.Route_ROUTE_FEED:
		return s.realm + "feed." + SubjectToken(name)
	case nodepb.Route_ROUTE_SLOW_FEED:
		return s.realm + "slow." + SubjectToken(name)
	case nodepb.Route_ROUTE_USER:
		return s.realm + "user." + SubjectToken(name)
	case nodepb.Route_ROUTE_GATEWAYS:
		return s.realm + "gateways"
	default:
		return s.realm + "nobody"
	}
}

// peer is where a shard hears from other shards that cannot reach it directly.
func (s subjects) peer(shard string) string { return s.realm + "peer." + SubjectToken(shard) }

// presence has a subscriber for as long as a shard is connected.
func (s subjects) presence(shard string) string { return s.realm + "presence." + SubjectToken(shard) }

func (s subjects) question(kind NodeKind, question string) string {
	return s.realm + "ask." + string(kind) + "." + question
}

// SubjectToken writes any text as one token of a subject. url.PathUnescape reads it back, unless it is empty.
func SubjectToken(text string) string {
	if text == "" {
		return "%"
	}
	if !strings.ContainsFunc(text, needsEscape) {
		return text
	}
	var token []byte
	for _, b := range []byte(text) {
		if needsEscape(rune(b)) {
			token = hex.AppendEncode(append(token, '%'), []byte{b})
		} else {
			token = append(token, b)
		}
	}
	return string(token)
}

func needsEscape(r rune) bool {
	plain := 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= ':' || r == '-' || r == ',' || r == '_'
	return !plain
}
