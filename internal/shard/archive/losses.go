package archive

import (
	"fmt"
	"slices"
	"strings"

	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/world/schema"
)

// A journal that has vanished whole leaves no gap in itself, but other journals speak of it.

// idsPerLoss bounds the entities that one loss names.
const idsPerLoss = 8

// findLostJournals compares parent grains with their children. A child stores something before it tells its parent that it is
// occupied, and its journal is deleted only after the parent has stored that it is vacant.
func (s *Contents) findLostJournals() {
	unheard := map[string]bool{}
	for _, l := range s.letters {
		if l.GetActivity() != nodepb.Activity_ACTIVITY_UNSPECIFIED {
			unheard[l.from] = true
		}
	}
	lost := map[string]bool{}
	for name, links := range s.grains {
		for _, child := range links.children {
			if occupied(child.GetActivity()) && s.grains[child.GetGrain()] == nil {
				lost[child.GetGrain()] = true
			}
		}
		parent, hasParent := links.key.Parent()
		if hasParent && occupied(links.activity) && !unheard[name] && s.grains[parent.String()] == nil {
			lost[parent.String()] = true
		}
	}
	for name := range lost {
		s.Losses = append(s.Losses, fmt.Sprintf("the journal of %s is missing", name))
	}
}

func occupied(activity nodepb.Activity) bool { return activity == active || activity == idle }

// findLostEntities compares the directory with the groups. The record that destroys an entity also holds the
// letter that tells the directory, so an entity that the directory knows of, and that is nowhere, has been lost.
func (s *Contents) findLostEntities() {
	lost := map[string][]string{}
	for id, p := range s.locations {
		if !p.destroyed && s.entities[id] == nil {
			lost[p.group] = append(lost[p.group], schema.FormatID(id))
		}
	}
	for group, ids := range lost {
		slices.Sort(ids)
		named := strings.Join(ids[:min(len(ids), idsPerLoss)], ", ")
		if len(ids) > idsPerLoss {
			named += fmt.Sprintf(" and %d more", len(ids)-idsPerLoss)
		}
		s.Losses = append(s.Losses, fmt.Sprintf("entities that the directory has in %s are missing: %s", group, named))
	}
}
