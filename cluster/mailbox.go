package cluster

import (
	"sync"

	"github.com/asynkron/protoactor-go/actor"
)

// mailbox is the Proto.Actor mailbox of a grain. It has two queues: mail, which is bounded and may be paused,
// and signals, which are neither.
//
// Proto.Actor's own mailboxes have one queue for both, and none can do the job. Unbounded has no limit. Bounded blocks the
// sender when full, and BoundedDropping drops the oldest message, which may be the signal that an append is stored.
// None counts bytes, or can keep mail back while signals pass, which a migration and a fence check need.
type mailbox struct {
	node       *Node
	invoker    actor.MessageInvoker
	dispatcher actor.Dispatcher
	// work and taken belong to whoever runs the actor.
	work  Work
	taken []*Mail

	mu                      sync.Mutex
	system, signals         []any
	mail                    []*Mail
	bytes                   int
	paused, closed, running bool
}

func (m *mailbox) RegisterHandlers(invoker actor.MessageInvoker, dispatcher actor.Dispatcher) {
	m.invoker, m.dispatcher = invoker, dispatcher
}

func (m *mailbox) Start() {}

func (m *mailbox) UserMessageCount() int {
	m.mu.Lock()
	defer m.mu.Unlock()
	return len(m.mail) + len(m.signals)
}

func (m *mailbox) PostSystemMessage(message any) {
	m.mu.Lock()
	m.system = append(m.system, message)
	m.unlockAndRun()
}

func (m *mailbox) PostUserMessage(message any) {
	if mail, ok := message.(*Mail); ok {
		m.postMail(mail)
		return
	}
	m.mu.Lock()
	if !m.closed {
		m.signals = append(m.signals, message)
	}
	m.unlockAndRun()
}

func (m *mailbox) postMail(mail *Mail) {
	size := mail.Envelope.SizeVT()
	m.mu.Lock()
	closed := m.closed
	full := len(m.mail) >= m.node.cfg.MailboxMessages || m.bytes >= m.node.cfg.MailboxBytes
	if !closed && !full {
		m.mail = append(m.mail, mail)
		m.bytes += size
	}
	m.unlockAndRun()
	if closed {
		m.node.Send(mail)
	} else if full {
		m.node.cfg.Dropped("mailbox_full")
	}
}

func (m *mailbox) pause(paused bool) {
	m.mu.Lock()
	m.paused = paused
	m.unlockAndRun()
}

// take returns a slice that holds until the next call.
func (m *mailbox) take() []*Mail {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.paused {
		return nil
	}
	m.taken, m.mail = m.mail, m.taken[:0]
	m.bytes = 0
	return m.taken
}

// close returns the mail that was not taken. Later mail is routed again.
func (m *mailbox) close() []*Mail {
	m.mu.Lock()
	defer m.mu.Unlock()
	untaken := m.mail
	m.closed = true
	m.mail, m.signals = nil, nil
	return untaken
}

func (m *mailbox) hasWork() bool {
	return len(m.system) > 0 || len(m.signals) > 0 || len(m.mail) > 0 && !m.paused
}

func (m *mailbox) unlockAndRun() {
	start := !m.running && m.hasWork()
	m.running = m.running || start
	m.mu.Unlock()
	if start {
		m.dispatcher.Schedule(m.run)
	}
}

func (m *mailbox) run() {
	m.mu.Lock()
	for m.hasWork() {
		if system := m.system; len(system) > 0 {
			m.system = nil
			m.mu.Unlock()
			for _, message := range system {
				m.invoker.InvokeSystemMessage(message)
			}
		} else {
			m.work.Signals, m.signals = m.signals, m.work.Signals[:0]
			m.mu.Unlock()
			m.invoker.InvokeUserMessage(&m.work)
			clear(m.work.Signals)
		}
		m.mu.Lock()
	}
	m.running = false
	m.mu.Unlock()
}
