package predict

import "github.com/ambit-net/ambit/client"

// FloodWithChanges tells a manager of more changes than it keeps for a frame, and returns how many it has kept.
func (m *Manager) FloodWithChanges(e client.Entity) int {
	listener := m.listener()
	for range maxEvents + 1 {
		listener.Change(e, "", client.Value{})
	}
	return len(m.inbox.events)
}

// PredictWithoutReply is Spawn for a command whose reply never reaches the predictions. It returns the first drawable.
func (m *Manager) PredictWithoutReply(command client.Command, spawns ...Spawn) *Drawable {
	drawables, err := m.Spawn(command, nil, spawns...)
	if err != nil {
		panic(err)
	}
	for _, f := range m.predicted {
		f.prediction.outcome = &outcome{}
	}
	return drawables[0]
}
