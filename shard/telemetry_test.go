package shard

import (
	"slices"
	"testing"

	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.opentelemetry.io/otel/trace"

	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/relay"
)

func (r *rig) span(recorder *tracetest.SpanRecorder, name string, parent trace.SpanID) (id trace.SpanID) {
	r.Helper()
	r.until("there is a span "+name, func() bool {
		return slices.ContainsFunc(recorder.Ended(), func(s sdktrace.ReadOnlySpan) bool {
			id = s.SpanContext().SpanID()
			return s.Name() == name && s.Parent().SpanID() == parent
		})
	})
	return id
}

func TestTracesFollowCommandsAndHandOversToTheJournal(t *testing.T) {
	r := newRig(t, relay.ServerConfig{})
	recorder := tracetest.NewSpanRecorder()
	shards := r.cluster(2, Config{Tracer: sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(recorder))})
	r.ask(write("00-000102030405060708090a0b0c0d0e0f-0100000000000000-01"), key)
	r.span(recorder, "journal.append", r.span(recorder, "grain.command", trace.SpanID{1}))

	grains := keys(64)
	elsewhere := grains[slices.IndexFunc(grains, func(other string) bool { return shards[0].node.Owns(other) != shards[0].node.Owns(key) })]
	r.ask(query(&nodepb.Query{Kind: &nodepb.Query_ReadIndex{ReadIndex: elsewhere}}), key)
	r.span(recorder, "journal.append", r.span(recorder, "hand_over.receive", r.span(recorder, "hand_over.send", trace.SpanID{})))
}

func TestMetricsCountWhatTheShardHolds(t *testing.T) {
	r := newRig(t, relay.ServerConfig{})
	reader := sdkmetric.NewManualReader()
	r.start(Config{Standalone: true, Meter: sdkmetric.NewMeterProvider(sdkmetric.WithReader(reader))})
	r.ask(write(""), keys(3)...)
	r.ask(write(""), key)
	r.ask(query(&nodepb.Query{Kind: &nodepb.Query_Open{Open: true}}), key)
	r.until("the metrics show 3 groups, 4 entities, a tick and the appends", func() bool {
		var collected metricdata.ResourceMetrics
		r.must(reader.Collect(t.Context(), &collected))
		got := map[string]int64{}
		for _, scope := range collected.ScopeMetrics {
			for _, m := range scope.Metrics {
				switch data := m.Data.(type) {
				case metricdata.Gauge[int64]:
					got[m.Name] = data.DataPoints[0].Value
				case metricdata.Sum[int64]:
					got[m.Name] = data.DataPoints[0].Value
				case metricdata.Histogram[float64]:
					got[m.Name] = int64(data.DataPoints[0].Count)
				}
			}
		}
		return got["ambit.shard.groups"] == 3 && got["ambit.shard.entities"] == 4 &&
			got["ambit.shard.logic.skipped_ticks"] == 2 && got["ambit.shard.logic.panics"] == 3 &&
			got["ambit.shard.tick.duration"] == 1 && got["ambit.journal.append.duration"] >= 4
	})
}
