package world

import (
	"time"

	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/ambit-net/ambit/internal/world/spelling"
)

const (
	minLifetime = time.Millisecond
	maxLifetime = 30 * 24 * time.Hour
)

// readLifetime returns zero for a type that has none.
func (r *typeReader) readLifetime(message protoreflect.MessageDescriptor, text *string) time.Duration {
	if text == nil {
		return 0
	}
	lifetime, err := time.ParseDuration(durationForGo.Replace(*text))
	switch {
	case err != nil || !durationForm.MatchString(*text):
		r.mistakes.addAt(message, `the lifetime of %s is %s, which is not a duration; write a number and a unit, such as "500ms", "3s" or "48h"`,
			label(message), spelling.Quote(*text))
	case lifetime < minLifetime || lifetime > maxLifetime:
		r.mistakes.addAt(message, "the lifetime of %s is %s; make it from %v to %vh, or remove it", label(message), *text, minLifetime, maxLifetime.Hours())
	default:
		return lifetime
	}
	return 0
}
