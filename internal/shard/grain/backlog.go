package grain

import (
	"time"

	"github.com/ambit-net/ambit/internal/proto/nodepb"
)

const (
	// maxBacklog bounds the messages that wait for a claim to be stored or a parent to answer.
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

func (k *Kernel) mustWait(envelope *nodepb.Envelope) bool {
	return k.phase == claiming || maySendLetters(envelope) && !k.EnsureActive()
}

func maySendLetters(envelope *nodepb.Envelope) bool {
	query := envelope.GetQuery()
	return envelope.GetCommands() != nil || envelope.GetLetters() != nil || query.GetOpen() || query.GetDrop()
}

func (k *Kernel) addToBacklog(envelope *nodepb.Envelope) {
	k.expireBacklog()
	if len(k.backlog) < maxBacklog {
		k.backlog = append(k.backlog, waiting{envelope, k.Now})
	}
}

func (k *Kernel) expireBacklog() {
	for len(k.backlog) > 0 && k.Now.Sub(k.backlog[0].since) > backlogLifetime {
		k.backlog[0] = waiting{}
		k.backlog = k.backlog[1:]
	}
}

func (k *Kernel) retryBacklog() {
	k.expireBacklog()
	backlog := k.backlog
	k.backlog = nil
	for _, message := range backlog {
		if k.mustWait(message.envelope) {
			k.backlog = append(k.backlog, message)
		} else {
			k.dispatch(message.envelope)
		}
	}
}
