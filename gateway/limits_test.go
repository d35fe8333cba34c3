package gateway

import (
	"io"
	"log/slog"
	"net"
	"slices"
	"testing"
	"testing/synctest"
	"time"
)

func TestOverloadShedsThenRefusesThenRecoversButIgnoresAPause(t *testing.T) {
	gauge := loadGauge{tickRate: 20, log: slog.New(slog.DiscardHandler)}
	now, overruns := time.Unix(0, 0), uint64(0)
	run := func(seconds int, latePerSecond uint64) (levels []int) {
		for range seconds {
			now, overruns = now.Add(time.Second), overruns+latePerSecond
			if gauge.observe(now, overruns) {
				levels = append(levels, gauge.level)
			}
		}
		return levels
	}
	if levels := slices.Concat(run(2, 20), run(30, 1)); levels != nil {
		t.Errorf("a pause led to levels %v", levels)
	}
	if levels := run(30, 8); !slices.Equal(levels, []int{1, 2, mostShed + 1}) {
		t.Errorf("strain led to levels %v", levels)
	}
	if levels := run(30, 0); !slices.Equal(levels, []int{2, 1, 0}) {
		t.Errorf("calm led to levels %v", levels)
	}
}

func TestAFloodIsSlowedToItsRateAndAnHonestClientNever(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		honest := newPacer(1000)
		for range 100 {
			<-time.After(time.Second)
			before := time.Now()
			for range 2000 {
				honest.charge(1)
			}
			if waited := time.Since(before); waited > 0 {
				t.Fatalf("a burst that the view allows was held for %v", waited)
			}
		}
		flood, before := newPacer(1000), time.Now()
		for range 24_000 {
			flood.charge(1)
		}
		if took := time.Since(before); took != 10*time.Second {
			t.Errorf("a burst of 4,000 and 20,000 more took %v", took)
		}
		before = time.Now()
		flood.charge(1_000_000)
		if took := time.Since(before); took > burstSeconds*time.Second {
			t.Errorf("one charge held the reader for %v, which would hold up closing its socket", took)
		}
	})
}

func TestTooManyPendingLoginsLoseTheOldest(t *testing.T) {
	l := newPendingLogins(2)
	a, b, c, d := &net.TCPConn{}, &net.TCPConn{}, &net.TCPConn{}, &net.TCPConn{}
	l.add(a)
	l.add(b)
	l.remove(a)
	if lost := l.add(c); lost != nil {
		t.Error("a connection lost its place while there was room")
	}
	if lost := l.add(d); lost != b {
		t.Error("the oldest connection kept its place")
	}
}

func TestDelayAddsToTheRoundTripAndKeepsOrder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const delay, jitter = 150 * time.Millisecond, 30 * time.Millisecond
		client, server := net.Pipe()
		far := delayed(server, delay, jitter)
		defer far.Close()
		go func() { _, _ = io.Copy(far, far) }()
		before := time.Now()
		for _, letter := range "in order" {
			_, _ = client.Write([]byte{byte(letter)})
		}
		echo := make([]byte, len("in order"))
		_, _ = io.ReadFull(client, echo)
		if took := time.Since(before); string(echo) != "in order" || took < delay || took > delay+jitter {
			t.Errorf("got %q after %v", echo, took)
		}
	})
}
