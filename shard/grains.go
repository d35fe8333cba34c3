package shard

import (
	"github.com/ambit-net/ambit/internal/shard/directory"
	"github.com/ambit-net/ambit/internal/shard/grain"
	"github.com/ambit-net/ambit/internal/shard/group"
	"github.com/ambit-net/ambit/internal/world/space"
)

func newGrain(key space.Key, env grain.Env) (grain.Grain, error) {
	if key.Kind == space.DirectoryGrain {
		return directory.New(key, env), nil
	}
	return group.New(key, env)
}
