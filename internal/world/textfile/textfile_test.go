package textfile

import (
	"errors"
	"fmt"
	"io"
	"iter"
	"strings"
	"testing"
	"testing/iotest"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"
)

func encode(t *testing.T, e encoding.Encoding, text string) string {
	t.Helper()
	encoded, err := e.NewEncoder().String(text)
	if err != nil {
		t.Fatal(err)
	}
	return encoded
}

// describe prints each line of a stream with its number.
func describe(r io.Reader, limit int) string {
	var out strings.Builder
	for line, err := range Lines(r, limit) {
		fmt.Fprintf(&out, "%d %s", line.Number, line.Text)
		if err := errors.Join(line.Fault, err); err != nil {
			out.WriteString(err.Error())
		}
		out.WriteString("|")
	}
	return out.String()
}

func TestEveryEncodingAndLineEndGivesTheSameText(t *testing.T) {
	const clean = "café €5\n\nПривет \uFFFD😀"
	for name, e := range map[string]encoding.Encoding{
		"UTF-8":             unicode.UTF8,
		"UTF-8 with a mark": unicode.UTF8BOM,
		"UTF-16LE":          unicode.UTF16(unicode.LittleEndian, unicode.UseBOM),
		"UTF-16BE":          unicode.UTF16(unicode.BigEndian, unicode.UseBOM),
	} {
		for _, end := range []string{"\n", "\r\n", "\r"} {
			saved := encode(t, e, strings.ReplaceAll(clean, "\n", end))
			if got, err := Read("f", strings.NewReader(saved), 1<<20); got != clean {
				t.Errorf("%s, %q: Read gave %q (%v)", name, end, got, err)
			}
			for _, r := range []io.Reader{strings.NewReader(saved), iotest.OneByteReader(strings.NewReader(saved)), iotest.DataErrReader(strings.NewReader(saved))} {
				if got := describe(r, 100); got != "1 café €5|3 Привет \uFFFD😀|" {
					t.Errorf("%s, %q: Lines gave %q", name, end, got)
				}
			}
		}
	}
}

func TestALongLineIsNotCutInsideACharacter(t *testing.T) {
	line := "a" + strings.Repeat("😀é", 100_000)
	if describe(strings.NewReader(line), len(line)) != "1 "+line+"|" {
		t.Error("the line changed")
	}
}

