package datagram

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"errors"
	"flag"
	"os"
	"path/filepath"
	"reflect"
	"testing"
	"time"

	"github.com/ambit-net/ambit/internal/proto/clientpb"
)

const vectorFolder = "../../../client/conformance/datagram"

var update = flag.Bool("update", false, "write the vectors again")

// vector is a script for a client's end. docs/datagram-link.md explains the members.
type vector struct {
	About string       `json:"about"`
	Steps []vectorStep `json:"steps"`
}

type vectorStep struct {
	At       int64  `json:"at"`
	Send     string `json:"send,omitempty"`
	Socket   string `json:"socket,omitempty"`
	Datagram string `json:"datagram,omitempty"`

	Error         string   `json:"error,omitempty"`
	Messages      []string `json:"messages,omitempty"`
	SentSocket    []string `json:"sent_socket,omitempty"`
	SentDatagrams []string `json:"sent_datagrams,omitempty"`
	OnDatagrams   bool     `json:"on_datagrams"`
}

// player plays steps through a client's end.
type player struct {
	link *Link
	sent recorder
}

func newPlayer() *player {
	p := new(player)
	p.link = NewClient(Config{&p.sent, 1 << 20, 1 << 20}, clientpb.Datagrams_DATAGRAMS_UNSPECIFIED)
	return p
}

// play takes a step's input, and returns the step with its outcome.
func (p *player) play(in vectorStep) vectorStep {
	s := vectorStep{At: in.At, Send: in.Send, Socket: in.Socket, Datagram: in.Datagram}
	now, plain := epoch.Add(time.Duration(s.At)*ms), false
	var err error
	switch {
	case s.Send != "":
		err = p.link.Send(unhex(s.Send))
	case s.Socket != "":
		plain, err = p.link.ReceiveSocket(now, unhex(s.Socket))
	case s.Datagram != "":
		err = p.link.ReceiveDatagram(now, home, unhex(s.Datagram))
	}
	for name, known := range map[string]error{"size": ErrSize, "forged": ErrForged, "repeated": ErrRepeated, "malformed": ErrMalformed} {
		if errors.Is(err, known) {
			s.Error = name
		}
	}
	if plain {
		s.Messages = []string{s.Socket}
	}
	for got, ok, _ := p.link.Next(); ok; got, ok, _ = p.link.Next() {
		s.Messages = append(s.Messages, hex.EncodeToString(got))
	}
	p.link.Flush(now)
	s.SentSocket, s.SentDatagrams, s.OnDatagrams = hexAll(p.sent.socket), hexAll(p.sent.datagrams), p.link.OnDatagrams()
	p.sent = recorder{}
	return s
}

func hexAll(all [][]byte) (texts []string) {
	for _, one := range all {
		texts = append(texts, hex.EncodeToString(one))
	}
	return texts
}

// story records a client's talk with a gateway, in which each way takes one round of 20 ms.
type story struct {
	*player
	steps       []vectorStep
	at          int64
	gateway     *Link
	toClient    recorder
	toGateway   []vectorStep
	gatewaySent int
	// lose is how many of the next datagrams are lost each way.
	loseUp, loseDown int
}

func newStory(offer *clientpb.Offer) *story {
	s := &story{player: newPlayer()}
	s.gateway, _ = NewGateway(epoch, Config{&s.toClient, 1 << 20, 1 << 20}, offer, [16]byte{1})
	s.frame(8)
	s.client(vectorStep{Send: "1001"})
	s.rounds(10)
	return s
}

func (s *story) client(in vectorStep) {
	in.At = s.at
	out := s.play(in)
	if in.Send+in.Socket+in.Datagram != "" || out.SentSocket != nil || out.SentDatagrams != nil {
		s.steps, s.toGateway = append(s.steps, out), append(s.toGateway, out)
	}
}

func (s *story) frame(size int) {
	_ = s.gateway.Send(message(s.gatewaySent, size))
	s.gatewaySent++
}

func (s *story) rounds(count int) {
	for range count {
		s.at += 20
		now, up, down := epoch.Add(time.Duration(s.at)*ms), s.toGateway, s.toClient
		s.toGateway, s.toClient = nil, recorder{}
		for _, text := range hexAll(down.socket) {
			s.client(vectorStep{Socket: text})
		}
		for _, text := range survivors(hexAll(down.datagrams), &s.loseDown) {
			s.client(vectorStep{Datagram: text})
		}
		s.client(vectorStep{})
		for _, step := range up {
			for _, text := range step.SentSocket {
				_, _ = s.gateway.ReceiveSocket(now, unhex(text))
			}
			for _, text := range survivors(step.SentDatagrams, &s.loseUp) {
				_ = s.gateway.ReceiveDatagram(now, home, unhex(text))
			}
		}
		for ok := true; ok; {
			_, ok, _ = s.gateway.Next()
		}
		s.gateway.Flush(now)
	}
}

