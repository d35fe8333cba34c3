package shard

import (
	"encoding/json"
	"io"
	"maps"
	"os"
	"sync"
	"time"

	"github.com/cespare/xxhash/v2"
)

const (
	// strikesToHold is two, since a rule may be running by chance when its shard dies of something else.
	strikesToHold = 2
	// firstHold doubles with each further strike, at most maxDoublings times.
	firstHold    = 10 * time.Minute
	maxDoublings = 6
	// strikeMemory outlasts the longest hold.
	strikeMemory = 24 * time.Hour
)

// suspects is a group's note in the store: the rules that were seen running, and not seen to return.
type suspects struct {
	// Build is the program that ran them. Another may have mended them, so it starts afresh.
	Build uint64             `json:"build"`
	Rules map[string]suspect `json:"rules"`
}

type suspect struct {
	Strikes int       `json:"strikes"`
	At      time.Time `json:"at"`
}

func (s suspect) heldUntil() time.Time {
	if s.Strikes < strikesToHold {
		return time.Time{}
	}
	return s.At.Add(firstHold << min(s.Strikes-strikesToHold, maxDoublings))
}

// decodeSuspects leaves out what no longer counts. A note that cannot be read is only lost advice.
func decodeSuspects(note []byte, now time.Time) map[string]suspect {
	var stored suspects
	if json.Unmarshal(note, &stored) != nil || stored.Build != thisBuild() {
		return nil
	}
	maps.DeleteFunc(stored.Rules, func(_ string, s suspect) bool { return now.Sub(s.At) > strikeMemory })
	return stored.Rules
}

func encodeSuspects(rules map[string]suspect) []byte {
	if len(rules) == 0 {
		return nil
	}
	note, _ := json.Marshal(suspects{Build: thisBuild(), Rules: rules})
	return note
}

// thisBuild is a hash of the running program, or zero if that cannot be read.
var thisBuild = sync.OnceValue(func() uint64 {
	path, _ := os.Executable()
	program, err := os.Open(path) //nolint:gosec // It is the program itself.
	if err != nil {
		return 0
	}
	defer program.Close()
	hash := xxhash.New()
	if _, err := io.Copy(hash, program); err != nil {
		return 0
	}
	return hash.Sum64()
})
