package textfile

import (
	"bufio"
	"bytes"
	"io"
	"unicode/utf8"

	"golang.org/x/text/encoding/charmap"
)

// Decode turns a stream of lines into UTF-8 with \n between lines, from the encodings that Read takes.
// It passes on whatever has arrived, and waits for more only in the middle of a character.
func Decode(r io.Reader) io.Reader {
	return &decoder{in: bufio.NewReaderSize(r, 64<<10), lineStart: true}
}

type decoder struct {
	in                 *bufio.Reader
	sniffed            bool
	lineStart, afterCR bool
	out                bytes.Buffer
	// err is kept because a terminal goes on after it has said that input has ended.
	err error
}

func (d *decoder) Read(p []byte) (int, error) {
	if !d.sniffed {
		d.sniffed = true
		d.sniff()
	}
	for d.out.Len() == 0 && len(p) > 0 {
		piece := d.next()
		if len(piece) == 0 {
			return 0, d.err
		}
		d.convert(piece)
	}
	return d.out.Read(p)
}

// peek waits for n bytes, and returns all that have arrived.
func (d *decoder) peek(n int) []byte {
	if d.err == nil {
		_, d.err = d.in.Peek(n)
	}
	arrived, _ := d.in.Peek(d.in.Buffered())
	return arrived
}

func (d *decoder) sniff() {
	start := d.peek(1)
	if len(start) == 1 && start[0] != '\n' && start[0] != '\r' {
		start = d.peek(2)
	}
	if wide := wideEncoding(start); wide != nil {
		d.in = bufio.NewReaderSize(wide.NewDecoder().Reader(d.in), d.in.Size())
	}
}

// next takes what has arrived of a line, in whole characters.
func (d *decoder) next() []byte {
	piece := d.peek(1)
	for len(piece) > 0 && !utf8.FullRune(piece) && d.err == nil {
		piece = d.peek(len(piece) + 1)
	}
	if end := bytes.IndexAny(piece, "\r\n"); end >= 0 {
		piece = piece[:end+1]
	}
	for tail := max(len(piece)-utf8.UTFMax+1, 1); tail < len(piece) && d.err == nil; tail++ {
		if !utf8.FullRune(piece[tail:]) {
			piece = piece[:tail]
		}
	}
	_, _ = d.in.Discard(len(piece))
	return piece
}

func (d *decoder) convert(piece []byte) {
	last, afterCR := piece[len(piece)-1], d.afterCR
	if d.lineStart {
		piece = bytes.TrimPrefix(piece, []byte(byteOrderMark))
	}
	d.afterCR, d.lineStart = last == '\r', last == '\r' || last == '\n'
	switch {
	case afterCR && len(piece) == 1 && last == '\n':
		return
	case utf8.Valid(piece):
		d.out.Write(piece)
	default:
		for _, b := range piece {
			d.out.WriteRune(charmap.Windows1252.DecodeByte(b))
		}
	}
	if d.afterCR {
		d.out.Bytes()[d.out.Len()-1] = '\n'
	}
}
