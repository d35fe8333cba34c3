package world

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/ambit-net/ambit/internal/world/textfile"
)

// Mistake is something wrong in a world. It prints as "file:line: cause; remedy".
type Mistake = textfile.Mistake //nolint:errname // The word that users read.

// Mistakes is all that is wrong with a world, in order of file and line.
type Mistakes []Mistake //nolint:errname // As for Mistake.

func (m Mistakes) Error() string {
	lines := make([]string, len(m))
	for i, mistake := range m {
		lines[i] = mistake.Error()
	}
	return strings.Join(lines, "\n")
}

func (m *Mistakes) add(file string, line int, format string, args ...any) {
	*m = append(*m, Mistake{File: file, Line: max(line, 1), Text: fmt.Sprintf(format, args...)})
}

// addAt adds a mistake at something that a .proto file declares.
func (m *Mistakes) addAt(d protoreflect.Descriptor, format string, args ...any) {
	location := locationOf(d)
	m.add(location.File, location.Line, format, args...)
}

func locationOf(d protoreflect.Descriptor) Mistake {
	file := d.ParentFile()
	return Mistake{File: file.Path(), Line: file.SourceLocations().ByDescriptor(d).StartLine + 1}
}

func (m *Mistakes) addError(file string, err error) {
	mistake := Mistake{File: file, Line: 1, Text: err.Error()}
	errors.As(err, &mistake)
	*m = append(*m, mistake)
}

// orNil returns the mistakes sorted, or nil if there are none. It drops repeats, which arise because a component is
// checked once for each type that has it.
func (m Mistakes) orNil() error {
	if len(m) == 0 {
		return nil
	}
	slices.SortFunc(m, func(a, b Mistake) int {
		return cmp.Or(cmp.Compare(a.File, b.File), a.Line-b.Line, cmp.Compare(a.Text, b.Text))
	})
	return slices.Compact(m)
}
