//go:build unix

package chaos

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/ambit-net/ambit/client"
	"github.com/ambit-net/ambit/internal/host/admin"
	"github.com/ambit-net/ambit/internal/test/testcluster"
)

func (c *cluster) startEconomyShard() *process {
	world, err := filepath.Abs(economyWorld)
	must(c.t, err)
	env := append(testcluster.Secrets(), asEconomy+"="+world, "AMBIT_NATS="+c.NATS[0].URL)
	shard := testcluster.Run(c.t, env, os.Args[0], "shard")
	shard.Ready()
	return shard
}

func TestTradersWhoCrossBordersLoseAndDoubleNothingWhateverIsKilledOrFrozen(t *testing.T) {
	t.Parallel()
	c := &cluster{Processes: testcluster.StartProcesses(t, economyWorld), t: t}
	c.shards = []*process{c.startEconomyShard(), c.startEconomyShard(), c.startEconomyShard()}
	listen := testcluster.FreeAddresses(t, 2)
	c.gateways = []*process{c.GatewayAt(listen[0]), c.GatewayAt(listen[1])}
	c.awaitWhole()
	brokers := startBrokers(t, c.urls()...)

	faults := choose(
		map[string][]syscall.Signal{"shard": {syscall.SIGKILL, syscall.SIGSTOP}, "gateway": {syscall.SIGKILL}},
		map[string][]syscall.Signal{
			"shard":   {syscall.SIGKILL, syscall.SIGSTOP, syscall.SIGTERM},
			"gateway": {syscall.SIGKILL, syscall.SIGSTOP},
			"NATS":    {syscall.SIGKILL, syscall.SIGSTOP},
		})
	for round := range choose(1, 6) {
		for _, role := range slices.Sorted(maps.Keys(faults)) {
			for _, signal := range faults[role] {
				during := brokers.startExport(c)
				c.economyVictim(role, round, listen).suffer(t, signal)
				measured(t, fmt.Sprintf("trades again once %s is back from signal %d", role, signal), brokers.progress(), 10*time.Second)
				c.awaitWhole()
				// An export that meets a fault may give up, but must not give a wrong world.
				if !during.check() {
					t.Logf("an export gave up at signal %d to %s: %s", signal, role, &during.process.Stderr)
				}
				brokers.awaitExport(c)
			}
		}
	}
	brokers.audit()
	brokers.awaitExport(c)
}

// economyVictim picks another shard and gateway in each round. Gateways come back at their addresses in listen.
func (c *cluster) economyVictim(role string, round int, listen []string) victim {
	shard, gateway := round%len(c.shards), round%len(c.gateways)
	return map[string]victim{
		"shard": {
			func() *process { return c.shards[shard] }, func() { c.shards[shard] = c.startEconomyShard() },
			func() bool { return c.agree(slices.Delete(slices.Clone(c.shards), shard, shard+1)) },
		},
		"gateway": {
			func() *process { return c.gateways[gateway] }, func() { c.gateways[gateway] = c.GatewayAt(listen[gateway]) },
			func() bool {
				status, err := admin.Client{Address: c.gateways[1-gateway].Ready()["admin"]}.Status(c.t.Context())
				return err == nil && len(status.Gateways) == 1
			},
		},
		"NATS": {
			func() *process { return c.NATS[0].Process }, c.NATS[0].Start,
			func() bool { return unready(c.gateways[0]) != "" && unready(c.shards[0]) != "" },
		},
	}[role]
}

// economyExport is a run of ambit export, and what had been acknowledged when it began.
type economyExport struct {
	t       *testing.T
	before  map[client.ID]account
	process *process
}

func (b *brokers) startExport(c *cluster) economyExport {
	before := b.acknowledged()
	return economyExport{b.t, before, ambit(b.t, "export", "--nats", c.NATS[0].URL)}
}

func (b *brokers) awaitExport(c *cluster) {
	b.t.Helper()
	eventually(b.t, "an export succeeds", func() bool { return b.startExport(c).check() })
}

// check reports whether the export succeeded, and fails the test if what it holds is wrong.
func (x economyExport) check() bool {
	x.t.Helper()
	if x.process.Wait() != 0 {
		return false
	}
	if err := checkEconomy(x.process.Stdout.String(), x.before); err != nil {
		x.t.Errorf("an export is wrong: %v\n%s", err, &x.process.Stdout)
	}
	return true
}

