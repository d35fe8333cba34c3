package deploy

import (
	"fmt"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"
	"go.yaml.in/yaml/v3"

	"github.com/ambit-net/ambit/client"
	"github.com/ambit-net/ambit/internal/test/testcluster"
)

type alert struct{ Alert, Expr string }

func alerts(t *testing.T) (all []alert) {
	var file struct{ Groups []struct{ Rules []alert } }
	check(t, yaml.Unmarshal([]byte(read(t, alertsFile)), &file))
	for _, group := range file.Groups {
		all = append(all, group.Rules...)
	}
	return all
}

// panelQueries returns the dashboard's queries as Grafana would send them.
func panelQueries(t *testing.T) (queries []string) {
	variables := strings.NewReplacer("$__rate_interval", "1m", "$namespace", ".*")
	type panel struct{ Targets []struct{ Expr string } }
	for _, panel := range fromJSON[struct{ Panels []panel }](t, read(t, dashboardFile)).Panels {
		for _, target := range panel.Targets {
			queries = append(queries, variables.Replace(target.Expr))
		}
	}
	return queries
}

// provokeRefusals brings out the series that appear with their first failure.
func provokeRefusals(t *testing.T, url, natsURL string) {
	t.Helper()
	if c, err := client.Dial(testcluster.Context(t), url, client.Options{Token: "mistyped"}); err == nil {
		c.Close()
		t.Fatal("a bad token was taken")
	}
	conn, err := nats.Connect(natsURL)
	check(t, err)
	defer conn.Close()
	check(t, conn.Publish("ambit.demo.beacon", []byte{0xff}))
	check(t, conn.Flush())
}

func TestAlertsAndPanelsNameOnlyMetricsThatNodesExpose(t *testing.T) {
	t.Parallel()
	cluster := testcluster.StartProcesses(t, root+"/internal/cmd/demo/world")
	shard, gateway := cluster.Shard().Ready(), cluster.Gateway().Ready()
	replayThrough(t, gateway["url"])
	provokeRefusals(t, gateway["url"], cluster.NATS[0].URL)

	queries := panelQueries(t)
	for _, rule := range alerts(t) {
		queries = append(queries, rule.Expr)
	}
	names := regexp.MustCompile(`\b(ambit|go|process)_\w+`).FindAllString(strings.Join(queries, " "), -1)
	await(t, func() error {
		fromShard, _ := get(shard["admin"] + "/metrics")
		fromGateway, _ := get(gateway["admin"] + "/metrics")
		exposed := fromShard + fromGateway
		for _, name := range names {
			if !strings.Contains(exposed, "\n"+name+"{") && !strings.Contains(exposed, "\n"+name+" ") {
				return fmt.Errorf("no node exposes %s", name)
			}
		}
		return nil
	})
}

func TestEveryAlertIsExplainedAndHasItsCases(t *testing.T) {
	manual, cases := read(t, root+"/docs/operations.md"), read(t, "testdata/alerts_test.yml")
	for _, rule := range alerts(t) {
		if !strings.Contains(manual, "| `"+rule.Alert+"` |") {
			t.Errorf("docs/operations.md lacks %s", rule.Alert)
		}
		if strings.Count(cases, `alertname="`+rule.Alert+`"`) < 2 {
			t.Errorf("%s needs a case that fires it and one that does not", rule.Alert)
		}
	}
}

func TestAlertsFireOnFaultsAndNotOnNearMisses(t *testing.T) {
	promtool := tool(t, "promtool")
	run(t, nil, promtool, "check", "rules", alertsFile)
	run(t, nil, promtool, "test", "rules", "testdata/alerts_test.yml")
	config := strings.ReplaceAll(read(t, root+"/deploy/compose/prometheus.yml"), "/etc/ambit/alerts.yml", "'*.rules'")
	run(t, nil, promtool, "check", "config", write(t, t.TempDir(), "prometheus.yml", config))
}

// monitor asks a running Prometheus.
type monitor struct {
	t   *testing.T
	url string
}

// value returns the first value of a query's result.
func (m monitor) value(query string) (any, error) {
	answer, err := get(m.url + "/api/v1/query?query=" + url.QueryEscape(query))
	if err != nil {
		return nil, err
	}
	type series struct{ Value [2]any }
	result := fromJSON[struct{ Data struct{ Result []series } }](m.t, answer).Data.Result
	if len(result) == 0 {
		return nil, fmt.Errorf("%s has no data", query)
	}
	return result[0].Value[1], nil
}

func (m monitor) awaitValue(query, want string) {
	m.t.Helper()
	await(m.t, func() error {
		got, err := m.value(query)
		if err == nil && got != want {
			err = fmt.Errorf("%s is %v, not %s", query, got, want)
		}
		return err
	})
}

func (m monitor) checkRulesAndPanels() {
	m.t.Helper()
	for _, query := range panelQueries(m.t) {
		await(m.t, func() error {
			_, err := m.value(query)
			return err
		})
	}
	rules, err := get(m.url + "/api/v1/rules")
	if check(m.t, err); strings.Count(rules, `"health":"ok"`) != len(alerts(m.t)) {
		m.t.Errorf("some rules fail on real metrics: %s", rules)
	}
}
