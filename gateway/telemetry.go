package gateway

import (
	"context"
	"errors"
	"strings"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/metric/noop"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"

	"github.com/ambit-net/ambit/internal/gateway/view"
	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/proto/nodepb"
)

const instrumentation = "github.com/ambit-net/ambit/gateway"

// metrics reads the view's own counters when asked, so the hot path pays nothing for them.
type metrics struct {
	meter    metric.Meter
	refusals metric.Int64Counter
	delay    metric.Float64Histogram
	// updates is the view's count at the last sample of the delay.
	updates uint64
}

func newMetrics(provider metric.MeterProvider) (*metrics, error) {
	if provider == nil {
		provider = noop.NewMeterProvider()
	}
	m := &metrics{meter: provider.Meter(instrumentation)}
	var counterErr, histogramErr error
	m.refusals, counterErr = m.meter.Int64Counter("ambit.gateway.connections.refused",
		metric.WithDescription("Connections turned away or cut off, by cause."))
	m.delay, histogramErr = m.meter.Float64Histogram("ambit.gateway.delivery.delay", metric.WithUnit("s"),
		metric.WithDescription("From a group's tick to the frames that tell of it, sampled four times a second."),
		metric.WithExplicitBucketBoundaries(.005, .01, .015, .025, .05, .075, .1, .25, .5, 1, 2.5))
	if err := errors.Join(counterErr, histogramErr); err != nil {
		return nil, err
	}
	// An alert on a rate misses the first rise of a series that did not start at zero.
	for _, why := range causes {
		m.countRefusals(why, 0)
	}
	return m, nil
}

func (m *metrics) refused(why cause) { m.countRefusals(why, 1) }

func (m *metrics) countRefusals(why cause, n int64) {
	m.refusals.Add(context.Background(), n, metric.WithAttributes(attribute.String("cause", why.name)))
}

func (m *metrics) sampleDelay(stats view.Stats) {
	if stats.Updates != m.updates {
		m.updates = stats.Updates
		m.delay.Record(context.Background(), max(stats.DeliveryDelay.Seconds(), 0))
	}
}

// figures is what the core says of itself for the metrics.
type figures struct {
	view.Stats
	loadLevel int
}

// observe registers the metrics that are read from the core.
func (m *metrics) observe(read func() figures) error {
	var (
		failures error
		all      []metric.Observable
	)
	keep := func(instrument metric.Int64Observable, err error) metric.Int64Observable {
		failures, all = errors.Join(failures, err), append(all, instrument)
		return instrument
	}
	gauge := func(name, description string) metric.Int64Observable {
		return keep(m.meter.Int64ObservableGauge("ambit.gateway."+name, metric.WithDescription(description)))
	}
	counter := func(name, unit, description string) metric.Int64Observable {
		return keep(m.meter.Int64ObservableCounter("ambit.gateway."+name, metric.WithUnit(unit), metric.WithDescription(description)))
	}
	var (
		clients   = gauge("clients", "Clients that are logged in.")
		groups    = gauge("groups", "Groups that are followed.")
		entities  = gauge("entities", "Entities that are mirrored.")
		overload  = gauge("overload", "0 is normal, 1 and 2 shed distant detail, 3 also refuses connections.")
		frames    = counter("frames", "", "Frames sent to clients.")
		sent      = counter("sent", "By", "Bytes sent to clients.")
		updates   = counter("updates", "", "Changes of one entity sent to one client.")
		snapshots = counter("gap_snapshots", "", "Snapshots fetched because a delta was lost.")
		overruns  = counter("tick.overruns", "", "Ticks lost because a round of frames came late.")
		refusals  = counter("commands.refused", "", "Commands that failed, by cause.")
		steered   = counter("steered", "", "Clients steered away or taken over, and moves that were called off, by outcome.")
	)
	if failures != nil {
		return failures
	}
	_, err := m.meter.RegisterCallback(func(_ context.Context, o metric.Observer) error {
		stats := read()
		o.ObserveInt64(clients, int64(stats.Clients))
		o.ObserveInt64(groups, int64(stats.Groups))
		o.ObserveInt64(entities, int64(stats.Entities))
		o.ObserveInt64(overload, int64(stats.loadLevel))
		o.ObserveInt64(frames, int64(stats.Frames))
		o.ObserveInt64(sent, int64(stats.Bytes))
		o.ObserveInt64(updates, int64(stats.Updates))
		for outcome, n := range map[string]uint64{
			"departed": stats.Steering.Departed, "arrived": stats.Steering.Arrived, "called_off": stats.Steering.CalledOff,
		} {
			o.ObserveInt64(steered, int64(n), metric.WithAttributes(attribute.String("outcome", outcome)))
		}
		o.ObserveInt64(snapshots, int64(stats.GapSnapshots))
		o.ObserveInt64(overruns, int64(stats.Overruns))
		for number := range clientpb.Code_name {
			if code := clientpb.Code(number); code != clientpb.Code_CODE_UNSPECIFIED {
				o.ObserveInt64(refusals, int64(stats.Refusals[code]), metric.WithAttributes(attribute.String("cause", codeName(code))))
			}
		}
		return nil
	}, all...)
	return err
}

func codeName(code clientpb.Code) string {
	return strings.ToLower(strings.TrimPrefix(code.String(), "CODE_"))
}

// traceCommands returns the view's hook that begins a sampled command's trace, or nil with no provider.
func traceCommands(provider trace.TracerProvider) func(*nodepb.Command) func(*clientpb.Failure) {
	if provider == nil {
		return nil
	}
	tracer, kind := provider.Tracer(instrumentation), trace.WithSpanKind(trace.SpanKindServer)
	return func(command *nodepb.Command) func(*clientpb.Failure) {
		ctx, span := tracer.Start(context.Background(), "gateway.command", kind)
		if !span.IsRecording() {
			return nil
		}
		span.SetAttributes(attribute.String("ambit.op", command.GetBody().Spec().Name))
		carrier := propagation.MapCarrier{}
		propagation.TraceContext{}.Inject(ctx, carrier)
		command.Trace = carrier.Get("traceparent")
		return func(failure *clientpb.Failure) {
			if failure != nil {
				span.SetStatus(codes.Error, codeName(failure.Code))
			}
			span.End()
		}
	}
}
