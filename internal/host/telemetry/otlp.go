package telemetry

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"strings"

	"go.opentelemetry.io/otel/exporters/otlp/otlpmetric/otlpmetricgrpc"
	"go.opentelemetry.io/otel/exporters/otlp/otlpmetric/otlpmetrichttp"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracegrpc"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
)

const (
	overGRPC = "grpc"
	overHTTP = "http/protobuf"
	// defaultSampleRatio replaces the standard's default of tracing everything, which no game could afford.
	defaultSampleRatio = 0.001
)

// protocol says how the environment wants a signal, METRICS or TRACES, exported: empty for not at all.
// The exporters read the other OTEL_ variables themselves.
func protocol(signal string) (string, error) {
	setting := func(name string) string {
		return cmp.Or(os.Getenv("OTEL_EXPORTER_OTLP_"+signal+"_"+name), os.Getenv("OTEL_EXPORTER_OTLP_"+name))
	}
	exporter := os.Getenv("OTEL_" + signal + "_EXPORTER")
	wanted := strings.Contains(exporter, "otlp") || exporter == "" && setting("ENDPOINT") != ""
	if !wanted || strings.EqualFold(os.Getenv("OTEL_SDK_DISABLED"), "true") {
		return "", nil
	}
	chosen := cmp.Or(setting("PROTOCOL"), overHTTP)
	if chosen != overGRPC && chosen != overHTTP {
		return "", fmt.Errorf("OTEL_EXPORTER_OTLP_PROTOCOL is %q; use %s or %s", chosen, overHTTP, overGRPC)
	}
	return chosen, nil
}

func metricExporter(ctx context.Context) (sdkmetric.Exporter, error) {
	switch chosen, err := protocol("METRICS"); chosen {
	case overGRPC:
		return otlpmetricgrpc.New(ctx)
	case overHTTP:
		return otlpmetrichttp.New(ctx)
	default:
		return nil, err
	}
}

func spanExporter(ctx context.Context) (sdktrace.SpanExporter, error) {
	switch chosen, err := protocol("TRACES"); chosen {
	case overGRPC:
		return otlptracegrpc.New(ctx)
	case overHTTP:
		return otlptracehttp.New(ctx)
	default:
		return nil, err
	}
}

func sampling() []sdktrace.TracerProviderOption {
	if os.Getenv("OTEL_TRACES_SAMPLER") != "" {
		return nil
	}
	return []sdktrace.TracerProviderOption{sdktrace.WithSampler(sdktrace.ParentBased(sdktrace.TraceIDRatioBased(defaultSampleRatio)))}
}
