package shard

import (
	"github.com/ambit-net/ambit/internal/directory"
	"github.com/ambit-net/ambit/internal/grain"
	"github.com/ambit-net/ambit/internal/group"
	"github.com/ambit-net/ambit/internal/space"
)

func newGrain(key space.Key, env grain.Env) (grain.Grain, error) {
	if key.Kind == space.DirectoryGrain {
		return directory.New(key, env), nil
	}
	return group.New(key, env)
}
