package conformance

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

const caseFolder = "cases"

// script is one case: a file of caseFolder.
type script struct {
	About string `json:"about"`
	// NeedsEdits marks a case for the SDKs that apply an owner's edits themselves.
	NeedsEdits bool   `json:"needs_edits,omitempty"`
	Steps      []step `json:"steps"`
}

// action is a line of a player's input. A player is given one member at a time, but for Conn.
type action struct {
	Start        *start          `json:"start,omitempty"`
	Receive      *string         `json:"receive,omitempty"`
	Conn         *int            `json:"conn,omitempty"`
	Lose         *int            `json:"lose,omitempty"`
	Wait         int             `json:"wait,omitempty"`
	Command      json.RawMessage `json:"command,omitempty"`
	OriginRadius float64         `json:"origin_radius,omitempty"`
	Interpolate  []string        `json:"interpolate,omitempty"`
	Predict      bool            `json:"predict,omitempty"`
	Push         *float64        `json:"push,omitempty"`
	Track        bool            `json:"track,omitempty"`
	Load         *chunk          `json:"load,omitempty"`
	Unload       *chunk          `json:"unload,omitempty"`
	Conceal      string          `json:"conceal,omitempty"`
	Reveal       string          `json:"reveal,omitempty"`
	Look         bool            `json:"look,omitempty"`
}

type start struct {
	URLs   []string `json:"urls"`
	Token  string   `json:"token,omitempty"`
	Tokens []string `json:"tokens,omitempty"`
}

type chunk struct {
	Map string `json:"map"`
	X   int    `json:"x"`
	Y   int    `json:"y"`
	Z   int    `json:"z"`
}

type object = map[string]any

// answer is a line of a player's output.
type answer struct {
	Events       []object  `json:"events"`
	Dials        []string  `json:"dials"`
	Sent         []message `json:"sent"`
	Closed       []int     `json:"closed"`
	AppliesEdits bool      `json:"applies_edits"`
	sight
}

type message struct {
	Conn int    `json:"conn"`
	Data string `json:"data"`
}

// sight is what a player says to a look. A case has only the members that it checks.
type sight struct {
	Replica     []object              `json:"replica,omitzero"`
	Origin      *[3]float64           `json:"origin,omitzero"`
	At          map[string][3]float64 `json:"at,omitzero"`
	Drawn       map[string][3]float64 `json:"drawn,omitzero"`
	Corrections *int                  `json:"corrections,omitzero"`
}

// step is something that happens to a client, and all that the client must do about it.
type step struct {
	action
	// Within lets time pass, for so many milliseconds at most, until the whole outcome has come.
	Within int `json:"within,omitempty"`
	// NotBefore is the time before which none of it may come.
	NotBefore int `json:"not_before,omitempty"`
	outcome
	// Acked is the least number of frames that the newest connection must have acknowledged by the step's end.
	Acked uint64 `json:"acked,omitempty"`
	Sees  *sight `json:"sees,omitempty"`
	// Tolerance is how many metres a drawn position may be off.
	Tolerance float64 `json:"tolerance,omitempty"`
	// Drawings holds the events draw and undraw since the last step that has Sees.Drawn.
	Drawings []object `json:"drawings,omitempty"`
}

type outcome struct {
	Events []object `json:"events,omitempty"`
	Dials  []string `json:"dials,omitempty"`
	Sent   []object `json:"sent,omitempty"`
	Closed []int    `json:"closed,omitempty"`
}

func (o *outcome) size() int { return len(o.Events) + len(o.Dials) + len(o.Sent) + len(o.Closed) }

func TestTheSDKPassesEveryCase(t *testing.T) {
	paths, _ := filepath.Glob(filepath.Join(caseFolder, "*.json"))
	if len(paths) != len(stories) {
		t.Fatalf("%d cases for %d stories; run the tests with -update", len(paths), len(stories))
	}
	program := &playerProgram{command: os.Getenv("AMBIT_PLAYER")}
	t.Cleanup(func() {
		if err := program.stop(); err != nil {
			t.Errorf("at the end of its input, the player gave %v", err)
		}
	})
	for _, path := range paths {
		t.Run(strings.TrimSuffix(filepath.Base(path), ".json"), func(t *testing.T) {
			var c script
			text, err := os.ReadFile(path)
			if err == nil {
				err = json.Unmarshal(text, &c)
			}
			if err != nil {
				t.Fatal(err)
			}
			if program.command == "" {
				withGoPlayer(t, func(t *testing.T, play player) { newJudge(t, play).try(c) })
			} else {
				newJudge(t, program.play).try(c)
			}
		})
	}
}
