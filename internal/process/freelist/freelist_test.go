package freelist

import "testing"

func TestTrimKeepsOnlyTheValuesThatAreStillNeeded(t *testing.T) {
	var list List[int]
	for range 100 {
		list.Put(new(int))
	}
	list.Trim()
	first, second := list.Get(), list.Get()
	list.Put(second)
	list.Put(first)
	list.Trim()
	if len(list.values) != 2 || list.Get() != first || list.Get() != second {
		t.Errorf("the list has kept %d values, want the two that were used", len(list.values))
	}
}

func TestASliceKeepsItsRoomOnlyWhileBurstsGoOn(t *testing.T) {
	var peak Peak
	items := append(make([]int, 0, 1000), 7)
	for use := range 10 * usesPerLook {
		held := 1
		if use%(usesPerLook/2) == 0 {
			held = 1000
		}
		items = Reuse(items, held, &peak)
	}
	if cap(items) != 1000 {
		t.Fatalf("a slice that is often filled has room for %d", cap(items))
	}
	for range 2 * usesPerLook {
		items = Reuse(items, 1, &peak)
	}
	if cap(items) > keptItems || items[0] != 7 {
		t.Errorf("after the bursts the slice is %v, with room for %d", items, cap(items))
	}
}
