package connect

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/ambit-net/ambit/internal/textfile"
)

const maxLineBytes = 32 << 20

// line is a line of input in UTF-8, or the error that ended the input.
type line struct {
	number  int
	text    []byte
	tooLong bool
	err     error
}

// readLines sends the lines that are not blank, each as soon as it is complete, and closes the channel.
func readLines(ctx context.Context, in io.Reader, lines chan<- line) {
	defer close(lines)
	reader := bufio.NewReader(textfile.Decode(in))
	for number, ended := 1, false; !ended; number++ {
		l, err := readLine(reader)
		l.number, ended = number, err != nil
		if ended && !errors.Is(err, io.EOF) {
			l.err = fmt.Errorf("cannot read line %d of the input: %w", number, err)
		}
		if len(l.text) == 0 && !l.tooLong && l.err == nil {
			continue
		}
		select {
		case lines <- l:
		case <-ctx.Done():
			return
		}
	}
}

func readLine(reader *bufio.Reader) (line, error) {
	var l line
	for {
		part, err := reader.ReadSlice('\n')
		if l.tooLong = l.tooLong || len(l.text)+len(part) > maxLineBytes; l.tooLong {
			l.text = nil
		} else {
			l.text = append(l.text, part...)
		}
		if errors.Is(err, bufio.ErrBufferFull) {
			continue
		}
		l.text = bytes.TrimSpace(l.text)
		return l, err
	}
}
