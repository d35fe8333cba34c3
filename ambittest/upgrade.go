package ambittest

import (
	"cmp"
	"fmt"
	"io/fs"
	"time"

	"github.com/ambit-net/ambit/game"
	"github.com/ambit-net/ambit/internal/world"
	"github.com/ambit-net/ambit/internal/world/logic"
)

// replacementPause is how long an upgrade lets each new node serve beside the old ones.
const replacementPause = time.Second

// Upgrade rolls out another version of the world and its rules, as an operator would: it replaces the shards one at a
// time, and then the gateways. Time passes meanwhile, and clients reconnect by themselves or are steered. If the world
// does not fit, the error is that of ambit check --against, and nothing changes.
func (w *World) Upgrade(files fs.FS, rules *game.Logic) error {
	if err := w.admit(files, rules); err != nil {
		return err
	}
	for index := range w.shards {
		w.replaceShard(index)
	}
	for index := range w.gateways {
		w.replaceGateway(index)
	}
	return nil
}

// admit does what the store does for the first node of a new version. Nodes that start from then on have that version.
func (w *World) admit(files fs.FS, rules *game.Logic) error {
	next, err := world.Load(files)
	if err != nil {
		return err
	}
	if err := next.SetLogic((*logic.Declarations)(rules)); err != nil {
		return err
	}
	running := w.cluster.World()
	if w.fingerprint == nil {
		w.fingerprint = running.Fingerprint()
	}
	if err := next.Fits(w.fingerprint); err != nil {
		return fmt.Errorf("the new world cannot replace the running one:\n%w", err)
	}
	w.fingerprint, err = next.Joins(w.fingerprint)
	if err := cmp.Or(err, next.Adopt(w.fingerprint), running.Adopt(w.fingerprint)); err != nil {
		return err
	}
	w.cluster.SetWorld(next)
	return nil
}

// replaceShard leaves a shard that has crashed to be replaced as usual.
func (w *World) replaceShard(index int) {
	if old := w.shards[index]; old != nil {
		w.shards[index] = w.cluster.AddShard()
		old.Drain()
	}
	w.Run(replacementPause)
}

func (w *World) replaceGateway(index int) {
	old := w.gateways[index]
	w.gateways[index] = w.cluster.AddGateway()
	old.Drain()
	w.Until(old.Ended)
	w.Run(replacementPause)
}
