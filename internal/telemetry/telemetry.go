// Package telemetry sets up logs, metrics and traces. It knows nothing of what they measure,
// and installs no global provider, so one process may hold many nodes.
package telemetry

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"go.opentelemetry.io/otel/attribute"
	otelprometheus "go.opentelemetry.io/otel/exporters/prometheus"
	"go.opentelemetry.io/otel/metric"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"
)

// flushTimeout bounds the last export, so that a dead collector cannot hold up an exit.
const flushTimeout = 2 * time.Second

// Telemetry gathers what the nodes behind one admin address measure.
type Telemetry struct {
	registry *prometheus.Registry
	log      *slog.Logger

	mu        sync.Mutex
	shutdowns []func(context.Context) error
}

// Providers is what one node measures with.
type Providers struct {
	Meter metric.MeterProvider
	// Tracer is nil unless traces are exported.
	Tracer trace.TracerProvider
}

// New returns a Telemetry with the Go runtime's and the process's metrics.
func New(log *slog.Logger) *Telemetry {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return &Telemetry{registry: registry, log: log}
}

// Node returns the providers of a shard or a gateway. Its metrics carry its name as the label node.
func (t *Telemetry) Node(role, name string) (Providers, error) {
	ctx := context.Background()
	about, err := resource.New(ctx,
		resource.WithAttributes(attribute.String("service.name", "ambit-"+role), attribute.String("service.instance.id", name)),
		resource.WithFromEnv())
	if err != nil {
		return Providers{}, fmt.Errorf("OTEL_RESOURCE_ATTRIBUTES: %w", err)
	}
	scraped, err := otelprometheus.New(
		otelprometheus.WithRegisterer(prometheus.WrapRegistererWith(prometheus.Labels{"node": name}, t.registry)),
		otelprometheus.WithoutScopeInfo(), otelprometheus.WithoutTargetInfo())
	if err != nil {
		return Providers{}, err
	}
	options := []sdkmetric.Option{sdkmetric.WithResource(about), sdkmetric.WithReader(scraped)}
	metrics, err := metricExporter(ctx)
	if err != nil {
		return Providers{}, err
	}
	if metrics != nil {
		options = append(options, sdkmetric.WithReader(sdkmetric.NewPeriodicReader(metrics)))
	}
	meter := sdkmetric.NewMeterProvider(options...)
	t.onClose(meter.Shutdown)

	spans, err := spanExporter(ctx)
	if err != nil || spans == nil {
		return Providers{Meter: meter}, err
	}
	tracer := sdktrace.NewTracerProvider(append(sampling(), sdktrace.WithResource(about), sdktrace.WithBatcher(spans))...)
	t.onClose(tracer.Shutdown)
	return Providers{Meter: meter, Tracer: tracer}, nil
}

func (t *Telemetry) onClose(shutdown func(context.Context) error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.shutdowns = append(t.shutdowns, shutdown)
}

// Metrics serves every node's metrics in Prometheus's format.
func (t *Telemetry) Metrics() http.Handler {
	return promhttp.HandlerFor(t.registry, promhttp.HandlerOpts{MaxRequestsInFlight: 8})
}

// Close exports what is left.
func (t *Telemetry) Close() {
	t.mu.Lock()
	defer t.mu.Unlock()
	ctx, cancel := context.WithTimeout(context.Background(), flushTimeout)
	defer cancel()
	var failures error
	for _, shutdown := range t.shutdowns {
		failures = errors.Join(failures, shutdown(ctx))
	}
	t.shutdowns = nil
	if failures != nil {
		t.log.Warn("the last telemetry was not exported; check OTEL_EXPORTER_OTLP_ENDPOINT", "error", failures)
	}
}
