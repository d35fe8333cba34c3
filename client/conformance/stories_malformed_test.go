package conformance

import (
	"os"

	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/proto/wire"
	"github.com/ambit-net/ambit/internal/world/schema"
)

var pond = os.DirFS("world")

// refusesAfterAdd tells of a message that is malformed for a client that holds a barrel in slot 1. The message starts with a
// valid change, which must not be applied.
func refusesAfterAdd(about string, parts func(*narrator) []any) story {
	return story{about + " It ends the connection, and none of its frame is applied.", func(n *narrator) {
		n.frame("add 1; change 1 mark rum", n.fresh(1, "Barrel").with("mark", `"rum"`))
		n.refuses(n.encode(append([]any{n.known(1, "Barrel").with("stock", "5")}, parts(n)...)...))
		n.holds(1, "stock", "0")
	}}
}

// rawState writes the start of a state for the barrel in slot 1, with no header and no position.
func rawState(level uint64, then func(*wire.Writer)) func(*narrator) []any {
	return func(*narrator) []any {
		return []any{func(w *wire.Writer) {
			w.Bits(uint64(wire.States), 2)
			w.Big(1)
			w.Flag(false)
			w.Small(level)
			w.Small(0)
			w.Bits(0, 2)
			then(w)
		}}
	}
}

func badPatch(patch string) func(*narrator) []any {
	return func(n *narrator) []any {
		patched := n.known(1, "Barrel").with("mark", `""`)
		patched.Fields[0].Value.Data, patched.Fields[0].Patch = patch, true
		return []any{patched}
	}
}

var malformedStories = map[string]story{
	"malformed_slot": refusesAfterAdd("A removal names a free slot.", func(*narrator) []any { return []any{wire.Removal{Slot: 2}} }),
	"malformed_taken_slot": refusesAfterAdd("A new entity takes a slot that is in use.", func(n *narrator) []any {
		return []any{n.fresh(2, "Barrel").slot(1)}
	}),
	"malformed_huge_slot": refusesAfterAdd("A new entity takes a slot beyond 2^26.", func(n *narrator) []any {
		return []any{n.fresh(2, "Barrel").slot(1 << 31)}
	}),
	"malformed_twin": refusesAfterAdd("A new entity has an id that has a slot already.", func(n *narrator) []any {
		return []any{n.fresh(1, "Barrel").slot(2)}
	}),
	"malformed_type": refusesAfterAdd("A new entity has a type that does not exist.", func(n *narrator) []any {
		stranger := n.fresh(2, "Barrel")
		stranger.Type = &schema.Type{Index: len(n.types.Types)}
		return []any{stranger}
	}),
	"malformed_track": refusesAfterAdd("An update names a slot that has no track.", func(*narrator) []any {
		return []any{func(w *wire.Writer) {
			w.BeginUpdates(1)
			w.Small(1)
			w.Flag(true)
		}}
	}),
	"malformed_level": refusesAfterAdd("A state has a level over 2.", rawState(3, func(w *wire.Writer) { w.Small(0) })),
	"malformed_field": refusesAfterAdd("A state names a field that does not exist.", rawState(0, func(w *wire.Writer) {
		w.Small(1)
		w.Small(9)
	})),
	"malformed_code": refusesAfterAdd("A number starts with more than 52 zeros.", rawState(0, func(w *wire.Writer) {
		w.Bits(0, 53)
		w.Bits(1, 55)
	})),
	"malformed_length": refusesAfterAdd("A string claims a terabyte.", rawState(0, func(w *wire.Writer) {
		w.Small(1)
		w.Small(1)
		w.Flag(false)
		w.Big(1 << 40)
	})),
	"malformed_patch_offset": refusesAfterAdd("A patch copies from past the old value's end.", badPatch("\x05\x02")),
	"malformed_patch_cut":    refusesAfterAdd("A patch runs past its own end.", badPatch("\x08ab")),

	"malformed_tail": {"A whole frame is not applied if the protobuf after it is cut.", func(n *narrator) {
		whole := n.encode(n.fresh(1, "Barrel"), joined("bob"))
		n.refuses(whole[:len(whole)-1])
	}},

	"malformed_control": {"A control message whose record claims 4 GiB ends the connection.", func(n *narrator) {
		n.refuses([]byte("\x00\x12\xff\xff\xff\xff\x0f"))
	}},

	"malformed_empty": {"A message of no bytes ends the connection.", func(n *narrator) { n.refuses(nil) }},

	"malformed_welcome": {"A frame before the Welcome, or a Welcome whose descriptors are cut, ends the connection.", func(n *narrator) {
		n.reconnect("disconnected lost")
		n.redials(step{action: n.receiving(n.encode())}, "", "close 1; ")
		welcome := n.newWelcome()
		welcome.Schema = &clientpb.Schema{Types: welcome.Schema.Types, Descriptors: welcome.Schema.Descriptors[:100]}
		n.redials(step{action: n.receiving(controlMessage(welcome))}, "", "close 2; ")
		n.welcome("resumed")
	}},

	"malformed_cut": {"A frame that is cut at any byte changes nothing, and ends the connection.", func(n *narrator) {
		n.use(pond)
		n.reconnect("disconnected lost")
		for length := 1; ; length++ {
			n.welcome("resumed")
			whole := n.encode(n.fresh(1, "Puck").at(1, 2, 3).with("scuffs", "9"))
			if length == len(whole) {
				n.do(n.receiving(whole), "add 1; change 1 scuffs 9")
				return
			}
			n.refuses(whole[:length])
		}
	}},
}
