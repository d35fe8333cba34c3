package deploy

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/ambit-net/ambit/internal/test/testcluster"
)

const (
	kubeVersion = "1.34.0"
	// otherValues takes the other branch of each choice in the chart.
	otherValues = "testdata/other-values.yaml"
)

// object has the parts of a Kubernetes object that these tests read.
type object struct {
	Kind     string
	Metadata struct{ Name string }
	Data     map[string]string
	Spec     struct {
		Replicas    int
		ServiceName string `yaml:"serviceName"`
		ClusterIP   string `yaml:"clusterIP"`
		Template    struct{ Spec pod }
		Claims      []struct{ Metadata struct{ Name string } } `yaml:"volumeClaimTemplates"`
		Groups      []struct{ Rules []alert }
		Ingress     []struct {
			From  []any
			Ports []struct{ Port int }
		}
	}
}

type pod struct {
	Containers []podContainer
	Volumes    []struct {
		Name      string
		ConfigMap struct{ Name string } `yaml:"configMap"`
	}
}

type podContainer struct {
	Image         string
	Command, Args []string
	Env           []struct {
		Name, Value string
		From        struct {
			Secret struct {
				Key      string
				Optional bool
			} `yaml:"secretKeyRef"`
			Field struct {
				Path string `yaml:"fieldPath"`
			} `yaml:"fieldRef"`
		} `yaml:"valueFrom"`
	}
	Ports []struct {
		Name   string
		Number int `yaml:"containerPort"`
	}
	Mounts []struct {
		Name string
		Path string `yaml:"mountPath"`
	} `yaml:"volumeMounts"`
	Startup   probe `yaml:"startupProbe"`
	Readiness probe `yaml:"readinessProbe"`
	Liveness  probe `yaml:"livenessProbe"`
}

type probe struct {
	Get struct{ Path, Port string } `yaml:"httpGet"`
}

// render returns the objects of a release called ambit, by kind and name.
func render(t *testing.T, flags ...string) map[string]object {
	text := run(t, nil, tool(t, "helm"), append([]string{"template", "ambit", chartDir, "--kube-version", kubeVersion}, flags...)...)
	objects := map[string]object{}
	for decoder := yaml.NewDecoder(strings.NewReader(text)); ; {
		var next object
		err := decoder.Decode(&next)
		if errors.Is(err, io.EOF) {
			return objects
		}
		check(t, err)
		objects[next.Kind+"/"+next.Metadata.Name] = next
	}
}

func TestTheChartPassesLint(t *testing.T) {
	for _, values := range []string{chartDir + "/values.yaml", otherValues} {
		run(t, nil, tool(t, "helm"), "lint", "--strict", "--kube-version", kubeVersion, "--values", values, chartDir)
	}
}

func TestOnlyTheClientsPortIsOpenToAll(t *testing.T) {
	for _, flags := range [][]string{nil, {"--set-json", "networkPolicy.adminFrom=[]"}} {
		objects, open := render(t, flags...), []string{}
		for _, role := range []string{"shard", "gateway", "nats"} {
			policy, ok := objects["NetworkPolicy/ambit-"+role]
			if !ok {
				t.Errorf("%s has no network policy", role)
			}
			for _, rule := range policy.Spec.Ingress {
				if len(rule.From) == 0 {
					open = append(open, fmt.Sprint(role, rule.Ports))
				}
			}
		}
		if !slices.Equal(open, []string{"gateway[{7700}]"}) {
			t.Errorf("with %v, anyone may reach %v", flags, open)
		}
	}
}

func TestAnOutsideNATSReplacesTheChartsAndGatewaysCanBeHeldBack(t *testing.T) {
	objects := render(t, "--values", otherValues)
	for name := range objects {
		if strings.HasSuffix(name, "-nats") || strings.HasPrefix(name, "Secret/") {
			t.Errorf("the chart makes %s", name)
		}
	}
	for role, version := range map[string]string{"shard": "2", "gateway": "1"} {
		spec := objects["Deployment/ambit-"+role].Spec.Template.Spec
		if image, world := spec.Containers[0].Image, spec.Volumes[0].ConfigMap.Name; image != "game:"+version || world != "world-"+version {
			t.Errorf("%s has the image %s and the world %s", role, image, world)
		}
	}
}

func TestEveryVariableOfTheChartIsOneThatNodesRead(t *testing.T) {
	objects := render(t, "--values", otherValues)
	for _, role := range []string{"shard", "gateway"} {
		help := run(t, nil, testcluster.Ambit(t), role, "--help")
		for _, variable := range objects["Deployment/ambit-"+role].Spec.Template.Spec.Containers[0].Env {
			name, ours := strings.CutPrefix(variable.Name, "AMBIT_")
			flag := "--" + strings.ToLower(strings.ReplaceAll(name, "_", "-")) + " "
			if ours && !strings.Contains(help, flag) && !strings.Contains(help, variable.Name) {
				t.Errorf("a %s does not read %s", role, variable.Name)
			}
		}
	}
}

func TestTheChartShipsTheAlertsAndTheDashboard(t *testing.T) {
	objects := render(t, "--set", "monitoring.operator=true,monitoring.dashboard=true")
	if groups := objects["PrometheusRule/ambit-monitoring"].Spec.Groups; len(groups) != 1 || !slices.Equal(groups[0].Rules, alerts(t)) {
		t.Errorf("the rules are %v", groups)
	}
	if objects["ConfigMap/ambit-monitoring"].Data["ambit.json"] != read(t, dashboardFile) {
		t.Error("the dashboard differs from its file")
	}
}
