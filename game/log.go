package game

import "log/slog"

// Log returns a logger whose lines name the rule and its entity. They go to the shard's log, or in a test to the
// Log of its ambittest.Config. They also show in a watch of the entity, at every level, so a Debug line is written
// only while someone watches. Use the logger only while the rule runs. On a client it writes to [slog.Default].
func (c Context) Log() *slog.Logger {
	if c.scope == nil {
		return slog.With("rule", c.runner.running, "entity", c.runner.current.ID())
	}
	return c.scope.Log()
}
