package nodepb

// Leased reports whether the directory keeps the location only in memory, and only while it is renewed.
func (x *Location) Leased() bool { return x.GetTransient() && !x.GetTracked() }

// Leased reports whether the directory keeps the listing only in memory, and only while it is renewed.
func (x *IndexEntry) Leased() bool { return x.GetTransient() && !x.GetTracked() }
