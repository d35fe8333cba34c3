package textfile

import (
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"

	"github.com/ambit-net/ambit/internal/world/spelling"
)

// numberStyle is what a table's numbers show about the program that saved them.
type numberStyle struct {
	columns  []int
	surveyed bool
	// point and comma say which marks are plainly decimal somewhere.
	point, comma bool
	// longNumbers is set if an integer has more digits than a spreadsheet keeps.
	longNumbers bool
}

var (
	numeric = regexp.MustCompile(`^[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?$`)
	// grouped matches thousands that cannot be taken for decimals, and captures the decimal part.
	grouped = regexp.MustCompile(`^[-+]?[1-9]\d{0,2}(?:(?:,\d{3})+(\.\d*)|(?:\.\d{3})+(,\d*)|(?:,\d{3}){2,}|(?:\.\d{3}){2,}|` +
		`(?:[ _'’\x{a0}\x{202f}]\d{3})+([.,]\d*)?)$`)
)

// mayBeThousands reports whether a number is like 1,234 or 1.234, whose mark could be of either kind.
func mayBeThousands(text string) bool {
	text = strings.TrimLeft(text, "+-")
	mark := len(text) - 4
	if mark < 1 || mark > 3 || text[0] == '0' || text[mark] != '.' && text[mark] != ',' {
		return false
	}
	return isDigits(text[:mark]) && isDigits(text[mark+1:])
}

func isDigits(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool { return r < '0' || r > '9' })
}

// withPoint rewrites a number with a decimal point and no grouping. Other text stays as it is.
func withPoint(text string) string {
	digits := strings.TrimPrefix(text, "-")
	if mark := strings.IndexAny(digits, ".,"); isDigits(digits[mark+1:]) && isDigits(digits[:max(mark, 0)]) {
		return strings.Replace(text, ",", ".", 1)
	}
	if match := grouped.FindStringSubmatch(text); match != nil {
		decimals := match[1] + match[2] + match[3]
		whole := strings.Map(func(r rune) rune {
			if r == '-' || '0' <= r && r <= '9' {
				return r
			}
			return -1
		}, strings.TrimSuffix(text, decimals))
		return whole + strings.Replace(decimals, ",", ".", 1)
	}
	if numeric.MatchString(text) {
		return strings.Replace(text, ",", ".", 1)
	}
	return text
}

// tidy trims a cell, and replaces a typographic minus sign.
func tidy(cell string) string {
	cell = strings.TrimSpace(cell)
	if rest, minus := strings.CutPrefix(cell, "\u2212"); minus {
		return "-" + rest
	}
	return cell
}

func ambiguous(text string) error {
	mark := len(text) - 4
	return fmt.Errorf("%s is ambiguous; write %s%s, or %s.%s0 if it is a fraction", text, text[:mark], text[mark+1:], text[:mark], text[mark+1:])
}

// Number reads a number that stands alone, as in a settings file. It may have a decimal comma.
func Number(text string) (float64, error) {
	text = tidy(text)
	if mayBeThousands(text) && strings.Contains(text, ",") {
		return 0, ambiguous(text)
	}
	return parseFloat(withPoint(text))
}

// Count reads a number that stands alone and ought to be whole. There, 1.000 is as likely a thousand as one.
func Count(text string) (float64, error) {
	text = tidy(text)
	if mayBeThousands(text) {
		mark := len(text) - 4
		return 0, fmt.Errorf("%s is ambiguous; write %s%s or %s", text, text[:mark], text[mark+1:], text[:mark])
	}
	return Number(text)
}

func parseFloat(text string) (float64, error) {
	x, err := strconv.ParseFloat(text, 64)
	if err != nil || math.IsNaN(x) || math.IsInf(x, 0) || strings.ContainsAny(text, "xX_") {
		return 0, fmt.Errorf("%s is not a number; write one such as 12.5", spelling.Quote(text))
	}
	return x, nil
}

// HoldNumbers names the columns whose cells show how the table writes its decimals.
func (t *Table) HoldNumbers(columns ...int) {
	t.style.columns = append(t.style.columns, columns...)
}

// Decimal rewrites a cell with a decimal point and no grouping. The mark in 1,234 or 1.234 is taken
// as decimal only if the rest of the table agrees.
func (t *Table) Decimal(cell string) (string, error) {
	cell = tidy(cell)
	if mayBeThousands(cell) {
		t.survey()
		// Spreadsheets separate by semicolons just where they group thousands by points.
		decimal := t.style.point || !t.style.comma && t.body.separator != ';'
		if strings.Contains(cell, ",") {
			decimal = t.style.comma
		}
		if !decimal || t.style.point && t.style.comma {
			return "", ambiguous(cell)
		}
	}
	return withPoint(cell), nil
}

// Float reads a cell as a finite number.
func (t *Table) Float(cell string) (float64, error) {
	text, err := t.Decimal(cell)
	if err != nil {
		return 0, err
	}
	return parseFloat(text)
}

// survey reads the whole table, once, to learn its numberStyle. Most tables have no ambiguous cell, and never need it.
func (t *Table) survey() {
	if t.style.surveyed {
		return
	}
	t.style.surveyed = true
	for row, err := range t.Rows() {
		for _, column := range t.style.columns {
			if err == nil && column >= 0 {
				t.style.note(tidy(row.Cells[column]))
			}
		}
	}
}

func (m *numberStyle) note(cell string) {
	m.longNumbers = m.longNumbers || isLongNumber(cell)
	last := strings.LastIndexAny(cell, ".,")
	if last < 0 {
		return
	}
	seen := &m.point
	if cell[last] == ',' {
		seen = &m.comma
	}
	if !*seen && !mayBeThousands(cell) {
		plain := withPoint(cell)
		*seen = numeric.MatchString(plain) && strings.Contains(plain, ".")
	}
}
