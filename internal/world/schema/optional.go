package schema

// An optional scalar that is not set has a mark in the half of its Value that its form does not use. Whatever reads the
// other half gets zero, and whatever copies or compares values need not know of the mark.

func (f *Field) unsetMark() Value {
	if f.HasData() {
		return Value{N: 1}
	}
	return Value{Data: "\x00"}
}

// Unset returns the value of a field that is not set. Unless the field is an optional scalar, that is zero.
func (f *Field) Unset() Value {
	if f.OptionalScalar {
		return f.unsetMark()
	}
	return Value{}
}

// IsUnset reports whether the field is declared optional, and a value says that it is not set.
func (f *Field) IsUnset(v Value) bool {
	if f.OptionalScalar {
		return v == f.unsetMark()
	}
	return v.Data == "" && f.Descriptor.Message() != nil && f.Descriptor.HasOptionalKeyword()
}

// HasOptionalScalar reports whether frames must say of any of the type's fields whether it is set.
func (t *Type) HasOptionalScalar() bool {
	for _, field := range t.Fields {
		if field.OptionalScalar {
			return true
		}
	}
	return false
}
