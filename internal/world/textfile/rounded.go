package textfile

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

const (
	// sheetDigits is how many digits of a number a spreadsheet keeps. It turns the rest into zeros.
	sheetDigits = 15
	// sheetPlainDigits is the most digits that a spreadsheet saves with no exponent, unless it is told otherwise.
	sheetPlainDigits = 11
	// roundDigits is the most significant digits of a number that is taken to be round on purpose, such as 1.5E+06.
	roundDigits = 2
)

var numberParts = regexp.MustCompile(`^[-+]?0*(\d*)(?:[.,](\d*))?(?:[eE]([-+]?\d{1,3}))?$`)

// Whole rewrites a cell that stands for an integer, as Decimal does. It refuses one that may have lost digits on its
// way through a spreadsheet or a float, because an id or a sum of money would be wrong without anyone noticing.
func (t *Table) Whole(cell string) (string, error) {
	text, err := t.Decimal(cell)
	if err != nil {
		return "", err
	}
	if err := CheckAbbreviated(text); err != nil {
		return "", err
	}
	if !endsInSheetZeros(text) {
		return text, nil
	}
	t.survey()
	if t.style.longNumbers {
		return text, nil
	}
	return "", fmt.Errorf("%s may have been rounded by a spreadsheet, which keeps %d digits; "+
		"format the column as text and enter the number again, or add the exponent e0 if it is exact", text, sheetDigits)
}

// CheckAbbreviated refuses an integer such as 1.23457E+18, whose last digits are not written. Any other text passes.
func CheckAbbreviated(text string) error {
	if !strings.ContainsAny(text, ".,eE") {
		return nil
	}
	parts := numberParts.FindStringSubmatch(text)
	if parts == nil {
		return nil
	}
	whole, fraction := parts[1], parts[2]
	exponent := parts[3]
	shift, _ := strconv.Atoi(exponent)
	digits := len(whole) + shift
	significant := len(strings.Trim(whole+fraction, "0"))
	// Programs write a plus sign in an exponent, and people do not.
	byProgram := strings.HasPrefix(exponent, "+")
	isRound := significant <= roundDigits && digits <= sheetPlainDigits
	lacksDigits := shift > len(fraction) && (byProgram && !isRound || significant > roundDigits && digits > sheetPlainDigits)
	// From 2^53 on, a float cannot hold every integer.
	x, _ := strconv.ParseFloat(whole+"."+fraction+"e"+strconv.Itoa(shift), 64)
	wasFloat := fraction != "" && significant > roundDigits && x >= 1<<53
	if lacksDigits || wasFloat {
		return fmt.Errorf("%s may have been rounded by a spreadsheet; format the column as text, and enter the number again with all its digits", text)
	}
	return nil
}

// endsInSheetZeros reports whether a long integer has only zeros past the digits that a spreadsheet keeps, and is not
// so round that it was surely meant.
func endsInSheetZeros(text string) bool {
	digits := strings.TrimLeft(text, "+-0")
	significant := len(strings.TrimRight(digits, "0"))
	return len(digits) > sheetDigits && isDigits(digits) && sheetPlainDigits < significant && significant <= sheetDigits
}

// isLongNumber reports whether an integer has more digits than any spreadsheet would have kept.
func isLongNumber(text string) bool {
	digits := strings.Trim(text, "+-0")
	return len(digits) > sheetDigits && isDigits(digits)
}
