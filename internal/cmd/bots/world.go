package bots

import (
	"fmt"
	"testing/fstest"

	"github.com/ambit-net/ambit/client"
)

// YawField is where a bot writes its heading, in degrees.
const YawField = "yaw"

const playerProto = `syntax = "proto3";

package %s;

import "ambit/v1/options.proto";

message %s {
  option (ambit.v1.entity) = {position_authority: AUTHORITY_CLIENT, player_spawns: 1, on_disconnect: ON_DISCONNECT_DESTROY};

  float yaw = 1 [(ambit.v1.field) = {authority: AUTHORITY_CLIENT, level: LEVEL_BACKGROUND, fast_in_midground: true, precision: 1.40625, wrap: 360}];
}
%s`

// World returns the files of a world in which each bot may spawn one playerType, and write its position and yaw.
// The settings are the rest of world.yaml, and otherTypes the rest of the .proto file.
func World(name, settings, playerType, otherTypes string) fstest.MapFS {
	return fstest.MapFS{
		"world.yaml":    {Data: fmt.Appendf(nil, "name: %s\n%s", name, settings)},
		name + ".proto": {Data: fmt.Appendf(nil, playerProto, name, playerType, otherTypes)},
	}
}

// Move writes a position, and the yaw too if the type has one, as an operator's may not.
func Move(c *client.Client, id client.ID, at client.Point, yaw float64, hasYaw bool) error {
	if !hasYaw {
		return c.Move(id, at)
	}
	return c.Move(id, at, client.Number{Field: YawField, Value: yaw})
}
