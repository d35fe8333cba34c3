package telemetry_test

import (
	"context"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"

	metricservice "go.opentelemetry.io/proto/otlp/collector/metrics/v1"
	traceservice "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"

	"github.com/ambit-net/ambit/client"
	"github.com/ambit-net/ambit/internal/test/testcluster"
)

// collector is an OTLP endpoint.
type collector struct {
	traceservice.UnimplementedTraceServiceServer
	mu sync.Mutex
	// traces holds each trace's spans, as service/name.
	traces  map[string][]string
	metrics []string
}

func (c *collector) Export(_ context.Context, request *traceservice.ExportTraceServiceRequest) (*traceservice.ExportTraceServiceResponse, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, node := range request.ResourceSpans {
		service := ""
		for _, attribute := range node.Resource.Attributes {
			if attribute.Key == "service.name" {
				service = attribute.Value.GetStringValue()
			}
		}
		for _, scope := range node.ScopeSpans {
			for _, span := range scope.Spans {
				c.traces[string(span.TraceId)] = append(c.traces[string(span.TraceId)], service+"/"+span.Name)
			}
		}
	}
	return &traceservice.ExportTraceServiceResponse{}, nil
}

type metricCollector struct {
	metricservice.UnimplementedMetricsServiceServer
	*collector
}

func (c metricCollector) Export(_ context.Context, request *metricservice.ExportMetricsServiceRequest) (*metricservice.ExportMetricsServiceResponse, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, node := range request.ResourceMetrics {
		for _, scope := range node.ScopeMetrics {
			for _, metric := range scope.Metrics {
				c.metrics = append(c.metrics, metric.Name)
			}
		}
	}
	return &metricservice.ExportMetricsServiceResponse{}, nil
}

func (c *collector) serveHTTP(t *testing.T) string {
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		var spans traceservice.ExportTraceServiceRequest
		var metrics metricservice.ExportMetricsServiceRequest
		switch {
		case r.URL.Path == "/v1/traces" && proto.Unmarshal(body, &spans) == nil:
			_, _ = c.Export(r.Context(), &spans)
		case r.URL.Path == "/v1/metrics" && proto.Unmarshal(body, &metrics) == nil:
			_, _ = metricCollector{collector: c}.Export(r.Context(), &metrics)
		}
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func (c *collector) serveGRPC(t *testing.T) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	server := grpc.NewServer()
	traceservice.RegisterTraceServiceServer(server, c)
	metricservice.RegisterMetricsServiceServer(server, metricCollector{collector: c})
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(server.Stop)
	return "http://" + listener.Addr().String()
}

func (c *collector) hasTrace(spans ...string) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, trace := range c.traces {
		if !slices.ContainsFunc(spans, func(span string) bool { return !slices.Contains(trace, span) }) {
			return true
		}
	}
	return false
}

func TestOneTraceFollowsACommandFromGatewayToJournal(t *testing.T) {
	for protocol, serve := range map[string]func(*collector, *testing.T) string{"http/protobuf": (*collector).serveHTTP, "grpc": (*collector).serveGRPC} {
		t.Run(protocol, func(t *testing.T) {
			c := &collector{traces: map[string][]string{}}
			t.Setenv("OTEL_EXPORTER_OTLP_ENDPOINT", serve(c, t))
			t.Setenv("OTEL_EXPORTER_OTLP_PROTOCOL", protocol)
			t.Setenv("OTEL_TRACES_SAMPLER", "always_on")
			t.Setenv("OTEL_BSP_SCHEDULE_DELAY", "10")
			t.Setenv("OTEL_METRIC_EXPORT_INTERVAL", "100")
			cluster := testcluster.Start(t, testcluster.Config{})
			testcluster.Do(t, cluster.Dial("ops", "server"), client.Spawn{Type: "Barrel", Map: "caves"})

			testcluster.Eventually(t, "the command's trace has arrived", func() bool {
				return c.hasTrace("ambit-gateway/gateway.command", "ambit-shard/grain.command", "ambit-shard/journal.append")
			})
			testcluster.Eventually(t, "both nodes' metrics have arrived", func() bool {
				c.mu.Lock()
				defer c.mu.Unlock()
				return slices.Contains(c.metrics, "ambit.gateway.clients") && slices.Contains(c.metrics, "ambit.shard.groups")
			})
		})
	}
}
