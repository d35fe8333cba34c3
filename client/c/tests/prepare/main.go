// Prepare writes what the C SDK's tests are built from: the generated headers of their worlds, and the fuzzers' seeds.
//
//	prepare DIR
//
// It runs in the repository's root.
package main

import (
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"log"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/ambit-net/ambit/internal/cmd/gen"
	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/world"
)

// The kinds of step in a seed, as fuzz/session.c reads them.
const (
	receive = iota
	receiveOlder
	datagram
	lose
	wait
	act
	cannedWelcome
)

// welcomes has each Welcome of the cases once.
var welcomes []string

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

func write(data []byte, path ...string) {
	name := filepath.Join(append([]string{os.Args[1]}, path...)...)
	must(0, os.MkdirAll(filepath.Dir(name), 0o755))
	must(0, os.WriteFile(name, data, 0o644))
}

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: prepare DIR")
	}
	worlds := map[string]*world.World{}
	for _, dir := range []string{"client/c/tests/world", "client/conformance/world", "internal/cmd/gen/awkward"} {
		w := must(world.Load(os.DirFS(dir)))
		worlds[w.Name] = w
		write(must(gen.C(w)), w.Name, gen.CFile)
	}
	writeValues(worlds["attic"])
	writeSeeds("client/conformance/cases", "session")
	writeSeeds("client/conformance/datagram", "link")
	var all []byte
	for _, welcome := range welcomes {
		all = appendStep(all, receive, must(hex.DecodeString(welcome)))
	}
	write(all, "welcomes")
}

// writeValues writes a Welcome, and for each sample the value's bytes and the JSON that the Go SDK prints for them.
func writeValues(w *world.World) {
	welcome := &clientpb.Welcome{User: "ann", Role: clientpb.Role_ROLE_PLAYER, Schema: w.Schema.Proto(), TickRate: 20}
	write(append([]byte{0}, must((&clientpb.ServerMessage{Welcome: welcome}).MarshalVT())...), "attic", "welcome")
	var samples map[string]json.RawMessage
	must(0, json.Unmarshal(must(os.ReadFile("client/c/tests/oddments.json")), &samples))
	field := must(must(w.Schema.Type("Trunk")).Field("oddments"))
	for name, sample := range samples {
		value := must(field.FromJSON(string(sample)))
		write([]byte(value.Data), "seeds", "values", name)
		write(field.AppendJSON(nil, value), "attic", name+".json")
	}
}

type step struct {
	Receive, Socket, Datagram *string
	Lose                      *int
	Conn, Wait, Within, At    int
	Dials                     []string
	Command                   struct{ Op string }
}

func writeSeeds(dir, fuzzer string) {
	for _, path := range must(filepath.Glob(dir + "/*.json")) {
		var script struct{ Steps []step }
		must(0, json.Unmarshal(must(os.ReadFile(path)), &script))
		write(seedOf(script.Steps), "seeds", fuzzer, strings.TrimSuffix(filepath.Base(path), ".json"))
	}
}

func appendStep(seed []byte, kind byte, data []byte) []byte {
	data = data[:min(len(data), math.MaxUint16)]
	return append(binary.LittleEndian.AppendUint16(append(seed, kind), uint16(len(data))), data...)
}

func seedOf(steps []step) (seed []byte) {
	add := func(kind byte, data ...byte) { seed = appendStep(seed, kind, data) }
	dials, at := 0, 0
	for _, s := range steps {
		switch {
		case s.Receive != nil && slices.Contains(welcomes, *s.Receive):
			add(cannedWelcome, byte(slices.Index(welcomes, *s.Receive)))
		case s.Receive != nil && strings.HasPrefix(*s.Receive, "000a"):
			welcomes = append(welcomes, *s.Receive)
			add(receive, must(hex.DecodeString(*s.Receive))...)
		case s.Receive != nil && s.Conn < dials-1:
			add(receiveOlder, must(hex.DecodeString(*s.Receive))...)
		case s.Receive != nil:
			add(receive, must(hex.DecodeString(*s.Receive))...)
		case s.Socket != nil && strings.HasPrefix(*s.Socket, "000005"):
			add(receive, append([]byte{0, 0, 5}, must((&clientpb.Offer{Address: "[::1]:7700", Keys: make([]byte, 96)}).MarshalVT())...)...)
		case s.Socket != nil:
			add(receive, must(hex.DecodeString(*s.Socket))...)
		case s.Datagram != nil:
			// The fuzzer's datagrams are not encrypted, and their tags are zeros.
			add(datagram, append(must(hex.DecodeString(*s.Datagram)), make([]byte, 10)...)...)
		case s.Command.Op != "":
			add(act, map[string]byte{"set": 1, "pin": 2, "presence": 3, "token": 4, "get": 5}[s.Command.Op])
		}
		if s.Lose != nil {
			add(lose)
		}
		if ms := s.Wait + s.Within + max(0, s.At-at); ms > 0 {
			add(wait, byte(min(ms/20, 255)))
		}
		dials, at = dials+len(s.Dials), s.At
	}
	return seed
}
