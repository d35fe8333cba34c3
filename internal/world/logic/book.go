package logic

import (
	"errors"
	"fmt"
	"slices"

	"github.com/ambit-net/ambit/internal/world/schema"
)

// Book is what a game has declared, before it meets a world.
type Book struct {
	entries []entry
	// client is what package game keeps for the systems that run in clients.
	client []any
}

type entry struct {
	what string
	bind func(*schema.Schema, *Rules) error
}

// Add declares something. What names it in an error.
func (b *Book) Add(what string, bind func(*schema.Schema, *Rules) error) {
	b.entries = append(b.entries, entry{what, bind})
}

// AddClient keeps a system that runs in clients.
func (b *Book) AddClient(system any) { b.client = append(b.client, system) }

// Client returns what AddClient has kept.
func (b *Book) Client() []any { return b.client }

// Bind resolves the book against a world's types, and reports everything that does not fit.
func (b *Book) Bind(s *schema.Schema) (*Rules, error) {
	rules := &Rules{Types: make([]TypeRules, len(s.Types)), Timers: map[string]func(Scope, Entity, string){}}
	var errs []error
	for _, e := range b.entries {
		if err := e.bind(s, rules); err != nil {
			errs = append(errs, fmt.Errorf("game logic: %s: %w", e.what, err))
		}
	}
	rules.Remembers = slices.ContainsFunc(rules.Types, func(t TypeRules) bool { return t.Remembered })
	return rules, errors.Join(errs...)
}
