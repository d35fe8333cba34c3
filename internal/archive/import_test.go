package archive

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf16"

	"github.com/ambit-net/ambit/client"
	"github.com/ambit-net/ambit/internal/journal"
	"github.com/ambit-net/ambit/internal/testworld"
	"github.com/ambit-net/ambit/internal/world"
	"github.com/ambit-net/ambit/relay"
)

const (
	header = `{"kind":"header","format":1}` + "\n"
	end    = `{"kind":"end"}` + "\n"
)

// barrel is an entity line, whose later members win over the earlier.
func barrel(members string) string {
	return `{"kind":"entity","type":"Barrel","map":"caves","at":[1,2,3]` + members + "}\n"
}

func TestEachMistakeIsToldWithItsLine(t *testing.T) {
	const one, two = `"0000000000000001"`, `"0000000000000002"`
	for _, c := range []struct{ text, want string }{
		{"", ":1: the file is empty"},
		{header + barrel(`,"owner":"Zoë","name":"`+"\xff"+`"`) + end, ":2: this line is not UTF-8"},
		{barrel(""), ":1: this is not the header"},
		{"name,type\n", ":1: this is not the header"},
		{`{"kind":"header","format":2,"world":{}}`, ":1: the export is in format 2"},
		{header + barrel(""), ":2: the file is cut short"},
		{header + barrel("")[:30], ":2: the line is not one JSON object"},
		{header + end + barrel(""), ":3: this line comes after the end"},
		{header + header + end, ":2: this is a second header"},
		{header + `{"kind":"entiti"}` + "\n" + end, ":2: unknown kind"},
		{header + "\n" + barrel(`,"ownr":"ada"`) + end, `:3: unknown member "ownr"`},
		{header + strings.TrimSpace(barrel("")) + barrel("") + end, ":2: something follows"},
		{header + barrel(`,"type":"Barel"`) + end, "Barrel"},
		{header + barrel(`,"type":"Ripple"`) + end, ":2: the type Ripple is transient"},
		{header + barrel(`,"map":"wreck"`) + end, ":2: map wreck is instanced"},
		{header + barrel(`,"at":[1,2]`) + end, ":2: at has 2 numbers"},
		{header + barrel(`,"at":[1,null,2]`) + end, ":2: at has a null"},
		{header + barrel(`,"at":"here"`) + end, ":2: at cannot be this string"},
		{header + barrel(`,"at":[1e9,0,0]`) + end, ":2: "},
		{header + barrel(`,"id":"xyz"`) + end, ":2: id: "},
		{header + barrel(`,"fields":{"stok":1}`) + end, "stock"},
		{header + barrel(`,"fields":{"stock":1.5}`) + end, ":2: "},
		{header + barrel(`,"fields":{"mark":"`+strings.Repeat("x", 300<<10)+`"}`) + end, "field_bytes"},
		{header + barrel(`,"name":"`+strings.Repeat("x", 200)+`"`) + end, "name_bytes"},
		{header + barrel(`,"parked":true`) + end, ":2: an entity that is spawned or parked has an owner"},
		{header + barrel(`,"timers":[{"name":"fuse","due":"soon"}]`) + end, "is not a time"},
		{header + barrel(`,"timers":[{"name":"fuse"}]`) + end, ":2: a timer lacks"},
		{header + barrel(`,"id":`+one) + barrel(`,"id":`+one) + end, ":3: the id 0000000000000001 is also on line 2"},
		{header + barrel(`,"name":"a"`) + barrel(`,"name":"a"`) + end, `:3: the name "a" is also on line 2`},
		{header + barrel(`,"offset":[0,0,0],"parent":`+two) + end, ":2: it is attached to 0000000000000002, which is not in the file"},
		{header + barrel(`,"offset":[0,0,0],"id":`+one+`,"parent":`+one) + end, ":2: it is attached to itself"},
		{header + barrel(`,"map":"coast","id":`+one) + barrel(`,"offset":[0,0,0],"parent":`+one) + end, ":3: it is attached to the entity on line 2"},
		{header + `{"kind":"placed","map":"cost","hashes":[]}` + "\n" + end, ":2: unknown map"},
		{header + `{"kind":"promise","map":"coast","key":"k","command":{}}` + "\n" + end, ":2: the promise's command lacks"},
		{header + `{"kind":"key","map":"coast"}` + "\n" + end, ":2: the key lacks"},
		{header + `{"kind":"session","user":"ada","phase":"away"}` + "\n" + end, ":2: unknown phase"},
		{header + strings.Repeat("{\n", 1000) + end, "only the first 50"},
	} {
		if _, err := read(testworld.Load(), c.text); err == nil || !strings.HasPrefix(err.Error(), "backup.jsonl:") || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%.200q gave %v, and not %q", c.text, err, c.want)
		}
	}
}

