package world

import (
	"fmt"

	"github.com/ambit-net/ambit/internal/world/logic"
)

// SetLogic makes a game's logic the world's. A nil book changes nothing.
func (w *World) SetLogic(book *logic.Declarations) error {
	if book == nil {
		return nil
	}
	rules, err := book.Bind(w.Schema)
	if err != nil {
		return err
	}
	for _, name := range rules.PresenceMaps() {
		if _, err := w.Map(name); err != nil {
			return fmt.Errorf("game logic: a hook for joining or leaving: %w", err)
		}
	}
	w.Logic = rules
	return nil
}
