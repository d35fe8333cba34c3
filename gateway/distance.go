package gateway

import (
	"bytes"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/ambit-net/ambit/internal/process/udp"
)

const inward, outward = 0, 1

// distance does to a link's datagrams what delayed does to its WebSocket, and loses some too. Each way keeps its order.
type distance struct {
	delay, jitter time.Duration
	loss          float64
	ended         <-chan struct{}
	start         sync.Once
	lines         [2]chan lateDatagram
}

type lateDatagram struct {
	datagram udp.Datagram
	due      time.Time
	arrive   func(udp.Datagram)
}

// newDistance returns nil if the gateway feigns nothing.
func newDistance(config Config, ended <-chan struct{}) *distance {
	if config.Delay <= 0 && config.Jitter <= 0 && config.Loss <= 0 {
		return nil
	}
	return &distance{delay: config.Delay, jitter: config.Jitter, loss: config.Loss, ended: ended}
}

// carry has another goroutine call arrive with a copy of the datagram, unless the datagram is lost. A full line loses it too.
func (d *distance) carry(way int, datagram udp.Datagram, arrive func(udp.Datagram)) {
	d.start.Do(func() {
		for way := range d.lines {
			d.lines[way] = make(chan lateDatagram, delayPieces)
			go d.run(d.lines[way])
		}
	})
	if 100*rand.Float64() < d.loss {
		return
	}
	datagram.Data = bytes.Clone(datagram.Data)
	select {
	case d.lines[way] <- lateDatagram{datagram, time.Now().Add(oneWay(d.delay, d.jitter)), arrive}:
	default:
	}
}

func (d *distance) run(line <-chan lateDatagram) {
	for {
		select {
		case late := <-line:
			time.Sleep(time.Until(late.due))
			late.arrive(late.datagram)
		case <-d.ended:
			return
		}
	}
}