func TestAnExportThatWindowsHasSavedReadsTheSame(t *testing.T) {
	var wide []byte
	for _, unit := range utf16.Encode([]rune("\ufeff" + strings.ReplaceAll(header+barrel(`,"name":"Fäßchen"`)+end, "\n", "\r\n"))) {
		wide = append(wide, byte(unit), byte(unit>>8))
	}
	checked, err := read(testworld.Load(), string(wide))
	if err != nil || checked.Entities() != 1 || checked.entities[0].name != "Fäßchen" {
		t.Errorf("%+v, %v", checked, err)
	}
}

func TestAnEntityWithAPlacedNameIsNotPlacedAgain(t *testing.T) {
	w := testworld.Load()
	o := serve(t, w, importFolder(t, w, header+barrel(`,"map":"coast","name":"rum"`)+end))
	if listed := o.do(client.List{Map: "coast", Type: "Barrel"}).Entities; len(listed) != 2 || o.named("coast", "rum").At() != (client.Point{1, 2, 3}) {
		t.Errorf("the coast has %v; it should have the file's rum and the world's tar", listed)
	}
}

func TestAnInterruptedImportIsNotServedAndCanBeRunAgain(t *testing.T) {
	w, dir := testworld.Load(), t.TempDir()
	stale, err := read(w, header+barrel(`,"map":"market","name":"stale"`)+end)
	must(t, err)
	fresh, err := read(w, header+barrel(`,"name":"fresh"`)+end)
	must(t, err)
	inFolder(t, dir, func(conn *relay.Conn) {
		config := journal.Config{World: w.Name, Joins: w.Joins}
		err := journal.Fill(t.Context(), conn, config, isGroup, func(store *journal.Store) error {
			return errors.Join(stale.Store(t.Context(), time.Now(), store), context.Canceled)
		})
		if !errors.Is(err, context.Canceled) {
			t.Fatal(err)
		}
		if _, err := journal.Open(t.Context(), conn, config); !errors.Is(err, journal.ErrRefused) || !strings.Contains(err.Error(), "ambit import") {
			t.Errorf("a node that opens the store gets %v", err)
		}
		must(t, fresh.ImportInto(t.Context(), conn))
		if err := stale.ImportInto(t.Context(), conn); err == nil || !strings.Contains(err.Error(), "not empty") {
			t.Errorf("an import over another gave %v", err)
		}
	})
	if o := serve(t, w, dir); o.lacks("caves", "fresh") || !o.lacks("market", "stale") {
		t.Error("the store does not hold just the import that finished")
	}
}

func TestAStoreThatNodesOnlyStartedOnCountsAsEmpty(t *testing.T) {
	w, dir := testworld.Load(), t.TempDir()
	w.Maps = slices.DeleteFunc(w.Maps, func(m *world.Map) bool { return m.AlwaysOn })
	serve(t, w, dir).stop()
	checked, err := read(w, header+barrel(`,"name":"fresh"`)+end)
	must(t, err)
	inFolder(t, dir, func(conn *relay.Conn) { must(t, checked.ImportInto(t.Context(), conn)) })
	if serve(t, w, dir).lacks("caves", "fresh") {
		t.Error("the import is not there")
	}
}
