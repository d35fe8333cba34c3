package deploy

import (
	"os"
	"slices"
	"strings"
	"testing"
)

func TestWithSteeringComposeGivesEachGatewayTheURLOfItsOwnPort(t *testing.T) {
	config := run(t, append(composeSecrets(), "AMBIT_PUBLIC_ORIGIN=wss://play.example.com"), tool(t, "docker-compose"), "--env-file", os.DevNull,
		"--file", root+"/docker-compose.yml", "--file", root+"/deploy/compose/steering.yml", "config", "--format", "json")
	type exposed struct {
		service
		Ports []struct {
			Target    int
			Published string
		}
	}
	services := fromJSON[struct{ Services map[string]exposed }](t, config).Services
	for name, port := range map[string]string{"gateway": "7721", "gateway-2": "7722"} {
		s := services[name]
		if s.Deploy.Replicas != 1 || len(s.Ports) != 1 || s.Ports[0].Target != 7700 || s.Ports[0].Published != port ||
			s.Environment["AMBIT_PUBLIC_URL"] != "wss://play.example.com:"+port+"/ws" {
			t.Errorf("%s is %+v", name, s)
		}
	}
}

func TestWithSteeringTheChartGivesEachGatewayItsURL(t *testing.T) {
	flags := []string{"--set", "gateway.steering.enabled=true"}
	var variables []string
	for _, variable := range render(t, flags...)["Deployment/ambit-gateway"].Spec.Template.Spec.Containers[0].Env {
		if variable.Name == "AMBIT_PUBLIC_URL" || variable.Name == "NODE_IP" {
			variables = append(variables, variable.Name+"="+variable.Value+variable.From.Field.Path)
		}
	}
	// Kubernetes expands only a variable that is defined earlier.
	if !slices.Equal(variables, []string{"NODE_IP=status.hostIP", "AMBIT_PUBLIC_URL=ws://$(NODE_IP):7720/ws"}) {
		t.Errorf("a gateway has %q", variables)
	}
	text := run(t, nil, tool(t, "helm"), append([]string{"template", "ambit", chartDir, "--kube-version", kubeVersion}, flags...)...)
	if !strings.Contains(text, "hostPort: 7720") {
		t.Error("the port is not opened on the machine")
	}
}
