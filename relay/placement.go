package relay

import (
	"github.com/ambit-net/ambit/internal/relay/rendezvous"
)

// placeBy returns the table that the serving shards' beacons give, which may be the last one.
//
// Each beacon lists the units that overrides put on its shard. While a new version spreads, two shards may list the same
// unit, and the newer is believed. A wrong guess costs only a hop.
func placeBy(serving map[string]LastBeacon, last rendezvous.Table) rendezvous.Table {
	var names []string
	var versions uint64
	for name, s := range serving {
		names = append(names, name)
		versions += rendezvous.Mix(uint64(rendezvous.Grain(name)) ^ s.OverridesVersion)
	}
	overrides := map[rendezvous.Unit]string{}
	table := rendezvous.New(names).With(overrides, versions)
	if table.Digest() == last.Digest() {
		return last
	}
	for name, s := range serving {
		for _, unit := range s.Overridden {
			if rival, taken := overrides[rendezvous.Unit(unit)]; !taken || serving[rival].OverridesVersion < s.OverridesVersion {
				overrides[rendezvous.Unit(unit)] = name
			}
		}
	}
	return table
}
