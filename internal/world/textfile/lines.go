package textfile

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"iter"
)

// ErrLineTooLong is the fault of a line that passes the limit given to Lines.
var ErrLineTooLong = errors.New("the line is too long")

// Line is a line of a stream.
type Line struct {
	// Number counts from 1.
	Number int
	// Text has no spaces at its ends. It is empty if the line has a Fault.
	Text []byte
	// Fault is ErrNotUTF8, ErrLineTooLong or nil. It costs only this line.
	Fault error
}

// Lines yields each line that is not blank as soon as it is complete, from the encodings that Read takes. It keeps
// at most limit bytes of a line in memory. An error in reading ends it, and comes with the number of its line.
func Lines(r io.Reader, limit int) iter.Seq2[Line, error] {
	return func(yield func(Line, error) bool) {
		in := bufio.NewReaderSize(decode(r), 64<<10)
		for number := 1; ; number++ {
			line, err := readLine(in, limit)
			line.Number = number
			ended := errors.Is(err, io.EOF)
			if err != nil && !ended {
				yield(Line{Number: number}, err)
				return
			}
			blank := len(line.Text) == 0 && line.Fault == nil
			if !blank && !yield(line, nil) {
				return
			}
			if ended {
				return
			}
		}
	}
}

func readLine(in *bufio.Reader, limit int) (Line, error) {
	var parts [][]byte
	length, err := 0, bufio.ErrBufferFull
	for errors.Is(err, bufio.ErrBufferFull) {
		var part []byte
		part, err = in.ReadSlice('\n')
		part = bytes.TrimSuffix(part, []byte("\n"))
		length += len(part)
		if length <= limit {
			parts = append(parts, bytes.Clone(part))
		}
	}
	if length > limit {
		return Line{Fault: ErrLineTooLong}, err
	}
	text := bytes.Join(parts, nil)
	if !isText(text) {
		return Line{Fault: ErrNotUTF8}, err
	}
	text = bytes.TrimPrefix(text, []byte(byteOrderMark))
	text = bytes.TrimSuffix(text, []byte(dosEndOfFile))
	return Line{Text: bytes.TrimSpace(text)}, err
}
