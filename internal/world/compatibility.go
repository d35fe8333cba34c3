package world

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
)

const exportRemedy = "move the data with `ambit export`, then `ambit import` into a fresh store"

// Fits reports, as Mistakes, what would break stored data, running nodes or built clients if the
// world replaced the one with the given fingerprint.
func (w *World) Fits(old []byte) error {
	before, err := decodeFingerprint(old)
	if err != nil {
		return err
	}
	return w.incompatibilities(before, w.fingerprint()).orNil()
}

// Joins is Fits for a node that starts against a stored fingerprint. During a rolling upgrade an old node may restart
// after a new one has added to the fingerprint, so Joins also accepts a world that only lacks those additions.
//
// It returns the fingerprint to store: the stored bytes if the world adds nothing, and otherwise the world's own.
func (w *World) Joins(stored []byte) (merged []byte, err error) {
	ours := w.fingerprint()
	if len(stored) == 0 {
		return ours.encode(), nil
	}
	theirs, err := decodeFingerprint(stored)
	if err != nil {
		return nil, err
	}
	for id, p := range ours.Parts {
		if other := theirs.Parts[id]; other == nil || !maps.Equal(p.Traits, other.Traits) {
			// The world adds or changes something, so it counts as the newer one and must keep all that is stored.
			if err := w.incompatibilities(theirs, ours).orNil(); err != nil {
				return nil, err
			}
			return ours.encode(), nil
		}
	}
	return stored, nil
}

func (w *World) incompatibilities(before, after *fingerprint) (mistakes Mistakes) {
	for id, old := range before.Parts {
		now := after.Parts[id]
		if now == nil {
			mistakes = append(mistakes, w.missing(old, after)...)
			continue
		}
		if now.Kind == "tier" && groupsResized(before.Parts[now.Within[0]], after.Parts[now.Within[0]]) {
			continue
		}
		for trait, was := range old.Traits {
			// A new name means that this is another field, so its other differences are not worth reporting.
			if is := now.Traits[trait]; is != was && (trait == "name" || now.Traits["name"] == old.Traits["name"]) {
				mistakes = append(mistakes, w.changed(old, now, trait))
			}
		}
	}
	return mistakes
}

// groupsResized reports whether a map's groups have changed size. That is then reported in place of the changes of tier.
func groupsResized(before, after *part) bool {
	return before != nil && before.Traits["side"] != after.Traits["side"]
}

func (w *World) missing(old *part, after *fingerprint) Mistakes {
	location := w.locationOf("")
	for _, id := range old.Within {
		if after.Parts[id] == nil {
			return nil
		}
		location = after.Parts[id].location
	}
	switch old.Kind {
	case "struct", "enum", "tier":
		// Whatever used it has changed, and is reported.
		return nil
	case "map":
		location = w.locationOf("maps")
		fallthrough
	case "type":
		location.Text = fmt.Sprintf("the %s %s is gone or renamed, which strands its stored entities and breaks old clients; keep it, or %s", old.Kind, old.Name, exportRemedy)
	default:
		location.Text = fmt.Sprintf("the %s %s is gone or renamed, which breaks old clients; keep it, even if unused", old.Kind, old.Name)
	}
	for _, id := range slices.Sorted(maps.Keys(after.Parts)) {
		if now := after.Parts[id]; now.Kind == "field" && now.Name == old.Name && slices.Equal(now.Within, old.Within) {
			location = now.location
			location.Text = fmt.Sprintf("%s has a new number, and its stored values are under the old one; give that back", old.Name)
		}
	}
	return Mistakes{location}
}

func (w *World) changed(old, now *part, trait string) Mistake {
	was, is := old.Traits[trait], now.Traits[trait]
	mistake := now.location
	switch {
	case now.Kind == "field" && trait == "name":
		mistake.Text = fmt.Sprintf("%s has the number that was %s's: a rename breaks old clients, and a reused number misreads stored data; "+
			"keep %s, and give a new field a new number", now.Name, old.Name, was)
	case trait == "side":
		mistake.Line = cmp.Or(w.lines[now.Name+".chunk_size"], w.lines[now.Name+".group_chunks"], mistake.Line)
		mistake.Text = fmt.Sprintf("%s has groups of %s m (chunk_size times group_chunks), and entities are stored in groups of %s m; change it back, or %s",
			now.Name, is, was, exportRemedy)
	case trait == "tier":
		mistake.Text = fmt.Sprintf("%s needs groups of another size, by its extent and the map's border_margin, than those that store it; change it back, or %s",
			now.Name, exportRemedy)
	case now.Kind == "field" || now.Kind == "call" || now.Kind == "enum value":
		mistake.Text = fmt.Sprintf("the %s of %s was %s and is now %s, which stored data and old clients do not expect; change it back and add a new %s",
			trait, now.Name, was, is, now.Kind)
	default:
		mistake.Line = cmp.Or(w.lines[now.Name+"."+trait], mistake.Line)
		mistake.Text = fmt.Sprintf("%s of %s was %s and is now %s, which does not fit what is stored; change it back, or %s", trait, now.Name, was, is, exportRemedy)
	}
	return mistake
}

// MissingTypes names the types that a stored fingerprint has and the world does not.
func (w *World) MissingTypes(stored []byte) ([]string, error) {
	theirs, err := decodeFingerprint(stored)
	if err != nil {
		return nil, err
	}
	var lacked []string
	ours := w.fingerprint()
	for id, p := range theirs.Parts {
		if p.Kind == "type" && ours.Parts[id] == nil {
			lacked = append(lacked, p.Name)
		}
	}
	return lacked, nil
}
