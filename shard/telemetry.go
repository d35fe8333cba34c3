package shard

import (
	"context"
	"errors"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"
	metricnoop "go.opentelemetry.io/otel/metric/noop"
	"go.opentelemetry.io/otel/trace"
	tracenoop "go.opentelemetry.io/otel/trace/noop"
)

const scope = "ambit/shard"

// telemetry holds a shard's instruments. None has a label for an entity, user, group or instance.
type telemetry struct {
	tracer   trace.Tracer
	meter    metric.Meter
	observer metric.Registration

	tickTime                                      metric.Float64Histogram
	overruns, migrations, fenced, panics, dropped metric.Int64Counter
	handOvers, skippedTicks, logicPanics          metric.Int64Counter
}

func newTelemetry(cfg Config) (*telemetry, error) {
	if cfg.Meter == nil {
		cfg.Meter = metricnoop.NewMeterProvider()
	}
	if cfg.Tracer == nil {
		cfg.Tracer = tracenoop.NewTracerProvider()
	}
	t := &telemetry{tracer: cfg.Tracer.Tracer(scope), meter: cfg.Meter.Meter(scope)}
	var errs, err error
	counter := func(name, description string) metric.Int64Counter {
		made, err := t.meter.Int64Counter("ambit.shard."+name, metric.WithDescription(description))
		errs = errors.Join(errs, err)
		return made
	}
	t.overruns = counter("tick.overruns", "Ticks that ended after the next was due.")
	t.migrations = counter("moves", "Grains that were moved to another shard with their state.")
	t.handOvers = counter("hand_overs", "Hand-overs between groups.")
	t.fenced = counter("fenced", "Activations that were dropped because another had taken over.")
	t.panics = counter("panics", "Activations that were dropped because they panicked.")
	t.skippedTicks = counter("logic.skipped_ticks", "Ticks that game logic missed because an earlier one overran.")
	t.logicPanics = counter("logic.panics", "Panics in game logic, which its group survived.")
	t.dropped = counter("dropped", "Messages to grains that were dropped, by cause.")
	t.tickTime, err = t.meter.Float64Histogram("ambit.shard.tick.duration", metric.WithUnit("s"),
		metric.WithDescription("How long one tick of one group took."),
		metric.WithExplicitBucketBoundaries(.00001, .00005, .0001, .00025, .0005, .001, .0025, .005, .01, .025, .05, .1, .5))
	if err := errors.Join(errs, err); err != nil {
		return nil, err
	}
	// An alert on a rate misses the first rise of a series that did not start at zero.
	for _, started := range []metric.Int64Counter{t.overruns, t.migrations, t.handOvers, t.fenced, t.panics, t.skippedTicks, t.logicPanics} {
		started.Add(context.Background(), 0)
	}
	for _, cause := range []string{"broken", "hops", "late", "mailbox_full", "no_memory", "no_shard", "unknown_grain", "unreachable"} {
		t.dropped.Add(context.Background(), 0, metric.WithAttributes(attribute.String("cause", cause)))
	}
	return t, nil
}

func (t *telemetry) observe(s *Shard) error {
	var errs error
	gauge := func(name, description string) metric.Int64ObservableGauge {
		made, err := t.meter.Int64ObservableGauge("ambit.shard."+name, metric.WithDescription(description))
		errs = errors.Join(errs, err)
		return made
	}
	var (
		groups   = gauge("groups", "Active cell and map grains.")
		entities = gauge("entities", "Entities in active groups.")
		members  = gauge("members", "Shards that take grains, as this one sees it.")
		cutLinks = gauge("cut_links", "Other shards that this one reaches only through NATS, by the link that is cut.")
		blocked  = gauge("logic.blocked", "Runs of a rule that have gone on for over a second, by rule.")
		held     = gauge("logic.held", "Active groups that hold a rule back, by rule.")

		overrides = gauge("balance.overrides", "Blocks and grains that are placed by load, and not by hashing.")
		balancer  = gauge("balance.leader", "1 on the shard that writes the overrides, and otherwise 0.")
	)
	changes, err := t.meter.Int64ObservableCounter("ambit.shard.balance.changes",
		metric.WithDescription("Overrides that this shard has made, changed or dropped."))
	if err := errors.Join(errs, err); err != nil {
		return err
	}
	t.observer, errs = t.meter.RegisterCallback(func(_ context.Context, o metric.Observer) error {
		status := s.status()
		o.ObserveInt64(groups, int64(status.Groups))
		o.ObserveInt64(entities, int64(status.Entities))
		o.ObserveInt64(members, int64(s.Members()))
		rpc, gossip := s.node.CutLinks()
		o.ObserveInt64(cutLinks, int64(rpc), metric.WithAttributes(attribute.String("link", "rpc")))
		o.ObserveInt64(cutLinks, int64(gossip), metric.WithAttributes(attribute.String("link", "gossip")))
		s.watchdog.observe(o, blocked, held)
		balancing, leads := s.node.BalanceStats(), int64(0)
		if balancing.Balancer {
			leads = 1
		}
		o.ObserveInt64(overrides, int64(balancing.Overrides))
		o.ObserveInt64(changes, int64(balancing.Changes))
		o.ObserveInt64(balancer, leads)
		return nil
	}, groups, entities, members, cutLinks, blocked, held, overrides, changes, balancer)
	return errs
}

func (t *telemetry) drop(cause string) {
	t.dropped.Add(context.Background(), 1, metric.WithAttributes(attribute.String("cause", cause)))
}

func (t *telemetry) close() {
	if t.observer != nil {
		_ = t.observer.Unregister()
	}
}
