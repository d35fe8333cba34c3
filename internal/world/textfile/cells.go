package textfile

import (
	"errors"
	"fmt"
	"strings"
	"unicode"
)

const maxColumns = 4096

// scanner splits text into records. encoding/csv refuses a space after a closing quote, takes tabs
// for padding even where they separate, and does not say which cells were quoted.
type scanner struct {
	rest      string
	separator byte
	// line is that of the start of rest.
	line int
}

// record appends the cells of the next record. A cell loses the spaces around it, but not those
// inside its quotes. After an error the scanner is at the next line.
func (s *scanner) record(cells []string) ([]string, error) {
	for {
		cell, err := s.cell()
		if err == nil && len(cells) == maxColumns {
			err = fmt.Errorf("the row has more than %d cells; remove some columns", maxColumns)
		}
		if err != nil {
			_, s.rest, _ = strings.Cut(s.rest, "\n")
			s.line++
			return cells, err
		}
		cells = append(cells, cell)
		if s.rest == "" {
			return cells, nil
		}
		end := s.rest[0]
		s.rest = s.rest[1:]
		if end == '\n' {
			s.line++
			return cells, nil
		}
	}
}

func (s *scanner) cell() (string, error) {
	s.skipPadding()
	if strings.HasPrefix(s.rest, `"`) {
		return s.quoted()
	}
	end := 0
	for end < len(s.rest) && !s.ends(s.rest[end]) {
		end++
	}
	cell := s.rest[:end]
	s.rest = s.rest[end:]
	return strings.TrimSpace(cell), nil
}

func (s *scanner) quoted() (string, error) {
	end := 1
	for {
		next := strings.IndexByte(s.rest[end:], '"')
		if next < 0 {
			return "", errors.New("a quote opens a cell and never closes; close it")
		}
		end += next + 1
		if !strings.HasPrefix(s.rest[end:], `"`) {
			break
		}
		end++
	}
	cell := s.rest[1 : end-1]
	s.rest, s.line = s.rest[end:], s.line+strings.Count(cell, "\n")
	s.skipPadding()
	if s.rest != "" && !s.ends(s.rest[0]) {
		return "", errors.New(`text follows a cell's closing quote; quote the whole cell, and write a quote inside it as ""`)
	}
	return strings.ReplaceAll(cell, `""`, `"`), nil
}

func (s *scanner) ends(b byte) bool {
	return b == s.separator || b == '\n'
}

func (s *scanner) skipPadding() {
	if s.rest == "" || '!' <= s.rest[0] && s.rest[0] <= '~' {
		return
	}
	s.rest = strings.TrimLeftFunc(s.rest, func(r rune) bool {
		return unicode.IsSpace(r) && r != '\n' && r != rune(s.separator)
	})
}
