package clientpb

// Matches reports whether the list wants entities of this type and owner.
func (x *List) Matches(typeName, owner string) bool {
	return (x.GetType() == "" || x.GetType() == typeName) && (x.GetOwner() == "" || x.GetOwner() == owner)
}

// Corners returns the lowest and the highest corner of the list's box.
func (x *List) Corners() (low, high [3]float64) {
	for i, corner := range x.GetBox() {
		for axis, m := range corner.Metres() {
			if i == 0 || m < low[axis] {
				low[axis] = m
			}
			if i == 0 || m > high[axis] {
				high[axis] = m
			}
		}
	}
	return low, high
}

// Encloses reports whether a point is in the list's box, or the list has none.
func (x *List) Encloses(metres [3]float64) bool {
	low, high := x.Corners()
	for axis, m := range metres {
		if m < low[axis] || m > high[axis] {
			return len(x.GetBox()) == 0
		}
	}
	return true
}
