package address

import (
	"errors"
	"log/slog"
	"net"
	"time"

	"golang.org/x/time/rate"
)

const (
	acceptPause       = 100 * time.Millisecond
	complaintInterval = 15 * time.Second
)

// Persistent returns a listener whose Accept fails only once it is closed. It logs every other failure,
// such as the open-file limit, tells failed of it, and tries again. An HTTP server would either say nothing,
// or stop serving for good while its process lives on.
func Persistent(listener net.Listener, log *slog.Logger, failed func()) net.Listener {
	return &persistent{Listener: listener, log: log, failed: failed, complaint: rate.Sometimes{Interval: complaintInterval}}
}

type persistent struct {
	net.Listener
	log       *slog.Logger
	failed    func()
	complaint rate.Sometimes
}

func (p *persistent) Accept() (net.Conn, error) {
	for {
		conn, err := p.Listener.Accept()
		if err == nil || errors.Is(err, net.ErrClosed) {
			return conn, err
		}
		p.failed()
		p.complaint.Do(func() {
			p.log.Warn("cannot accept connections; if the process has too many open files, raise its nofile limit",
				"address", p.Addr().String(), "error", err)
		})
		time.Sleep(acceptPause)
	}
}