func TestABadLineOfAStreamCostsOnlyItself(t *testing.T) {
	got := describe(strings.NewReader("Zoë\nZoë\xff\n123456\n12345\n"), 5)
	if want := "1 Zoë|2 " + ErrNotUTF8.Error() + "|3 " + ErrLineTooLong.Error() + "|4 12345|"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestAFailureToReadIsNotTakenForTheEndOfALine(t *testing.T) {
	broken := io.MultiReader(strings.NewReader("whole\nhal"), iotest.ErrReader(errors.New("disk failed")))
	if got := describe(broken, 100); got != "1 whole|2 disk failed|" {
		t.Errorf("got %q", got)
	}
}

// waiting stands for a person who has typed nothing more.
type waiting struct{ *testing.T }

func (w waiting) Read([]byte) (int, error) {
	w.Error("Lines waited for more input")
	return 0, io.EOF
}

func TestTypedInputIsPassedOnAtOnce(t *testing.T) {
	for _, typed := range []string{"{}\n", "{}\r", "\xff\xfe{\x00}\x00\n\x00"} {
		next, stop := iter.Pull2(Lines(io.MultiReader(strings.NewReader(typed), waiting{t}), 100))
		if line, err, _ := next(); string(line.Text) != "{}" {
			t.Errorf("%q gave %q (%v)", typed, line.Text, err)
		}
		stop()
	}
}

func TestAnEncodingIsNeverGuessed(t *testing.T) {
	const advice = ": this line is not UTF-8 text; save the file with the encoding UTF-8"
	for saved, want := range map[string]string{
		encode(t, charmap.Windows1251, "name\r\nПривет"):                            "f:2" + advice,
		encode(t, charmap.Windows1252, "name\n\ncafé"):                              "f:3" + advice,
		encode(t, unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM), "name\n"): "f:1" + advice,
		"\uFEFFcafé\ncaf\xe9\n":                                                     "f:2" + advice,
		"PK\x03\x04\x00\x00":                                                        "f:1" + advice,
		strings.Repeat("a", (1<<20)+1):                                              "f:1: the file is larger than 1 MiB",
	} {
		if _, err := Read("f", strings.NewReader(saved), 1<<20); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

// readTable prints the columns name, x and y of each row.
func readTable(text string) (string, error) {
	table, err := NewTable("f", text, "name", "x", "y")
	if err != nil {
		return "", err
	}
	table.HoldNumbers(table.Column("x"), table.Column("y"))
	var out strings.Builder
	for row, err := range table.Rows() {
		if err != nil {
			return "", err
		}
		out.WriteString(row.Cells[table.Column("name")])
		for _, column := range []string{"x", "y"} {
			x, err := table.Float(row.Cells[table.Column(column)])
			if err != nil {
				return "", table.Mistake(row.Line, "%v", err)
			}
			fmt.Fprint(&out, " ", x)
		}
		out.WriteString("|")
	}
	return out.String(), nil
}

func TestEveryFormOfATableGivesTheSameRows(t *testing.T) {
	for name, text := range map[string]string{
		"clean":               "name,x,y\na b,1.125,-2000.5\nc,3,4\n",
		"semicolons":          "name;x;y\na b;1,125;-2000,5\nc;3;4",
		"semicolons, points":  "name;x;y\na b;1.125;-2000.5\nc;3;4",
		"tabs":                "note\tname\tx\ty\n\ta b\t1,125\t-2000,5\n\tc\t3\t4\n",
		"quoted":              `"name","x","y"` + "\n" + `"a b","1,125","-2.000,5"` + "\n" + `"c","3","4"`,
		"spaces":              " name , x , y \n \"a b\" , 1.125\u00a0, \u22122 000.5 \n c,3,4",
		"order, case, units":  "Y (m),NAME,X\n-2.0005E3,a b,1.125\n4.0,c,+3\n",
		"title and empties":   "sep=,\n\"Props, v2\",,,\n\nname,x,y,,\n,,,,\na b,1.125,-2000.5,,\n\n# later\nname,x,y,,\nc,3,4,,\n",
		"trailing separators": "name,x,y\na b,1.125,-2000.5,\nc,3,4,\n",
	} {
		if got, err := readTable(text); got != "a b 1.125 -2000.5|c 3 4|" {
			t.Errorf("%s: got %q (%v)", name, got, err)
		}
	}
	if got, err := readTable("name,x,y\n\" a,\"\"b\"\"\n\",1,2"); got != " a,\"b\"\n 1 2|" {
		t.Errorf("a quoted cell: got %q (%v)", got, err)
	}
}

func TestAnAmbiguousOrWrongTableIsRefusedAtItsLine(t *testing.T) {
	for text, want := range map[string]string{
		"name;x;y\na;1,234;2":                   "f:2: 1,234 is ambiguous",
		"name;x;y\na;1.234;2":                   "f:2: 1.234 is ambiguous",
		"name;x;y\na;0,5;2\nb;1.234;2":          "f:3: 1.234 is ambiguous",
		"name,x,y\na,0.5,2\nb,\"1,234\",2":      "f:3: 1,234 is ambiguous",
		"name,x,y\na,1,5,2":                     "f:2: the row has 4 cells and the header 3",
		"name,x,y,note\na,1,5,2,\nb,1,2,":       "f:2: the row has 5 cells where others have 4",
		"name,x,y\n\"a\nb\",1,2\nc,one,2":       `f:4: "one" is not a number`,
		"name,x,y\na,NaN,2":                     `f:2: "NaN" is not a number`,
		"name,x,y\n\"a,1,2\n":                   "f:2: a quote opens a cell and never closes",
		"name,x,y\n\"a\"b,1,2\n":                "f:2: text follows",
		"title\nnamme,x,y\n":                    `f:2: the header has "namme" but no column name`,
		"name,x,y,X\n":                          `f:1: two columns are named "X"`,
		"a,1,2\nname,x,y\nb,1,2":                "f:1: this row is above the header",
		"a,1,2":                                 "f:1: the file has no header",
		"name,x,y\n" + strings.Repeat(",", 9e3): "f:2: the row has more than 4096 cells",
	} {
		if _, err := readTable(text); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("%.50q: got %v, want %s", text, err, want)
		}
	}
}
