package world

import (
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/ambit-net/ambit/internal/world/schema"
	"github.com/ambit-net/ambit/internal/world/spelling"
)

const (
	// minSide keeps the cells of all of schema.Reach within 32 bits.
	minSide = 0.1
	// maxBuffer gives 4,913 groups in view.
	maxBuffer = 8
	maxCount  = 1_000_000
	minRate   = 0.01
	day       = 24 * time.Hour
)

// readSettings returns the world without its schema, and with no placed entities.
func readSettings(text string, mistakes *Mistakes) *World {
	w := &World{Limits: DefaultLimits(), lines: map[string]int{}}
	top := (&document{mistakes: mistakes, lines: w.lines}).parse(text)
	if top == nil {
		return w
	}
	defer top.close()
	var named bool
	w.Name, named = top.text("name")
	switch {
	case top.values["name"] == nil:
		top.refuse("name", "is missing; add a line such as name: arena")
	case named && !isName(w.Name):
		top.refuse("name", "is %s; %s", spelling.Quote(w.Name), nameRule)
	}
	before := len(*mistakes)
	w.TickRate = top.integer("tick_rate", 20, 1, 128)
	if len(*mistakes) > before {
		// The tick rate is bad. Assume the highest, so that no other rate is reported for exceeding the default.
		w.TickRate = 128
	}
	tickRate := float64(w.TickRate)
	w.ValidationRate = w.readRate(top, "validation_rate", min(4, tickRate))
	w.Linger = top.duration("linger", 10*time.Second, 0, day)
	w.Limits = readLimits(top.child("limits"))
	levels := w.readLevels(top.child("levels"), [schema.Levels]LevelRule{
		{Count: 64, Rate: tickRate}, {Count: 512, Rate: min(10, tickRate)}, {Rate: min(2, tickRate)},
	})

	maps := top.child("maps")
	if len(maps.keys) == 0 && top.keysRead <= maxKeys {
		top.refuse("maps", "names no map; add one, such as maps: {overworld: {}}")
	}
	for _, name := range slices.Sorted(slices.Values(maps.keys)) {
		if !isName(name) {
			mistakes.add(settingsFile, w.lines["maps."+name], "%s cannot name a map; %s", spelling.Quote(name), nameRule)
		}
		w.Maps = append(w.Maps, w.readMap(maps.child(name), name, levels))
	}
	w.checkEvictions(top)
	w.readTeamKinds(top)
	return w
}

func (w *World) readRate(s *section, key string, otherwise float64) float64 {
	return s.number(key, otherwise, fmt.Sprintf("from %v Hz to the tick_rate, which is %d", minRate, w.TickRate), func(x float64) bool {
		return minRate <= x && x <= float64(w.TickRate)
	})
}

func (w *World) readLevels(s *section, rules [schema.Levels]LevelRule) [schema.Levels]LevelRule {
	for level := range schema.Levels {
		rule := s.child(level.String())
		rules[level].Rate = w.readRate(rule, "rate", rules[level].Rate)
		if level != schema.Background {
			rules[level].Count = rule.integer("count", rules[level].Count, 0, maxCount)
		} else if _, given := rule.text("count"); given {
			rule.refuse("count", "has no meaning, as the background takes all the rest; remove it")
		}
		rules[level].Precision = readLevelPrecision(rule, level, rules[level].Precision)
		rule.close()
	}
	s.close()
	return rules
}

func (w *World) readMap(s *section, name string, levels [schema.Levels]LevelRule) *Map {
	defer s.close()
	m := &Map{Name: name}
	m.ChunkSize = s.number("chunk_size", 4, "more than 0 and at most 10000000 metres", func(x float64) bool { return 0 < x && x <= schema.Reach })
	m.GroupChunks = s.integer("group_chunks", 10, 1, maxCount)
	side := m.Side(0)
	if side < minSide {
		s.refuse("chunk_size", "gives groups of %v m; make chunk_size times group_chunks at least %v", side, minSide)
	}
	m.Geometry = readLoop(s.child("loop"))
	m.Buffer = s.integer("buffer", 1, 0, maxBuffer)
	m.RemovalDelay = s.duration("removal_delay", 2*time.Second, 0, time.Hour)
	marginRule := fmt.Sprintf("at least 0 and below %v metres, which is half a group's side", side/2)
	m.BorderMargin = s.number("border_margin", side/20, marginRule, func(x float64) bool { return 0 <= x && x < side/2 })
	if background, given := s.text("background"); given {
		m.WholeBackground = strings.EqualFold(background, "map")
		if !m.WholeBackground && !strings.EqualFold(background, "groups") {
			s.refuse("background", "is %s; %s", spelling.Quote(background), spelling.Hint(background, []string{"groups", "map"}))
		}
	}
	m.Instanced, m.AlwaysOn = s.boolean("instanced"), s.boolean("always_on")
	m.Open = s.boolean("open")
	readDropSettings(s, m)
	m.Levels = w.readLevels(s.child("levels"), levels)
	m.placedFile = readPath(s, "placed")
	return m
}

func readPath(s *section, key string) string {
	text, given := s.text(key)
	if !given {
		return ""
	}
	file := path.Clean(strings.ReplaceAll(text, `\`, "/"))
	if !fs.ValidPath(file) {
		s.refuse(key, "is %s, outside the world's folder; move the file in, and give its path from there", spelling.Quote(text))
		return ""
	}
	return file
}
