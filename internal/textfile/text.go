// Package textfile reads text and tables as editors and spreadsheets save them. It never guesses in
// silence, and knows nothing of what the files mean.
package textfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"
)

// Mistake is something wrong in a file.
type Mistake struct { //nolint:errname // The word that users read.
	File string
	// Line counts from 1. A mistake in the file as a whole is on line 1.
	Line int
	// Text gives the cause and then the remedy.
	Text string
}

func (m Mistake) Error() string {
	return fmt.Sprintf("%s:%d: %s", m.File, m.Line, m.Text)
}

const byteOrderMark = "\uFEFF"

var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// Read returns all of a file as UTF-8 with \n between lines. The file may be UTF-8, UTF-16 or
// Windows-1252, and at most limit bytes long. The error is a Mistake.
func Read(name string, r io.Reader, limit int) (string, error) {
	data, err := readAll(r, limit)
	if err != nil {
		return "", Mistake{name, 1, err.Error()}
	}
	if wide := wideEncoding(data); wide != nil {
		if len(data)%2 != 0 {
			return "", Mistake{name, 1, "the file starts as UTF-16 but is not; save it again as UTF-8"}
		}
		// The decoder replaces what it cannot read, and never fails.
		data, _ = wide.NewDecoder().Bytes(data)
	}
	// A DOS end-of-file mark is no part of the text.
	text := strings.TrimSuffix(string(data), "\x1a")
	if strings.Contains(text, "\r") {
		text = lineEnds.Replace(text)
	}
	if at := strings.IndexByte(text, 0); at >= 0 {
		return "", Mistake{name, lineAt(text, at), "the file is not text; save it as plain text or CSV, in UTF-8"}
	}
	if !utf8.ValidString(text) {
		if bad, mixed := mixesEncodings(text); mixed {
			return "", Mistake{name, lineAt(text, bad), "this line is not UTF-8, though other text in the file is; save it again as UTF-8"}
		}
		text, _ = charmap.Windows1252.NewDecoder().String(text)
	}
	// Files that were joined have a mark at the start of each part.
	return strings.ReplaceAll(strings.TrimLeft(text, byteOrderMark), "\n"+byteOrderMark, "\n"), nil
}

func readAll(r io.Reader, limit int) ([]byte, error) {
	tooLarge := fmt.Errorf("the file is larger than %d MiB; split it or leave some out", limit>>20)
	var data bytes.Buffer
	if file, ok := r.(interface{ Stat() (fs.FileInfo, error) }); ok {
		if info, err := file.Stat(); err == nil {
			if info.Size() > int64(limit) {
				return nil, tooLarge
			}
			data.Grow(max(int(info.Size()), 0) + bytes.MinRead)
		}
	}
	if _, err := data.ReadFrom(io.LimitReader(r, int64(limit)+1)); err != nil {
		if path := (*fs.PathError)(nil); errors.As(err, &path) {
			err = path.Err
		}
		return nil, fmt.Errorf("the file cannot be read (%w); check its path and permissions", err)
	}
	if data.Len() > limit {
		return nil, tooLarge
	}
	return data.Bytes(), nil
}

// wideEncoding tells UTF-16 by its mark, or by the zero that goes with a first letter in ASCII.
func wideEncoding(start []byte) encoding.Encoding {
	switch {
	case len(start) < 2:
		return nil
	case start[0] == 0xff && start[1] == 0xfe, start[0] != 0 && start[1] == 0:
		return unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM)
	case start[0] == 0xfe && start[1] == 0xff, start[0] == 0 && start[1] != 0:
		return unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM)
	default:
		return nil
	}
}

// mixesEncodings finds the first byte that is not UTF-8, and reports whether there is too much UTF-8
// beside it for chance: Windows-1252 would garble that.
func mixesEncodings(text string) (first int, mixed bool) {
	var good, bad int
	for at, r := range text {
		switch {
		case r == utf8.RuneError && !strings.HasPrefix(text[at:], "\uFFFD"):
			if bad++; bad == 1 {
				first = at
			}
		case r >= utf8.RuneSelf:
			good++
		}
	}
	return first, good*20 >= bad || strings.HasPrefix(text, byteOrderMark)
}

func lineAt(text string, offset int) int {
	return 1 + strings.Count(text[:offset], "\n")
}
