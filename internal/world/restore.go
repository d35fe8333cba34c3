package world

import (
	"maps"
	"slices"
	"strconv"
	"strings"
)

// An export names fields as its store's world did, and may hold values that only another version of that world can read.
// So the export carries the store's history, and an import hands that on to the new store.

// ExportedHistory returns the part of a stored fingerprint that goes into an export. That leaves out the geometry of the
// world's own maps, which an import lays out anew.
func ExportedHistory(stored []byte) ([]byte, error) {
	f, err := decodeFingerprint(stored)
	if err != nil {
		return nil, err
	}
	maps.DeleteFunc(f.Parts, func(_ string, p *part) bool { return (p.Kind == "map" || p.Kind == "tier") && !p.Lacked })
	return f.encode(), nil
}

// Restoration is a world as an import needs it.
type Restoration struct {
	// World also has the maps that the exported store had, and that its world lacked.
	World *World
	// Fingerprint is the one for the new store.
	Fingerprint []byte
	// SameNumbers is false if the world gives a field's number another meaning than the exported store did.
	SameNumbers bool
	// Lacked has the types, fields and calls, such as Sailor.gems, that both this world and the exported one lack.
	Lacked map[string]bool
}

// Restore gives the world the history of an export, which may have none. The world need not fit that history,
// and takes over only the parts that it does not contradict.
func (w *World) Restore(history []byte) (*Restoration, error) {
	r := &Restoration{World: w, Fingerprint: w.Fingerprint(), SameNumbers: true, Lacked: map[string]bool{}}
	if len(history) == 0 {
		return r, w.Adopt(r.Fingerprint)
	}
	c, err := w.compareWith(history)
	if err != nil {
		return nil, err
	}
	for id := range c.misfits {
		if p := c.before.Parts[id]; p != nil && p.Kind == "field" {
			r.SameNumbers = false
		}
		delete(c.before.Parts, id)
	}
	for id, p := range c.before.Parts {
		if p.Lacked && c.after.Parts[id] == nil {
			r.Lacked[p.Name] = true
		}
	}
	// No entity of a type that the world lacks is imported, so nothing of the type is worth remembering.
	maps.DeleteFunc(c.before.Parts, func(id string, p *part) bool {
		return slices.ContainsFunc(append([]string{id}, p.Within...), func(id string) bool { return strings.HasPrefix(id, "type ") && c.after.Parts[id] == nil })
	})
	c.after.inherit(c.before)
	r.World, r.Fingerprint = w.withLackedMaps(c.after), c.after.encode()
	return r, w.Adopt(r.Fingerprint)
}

// withLackedMaps returns a copy of the world in which each lacked map has what it takes to store entities there.
func (w *World) withLackedMaps(f *fingerprint) *World {
	fuller := *w
	fuller.Maps = slices.Clone(w.Maps)
	for id, p := range f.Parts {
		side, _ := strconv.ParseFloat(p.Traits["side"], 64)
		if _, name, _ := splitID(id); p.Kind == "map" && p.Lacked && side > 0 && isName(name) {
			fuller.Maps = append(fuller.Maps, &Map{Name: name, ChunkSize: side, GroupChunks: 1, BorderMargin: side / 20, Instanced: p.Traits["instanced"] == "true"})
		}
	}
	slices.SortFunc(fuller.Maps, func(a, b *Map) int { return strings.Compare(a.Name, b.Name) })
	return &fuller
}