func survivors(datagrams []string, lose *int) []string {
	lost := min(*lose, len(datagrams))
	*lose -= lost
	return datagrams[lost:]
}

// exchange has each end send a message, and lets time pass.
func (s *story) exchange(frameBytes, rounds int) {
	s.frame(frameBytes)
	s.client(vectorStep{Send: hex.EncodeToString(message(int(s.at), 6))})
	s.rounds(rounds)
}

func (s *story) forge(number uint32, packet string) {
	s.client(vectorStep{Datagram: hex.EncodeToString(sealed(s.gateway, number, unhex(packet)))})
}

func writeVectors(t *testing.T) {
	webTransport := &clientpb.Offer{Url: "https://:7701/ticket"}
	clean := func(s *story) {
		s.exchange(20, 3)
		s.frame(5)
		s.exchange(1300, 10)
	}
	for _, v := range []struct {
		name, about string
		offer       *clientpb.Offer
		tell        func(*story)
	}{
		{"udp", "The offer, a plain message, the challenge, segment 0, and then messages that share and span segments", udpOffer(), clean},
		{"webtransport", "The same over WebTransport, which has no encryption and no challenge", webTransport, clean},
		{"loss", "A gap is reported at once and repaired, and later segments are copied", webTransport, func(s *story) {
			s.loseUp, s.loseDown = 1, 1
			for range 5 {
				s.exchange(10, 2)
			}
			s.rounds(10)
			s.loseUp = 2
			s.exchange(10, 20)
		}},
		{"fall-back", "Datagrams are blocked, the ends fall back to the socket, and return", webTransport, func(s *story) {
			s.loseUp = 1000
			s.exchange(10, 2)
			s.loseDown = 1000
			s.exchange(10, 40)
			s.exchange(10, 5)
			s.loseUp, s.loseDown = 0, 0
			s.rounds(15)
			s.exchange(10, 8)
		}},
		{"dropped", "Bad datagrams are dropped and change nothing, and a bad packet on the socket ends the connection", udpOffer(), func(s *story) {
			good := sealed(s.gateway, 100, unhex("0000000000"+"0103020708"))
			flipped := bytes.Clone(good)
			flipped[6] ^= 1
			for _, datagram := range [][]byte{good[:14], good[:len(good)-1], flipped, sealed(s.gateway, 100, make([]byte, MaxBytes-13))} {
				s.client(vectorStep{Datagram: hex.EncodeToString(datagram)})
			}
			for _, packet := range []string{"0900000000", "0400000000", "030000000000000000", "0200", "00000000", "0002000000", "00007f0000", "0000000000810200", "00000000000105ff", "00808080808080808000000000"} {
				s.forge(100, packet)
			}
			s.forge(100, "0000000000"+"0103020708")
			for _, number := range []uint32{100, 0, 67, 68, 68} {
				s.forge(number, "0100000000")
			}
			s.client(vectorStep{Socket: "0102"})
		}},
	} {
		s := newStory(v.offer)
		v.tell(s)
		text, _ := json.MarshalIndent(vector{v.about, s.steps}, "", "  ")
		if err := os.WriteFile(filepath.Join(vectorFolder, v.name+".json"), append(text, '\n'), 0o644); err != nil {
			t.Fatal(err)
		}
	}
}

func TestTheVectorsPlay(t *testing.T) {
	if *update {
		writeVectors(t)
	}
	files, _ := filepath.Glob(filepath.Join(vectorFolder, "*.json"))
	if len(files) == 0 {
		t.Fatal("there are no vectors")
	}
	for _, file := range files {
		var v vector
		text, err := os.ReadFile(file)
		if err = errors.Join(err, json.Unmarshal(text, &v)); err != nil {
			t.Fatal(err)
		}
		p := newPlayer()
		for i, want := range v.Steps {
			if got := p.play(want); !reflect.DeepEqual(got, want) {
				t.Fatalf("%s, step %d:\n got %+v\nwant %+v", file, i, got, want)
			}
		}
	}
}
