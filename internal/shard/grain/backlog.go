package grain

import (
	"time"

	"github.com/ambit-net/ambit/internal/proto/nodepb"
)

const (
	// maxBacklog bounds the messages that wait for a claim to be stored or a keeper to answer.
	maxBacklog = 1024
	// backlogLifetime is how long they wait. By then a sender that still cares has sent its message again,
	// and the others would be surprised to see theirs take effect.
	backlogLifetime = 3 * time.Second
)

// waiting is a message in the backlog.
type waiting struct {
	envelope *nodepb.Envelope
	since    time.Time
}

func (k *Kernel) mustPutOff(envelope *nodepb.Envelope) bool {
	return k.phase == claiming || writes(envelope) && !k.EnsureActive()
}

// writes reports whether a message may make the grain post letters.
func writes(envelope *nodepb.Envelope) bool {
	query := envelope.GetQuery()
	return envelope.GetCommands() != nil || envelope.GetLetters() != nil || query.GetOpen() || query.GetDrop()
}

func (k *Kernel) putOff(envelope *nodepb.Envelope) {
	k.ageBacklog()
	if len(k.backlog) < maxBacklog {
		k.backlog = append(k.backlog, waiting{envelope, k.Now})
	}
}

func (k *Kernel) ageBacklog() {
	for len(k.backlog) > 0 && k.Now.Sub(k.backlog[0].since) > backlogLifetime {
		k.backlog[0], k.backlog = waiting{}, k.backlog[1:]
	}
}

func (k *Kernel) replayBacklog() {
	k.ageBacklog()
	backlog := k.backlog
	k.backlog = nil
	for _, message := range backlog {
		if k.mustPutOff(message.envelope) {
			k.backlog = append(k.backlog, message)
		} else {
			k.dispatch(message.envelope)
		}
	}
}
