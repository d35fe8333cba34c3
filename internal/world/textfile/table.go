package textfile

import (
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/ambit-net/ambit/internal/world/spelling"
)

const (
	// headerLines and headerBytes say how far into a file its header may be.
	headerLines = 50
	headerBytes = 1 << 20
	separators  = ",;\t|"
)

// Table is a file of rows under a header.
type Table struct {
	// Header holds the names of the columns as they were written. An empty column has an empty name.
	Header     []string
	HeaderLine int

	name  string
	body  scanner
	style numberStyle
}

// Row is a row of a table. Its cells are good until the next row is read.
type Row struct {
	Line int
	// Cells has one cell for each column of the header.
	Cells []string
}

// Fold returns the form in which the names of columns are compared.
func Fold(name string) string {
	name = strings.ToLower(strings.Trim(name, "# \t\n\u00a0"))
	for _, unit := range []string{"m", "s", "deg"} {
		name = strings.TrimSuffix(strings.TrimSuffix(name, "("+unit+")"), "["+unit+"]")
	}
	return strings.Join(strings.Fields(strings.ReplaceAll(name, "-", " ")), "_")
}

// NewTable finds the header, and with it the separator, by the columns that the table must have.
// The error is a Mistake.
func NewTable(name, text string, required ...string) (*Table, error) {
	t := findHeader(name, text, required)
	if t.Header == nil {
		return nil, Mistake{name, 1, "the file has no header; start it with the line " + strings.Join(required, ",")}
	}
	seen := map[string]bool{}
	for i, column := range t.Header {
		t.Header[i] = strings.TrimSpace(column)
		folded := Fold(column)
		if seen[folded] && folded != "" {
			return nil, t.Mistake(t.HeaderLine, "two columns are named %s; remove or rename one", spelling.Quote(column))
		}
		seen[folded] = true
	}
	for _, column := range required {
		if !seen[column] {
			return nil, t.missing(column, required)
		}
	}
	return t, t.checkTitle(text, len(required))
}

// findHeader takes the first line that has the most of the required columns.
func findHeader(name, text string, required []string) *Table {
	t, most := &Table{name: name}, 0
	for line, offset := 1, 0; line <= headerLines && offset < min(len(text), headerBytes) && most < len(required); line++ {
		start := text[offset:min(len(text), headerBytes)]
		for _, separator := range []byte(separators) {
			s := scanner{rest: start, separator: separator, line: line}
			cells, err := s.record(nil)
			found := 0
			for _, column := range required {
				if slices.ContainsFunc(cells, func(cell string) bool { return Fold(cell) == column }) {
					found++
				}
			}
			if err == nil && found > most {
				s.rest = text[offset+len(start)-len(s.rest):]
				t = &Table{name: name, Header: cells, HeaderLine: line, body: s}
				most = found
			}
		}
		first, _, _ := strings.Cut(start, "\n")
		offset += len(first) + 1
	}
	return t
}

func (t *Table) missing(column string, required []string) error {
	others := slices.DeleteFunc(slices.Clone(t.Header), func(name string) bool { return slices.Contains(required, Fold(name)) })
	if nearest, found := spelling.Nearest(column, others); found {
		return t.Mistake(t.HeaderLine, "the header has %s but no column %s; did you mean %s?", spelling.Quote(nearest), column, column)
	}
	return t.Mistake(t.HeaderLine, "the header has no column %s; it needs %s", column, strings.Join(required, ", "))
}

// checkTitle looks at the lines above the header, which are skipped as a title. Sorting a sheet together with its
// header can leave rows of data there, and those must not be lost in silence.
func (t *Table) checkTitle(text string, required int) error {
	for s := (scanner{rest: text, separator: t.body.separator, line: 1}); s.line < t.HeaderLine && s.rest != ""; {
		line := s.line
		cells, _ := s.record(nil)
		cells = slices.DeleteFunc(cells, func(cell string) bool { return cell == "" })
		filled := len(cells)
		if numbers := len(slices.DeleteFunc(cells, func(cell string) bool { return !numeric.MatchString(cell) })); filled >= required && numbers >= 2 {
			return t.Mistake(line, "this row is above the header on line %d; move the header up", t.HeaderLine)
		}
	}
	return nil
}

// Column returns the index of the column whose folded name is given, or -1.
func (t *Table) Column(name string) int {
	return slices.IndexFunc(t.Header, func(column string) bool { return Fold(column) == name })
}

// Mistake describes something wrong on a line of the table.
func (t *Table) Mistake(line int, format string, args ...any) Mistake {
	return Mistake{t.name, line, fmt.Sprintf(format, args...)}
}

// Rows yields each row, or the Mistake in it. It skips empty rows, comments and repeats of the header.
func (t *Table) Rows() iter.Seq2[Row, error] {
	return func(yield func(Row, error) bool) {
		var cells []string
		var shape rowShape
		for s := t.body; s.rest != ""; {
			line := s.line
			var err error
			cells, err = s.record(cells[:0])
			if err == nil && t.skips(cells) {
				continue
			}
			if err == nil {
				line, err = shape.check(t, line, cells)
			}
			if err != nil {
				if !yield(Row{Line: line}, t.Mistake(line, "%v", err)) {
					return
				}
				continue
			}
			for len(cells) < len(t.Header) {
				cells = append(cells, "")
			}
			if !yield(Row{line, cells[:len(t.Header)]}, nil) {
				return
			}
		}
	}
}

func (t *Table) skips(cells []string) bool {
	if !slices.ContainsFunc(cells[1:], isFilled) {
		return !isFilled(cells[0]) || cells[0][0] == '#'
	}
	return strings.HasPrefix(cells[0], "# ") || slices.Equal(cells, t.Header)
}

func isFilled(cell string) bool {
	return cell != "" && strings.TrimSpace(cell) != ""
}

// rowShape catches cells that have slid to the right, as an unquoted decimal comma makes them.
type rowShape struct{ line, width int }

func (first *rowShape) check(t *Table, line int, cells []string) (int, error) {
	const remedy = "quote any cell that holds the separator, and write decimals with a point"
	for i, cell := range cells {
		if i >= len(t.Header) && isFilled(cell) {
			return line, fmt.Errorf("the row has %d cells and the header %d; %s", len(cells), len(t.Header), remedy)
		}
	}
	width := max(len(cells), len(t.Header))
	if first.line == 0 {
		*first = rowShape{line, width}
	}
	if t.body.separator != ',' || width == first.width {
		return line, nil
	}
	if width < first.width {
		// The first row was the one that slid.
		line = first.line
		width, first.width = first.width, width
	}
	return line, fmt.Errorf("the row has %d cells where others have %d; %s", width, first.width, remedy)
}
