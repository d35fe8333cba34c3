package world_test

import (
	"testing"
	"testing/fstest"
	"time"

	"github.com/ambit-net/ambit/internal/world"
)

func TestADurationMayHaveSpacesAndADecimalComma(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"0": 0, "10 s": 10 * time.Second, "1,5s": 1500 * time.Millisecond, "1m 30s": 90 * time.Second, ".5 m": 30 * time.Second,
	} {
		w, err := load("world.yaml", plainSettings+"linger: "+text)
		if err != nil || w.Linger != want {
			t.Errorf("%s: got %v, want %v", text, err, want)
		}
	}
}

// loadSerials loads a world that places an entity for each cell, with that as the value of an int64.
func loadSerials(cells ...string) (*world.World, error) {
	table := "name;type;x;y;z;serial\n"
	for _, cell := range cells {
		table += "n" + cell + ";A;0;0;0;" + cell + "\n"
	}
	return world.Load(fstest.MapFS{
		"world.yaml": {Data: []byte("name: w\nmaps: {m: {placed: p.csv}}")},
		"a.proto":    {Data: []byte(`syntax = "proto3"; import "ambit/v1/options.proto"; message A {option (ambit.v1.entity) = {}; int64 serial = 1;}`)},
		"p.csv":      {Data: []byte(table)},
	})
}

func TestAnIntegerThatASpreadsheetHasRoundedIsRefused(t *testing.T) {
	for _, cell := range []string{
		"1.23457E+18", "1,23457E+11", "-7.65612E+16", "1E+12", "1.23E+06", "1.23457e18", "1.2345678901234568e+18",
		"9007199254740992.0", "76561198012345600", "1 234 567 890 123 450 000",
	} {
		_, err := loadSerials(cell)
		wantMistakes(t, err, "p.csv:2 may have been rounded")
	}
}

func TestAnIntegerThatIsPlainlyExactIsTaken(t *testing.T) {
	for cell, want := range map[string]int64{
		"1.2e1": 12, "1.00E+03": 1000, "1.5E+06": 1_500_000, "1.234E+03": 1234, "1.25e6": 1_250_000, "1e18": 1e18, "1_000": 1000,
		"1000000000000000000": 1e18, "9007199254740993": 1<<53 + 1, "76561198012345600e0": 76561198012345600,
	} {
		w, err := loadSerials(cell)
		if err != nil || w.Maps[0].Placed[0].Values[0].N != want {
			t.Errorf("%s: got %v, want %d", cell, err, want)
		}
	}
	if _, err := loadSerials("76561198012345600", "76561198012345678"); err != nil {
		t.Errorf("the second row shows that nothing has rounded the first, and yet: %v", err)
	}
}
