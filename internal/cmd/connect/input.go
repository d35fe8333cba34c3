package connect

import (
	"context"
	"fmt"
	"io"

	"github.com/ambit-net/ambit/internal/world/textfile"
)

const maxLineBytes = 32 << 20

// line is a line of input in UTF-8, or the error that ended the input.
type line struct {
	number int
	text   []byte
	// fault says why this one line has no text.
	fault error
	err   error
}

// readLines sends the lines that are not blank, each as soon as it is complete, and closes the channel.
func readLines(ctx context.Context, in io.Reader, lines chan<- line) {
	defer close(lines)
	for next, err := range textfile.Lines(in, maxLineBytes) {
		if err != nil {
			err = fmt.Errorf("cannot read line %d of the input: %w", next.Number, err)
		}
		select {
		case lines <- line{number: next.Number, text: next.Text, fault: next.Fault, err: err}:
		case <-ctx.Done():
			return
		}
	}
}
