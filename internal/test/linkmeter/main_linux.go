// Command linkmeter measures UDP beside the WebSocket, over whatever network lies between it and a gateway. The two must
// share a clock, as network namespaces of one machine do. docs/performance.md gives the method.
//
//	ambit dev internal/test/linkmeter/world --bots 60
//	linkmeter ws://HOST:7700/ws
//
// Each line of its input names a phase: a label, a length such as 60s, and one of these activities. It answers each with a
// line for each transport, so a script can change the network between phases.
//
//	watch    the viewers watch the bots
//	play     the players also move each tick, and call their viewers ten times a second
//	shuffle  as play, and a tenth of the datagrams each way are late, and a tenth doubled
//	block    as play, and datagrams are dropped during the middle third
package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/ambit-net/ambit/client"
)

func main() {
	if err := run(context.Background(), os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "linkmeter:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, args []string) error {
	if len(args) != 1 {
		return errors.New("give the gateway's URL, and nothing else")
	}
	var pairs []*pair
	for _, transport := range []client.Transport{client.TransportWebSocket, client.TransportAuto} {
		p, err := join(ctx, args[0], transport)
		if err != nil {
			return err
		}
		defer p.close()
		pairs = append(pairs, p)
	}
	fmt.Println("ready")
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		var label, lengthText, activity string
		_, _ = fmt.Sscan(lines.Text(), &label, &lengthText, &activity)
		length, err := time.ParseDuration(lengthText)
		if err != nil || length < time.Second || !slices.Contains([]string{"watch", "play", "shuffle", "block"}, activity) {
			return fmt.Errorf("%q is not a phase; write one like: clean 60s watch", lines.Text())
		}
		results := make([]string, len(pairs))
		var both sync.WaitGroup
		for i, p := range pairs {
			both.Go(func() { results[i] = p.measure(ctx, length, activity) })
		}
		both.Wait()
		for i, p := range pairs {
			fmt.Printf("%-8s %-9s %s\n", label, p.transport, results[i])
		}
	}
	return nil
}
