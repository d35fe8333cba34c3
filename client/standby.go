package client

import "time"

// line is a socket and what has arrived on it.
type line struct {
	conn  Conn
	inbox *inbox
}

// pollStandby moves the client to its standby socket if a gateway has taken it there. It needs mu,
// and lets go of it meanwhile.
func (c *Client) pollStandby(now time.Time) {
	if c.standby.conn == nil {
		return
	}
	first, arrived, cause := c.standby.inbox.peek()
	switch {
	case arrived && c.core.StandbyAnswered(now, first):
		stalled := c.conn
		c.conn, c.inbox, c.standby = c.standby.conn, c.standby.inbox, line{}
		c.hangUp(stalled)
	case cause != nil:
		c.core.StandbyLost(now)
	}
}

// tendStandby closes and dials the standby socket as the core wants. It needs mu, and lets go of it meanwhile.
func (c *Client) tendStandby(now time.Time) {
	if dead := c.standby.conn; dead != nil && !c.core.StandbyLinked() {
		c.standby = line{}
		c.hangUp(dead)
	}
	if c.life.Err() != nil {
		return
	}
	if url, hello, due := c.core.NextStandby(now); due {
		c.standby.inbox = &inbox{rouse: c.rouse}
		c.standby.conn = c.options.Dialer(url, c.standby.inbox)
		c.standby.conn.Send(hello)
	}
}
