package sim

import "github.com/ambit-net/ambit/internal/proto/nodepb"

func bugsInBalancing() []plantedBug {
	return []plantedBug{
		{
			"a shard does not say which grains it still holds", "yard",
			amongShards(func(message *nodepb.PeerMessage) {
				if report := message.GetPeerReport(); report != nil {
					report.Held = nil
				}
			}),
			[]error{displaced},
		},
		{
			"a grain that moves for the balancer leaves its state behind", "range",
			amongShards(func(message *nodepb.PeerMessage) {
				if offer := message.GetMigration(); offer != nil {
					message.Body = &nodepb.PeerMessage_Migration{Migration: &nodepb.Migration{Grain: offer.Grain, LastSeq: offer.LastSeq}}
				}
			}),
			[]error{displaced, lost},
		},
		{
			"overrides do not spread", "yard",
			amongShards(func(message *nodepb.PeerMessage) {
				if report := message.GetPeerReport(); report != nil {
					report.Overrides = nil
				}
			}),
			[]error{diverged, unanswered, lost},
		},
	}
}

func amongShards(change func(*nodepb.PeerMessage)) Options {
	return Options{Balanced: true, PlantInPlacement: change}
}
