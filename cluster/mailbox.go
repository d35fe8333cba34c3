package cluster

import (
	"sync"

	"github.com/asynkron/protoactor-go/actor"
)

// mailbox is the Proto.Actor mailbox of a grain. Unlike the stock ones, it bounds mail without
// ever dropping a signal, hands over a whole run at once, and can give back what was not taken.
type mailbox struct {
	node       *Node
	invoker    actor.MessageInvoker
	dispatcher actor.Dispatcher
	// turn and taken belong to whoever runs the actor.
	turn  Turn
	taken []*Mail

	mu                    sync.Mutex
	system, signals       []any
	mail                  []*Mail
	bytes                 int
	held, closed, running bool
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
	closed, full := m.closed, len(m.mail) >= m.node.cfg.MailboxMessages || m.bytes >= m.node.cfg.MailboxBytes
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

func (m *mailbox) hold(held bool) {
	m.mu.Lock()
	m.held = held
	m.unlockAndRun()
}

// take returns a slice that holds until the next call.
func (m *mailbox) take() []*Mail {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.held {
		return nil
	}
	m.taken, m.mail, m.bytes = m.mail, m.taken[:0], 0
	return m.taken
}

func (m *mailbox) close() []*Mail {
	m.mu.Lock()
	defer m.mu.Unlock()
	left := m.mail
	m.closed, m.mail, m.signals = true, nil, nil
	return left
}

func (m *mailbox) hasWork() bool {
	return len(m.system) > 0 || len(m.signals) > 0 || len(m.mail) > 0 && !m.held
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
			m.turn.Signals, m.signals = m.signals, m.turn.Signals[:0]
			m.mu.Unlock()
			m.invoker.InvokeUserMessage(&m.turn)
			clear(m.turn.Signals)
		}
		m.mu.Lock()
	}
	m.running = false
	m.mu.Unlock()
}