// checkEconomy wants all the gold and items in an export, and each trader once, with every acknowledged deal.
func checkEconomy(export string, before map[client.ID]account) error {
	var mistakes []error
	missing, gold, items := maps.Clone(before), 0, map[string]int{}
	for text := range strings.Lines(export) {
		var line struct {
			Kind, Type string
			ID         client.ID
			Fields     account
		}
		if err := json.Unmarshal([]byte(text), &line); err != nil {
			return err
		}
		if line.Kind != "entity" {
			continue
		}
		least, wanted := missing[line.ID]
		delete(missing, line.ID)
		if line.Type == "Trader" && (!wanted || line.Fields.Deals < least.Deals || line.Fields.Receipts < least.Receipts) {
			mistakes = append(mistakes, fmt.Errorf("trader %s is there twice, or is older than %+v", line.ID, least))
		}
		gold += line.Fields.Gold
		for kind, count := range line.Fields.Items {
			items[kind] += count
		}
	}
	if len(missing) > 0 {
		mistakes = append(mistakes, fmt.Errorf("it lacks %v", missing))
	}
	if gold != len(before)*startingGold {
		mistakes = append(mistakes, fmt.Errorf("it has %d gold", gold))
	}
	for _, kind := range itemKinds {
		if items[kind] != len(before)*startingItems {
			mistakes = append(mistakes, fmt.Errorf("it has %d of %s", items[kind], kind))
		}
	}
	return errors.Join(mistakes...)
}

// audit stops the brokers. Each trader must then have just what the replies said, so no ok and no refusal was false.
func (b *brokers) audit() {
	t := b.t
	t.Helper()
	eventually(t, "each kind of trade has been made, and has been refused", func() bool {
		b.mu.Lock()
		defer b.mu.Unlock()
		o := b.outcomes
		return min(o["transact ok"], o["transact conflict"], o["call ok"], o["call conflict"], o["pick up ok"], o["teleport ok"]) > 0
	})
	close(b.stopping)
	stopped := make(chan struct{})
	go func() {
		b.working.Wait()
		close(stopped)
	}()
	select {
	case <-stopped:
	case <-time.After(testcluster.Patience):
		t.Fatal("a trade has no outcome")
	}

	var (
		handOvers uint64
		touchAll  client.Transact
	)
	for id, want := range b.acknowledged() {
		record := get(t, b.server, client.Get{ID: id})
		got := account{Gold: int(record.Field("gold").Int()), Deals: int(record.Field("deals").Int()), Receipts: int(record.Field("receipts").Int())}
		must(t, record.Field("items").Decode(&got.Items))
		if !reflect.DeepEqual(got, want) || record.HandOvers == 0 {
			t.Errorf("trader %s has %+v after %d hand-overs, and by the replies it has %+v", id, got, record.HandOvers, want)
		}
		handOvers += record.HandOvers
		touchAll.Commands = append(touchAll.Commands, change{trader: id}.command())
	}
	t.Logf("%d hand-overs; replies: %v", handOvers, b.outcomes)
	for _, onMap := range economyMaps {
		if listed, err := settle(t, b.server, client.List{Map: onMap, Type: "Pouch"}); err != nil || len(listed.Entities) > 0 {
			t.Errorf("%d pouches are left on %s: %v", len(listed.Entities), onMap, err)
		}
	}
	// A lock that was left behind would keep this transaction from ever having an outcome.
	_, err := settle(t, b.server, client.WithKey("all traders", touchAll))
	must(t, err)
}

func TestTheCheckOfAnEconomyRejectsWhatIsLostDoubledOrOld(t *testing.T) {
	const sound = `{"kind":"entity","type":"Trader","id":"0000000000000001","fields":{"gold":20,"deals":3,"items":{"rope":2,"oil":2}}}
{"kind":"entity","type":"Pouch","id":"0000000000000002","fields":{"gold":10}}
`
	before := map[client.ID]account{1: {Deals: 3}}
	must(t, checkEconomy(sound, before))
	for name, export := range map[string]string{
		"lost gold":        strings.Replace(sound, `"gold":10`, `"gold":9`, 1),
		"a doubled item":   strings.Replace(sound, `"oil":2`, `"oil":3`, 1),
		"a lost deal":      strings.Replace(sound, `"deals":3`, `"deals":2`, 1),
		"a doubled trader": sound + `{"kind":"entity","type":"Trader","id":"0000000000000001"}`,
	} {
		if checkEconomy(export, before) == nil {
			t.Errorf("%s passed", name)
		}
	}
}
