package testworld

import "testing"

func TestChangingOneLoadedWorldLeavesTheNextAlone(t *testing.T) {
	first := Load()
	first.Limits.NameBytes, first.Maps[0].Buffer = 1, 7
	if next := Load(); next.Limits.NameBytes == 1 || next.Maps[0].Buffer == 7 {
		t.Fatal("the second world has the first one's changes")
	}
}
