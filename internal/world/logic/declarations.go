package logic

import (
	"errors"
	"fmt"
	"slices"

	"github.com/ambit-net/ambit/internal/world/schema"
)

// Declarations is what a game has declared, before it meets a world.
type Declarations struct {
	entries []entry
	// client is what package game keeps for the systems that run in clients.
	client []any
}

type entry struct {
	what string
	bind func(*schema.Schema, *Rules) error
}

// Add declares something. What names it in an error.
func (b *Declarations) Add(what string, bind func(*schema.Schema, *Rules) error) {
	b.entries = append(b.entries, entry{what, bind})
}

// AddClient keeps a system that runs in clients.
func (b *Declarations) AddClient(system any) { b.client = append(b.client, system) }

// Client returns what AddClient has kept.
func (b *Declarations) Client() []any { return b.client }

// Bind resolves the book against a world's types, and reports everything that does not fit.
func (b *Declarations) Bind(s *schema.Schema) (*Rules, error) {
	rules := &Rules{Types: make([]TypeRules, len(s.Types)), Timers: map[string]func(Scope, Entity, string){}}
	var errs []error
	for _, e := range b.entries {
		if err := e.bind(s, rules); err != nil {
			errs = append(errs, fmt.Errorf("game logic: %s: %w", e.what, err))
		}
	}
	rules.LagCompensated = slices.ContainsFunc(rules.Types, func(t TypeRules) bool { return t.LagCompensated })
	return rules, errors.Join(errs...)
}
