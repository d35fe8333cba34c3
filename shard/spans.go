package shard

import (
	"context"
	"slices"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"

	"github.com/ambit-net/ambit/cluster"
	"github.com/ambit-net/ambit/internal/proto/nodepb"
)

const (
	traceparent = "traceparent"
	// tracesPerAppend bounds the traces that follow one append.
	tracesPerAppend = 64
)

// spans follows sampled commands and hand-overs through a grain. The grain does not say which of
// them it stores, so each is given the first append that begins after it, if one is due by then.
type spans struct {
	open []trace.Span
	// unstored are the traces that the next append belongs to.
	unstored []trace.SpanContext
	// appending means that an append is outstanding.
	appending bool
}

func (s *spans) received(tracer trace.Tracer, mail *cluster.Mail) {
	if mail.Trace != "" {
		s.follow(tracer, "hand_over.receive", mail.Trace, mail.Envelope.To)
	}
	for _, command := range mail.Envelope.GetCommands().GetCommands() {
		if command.Trace != "" {
			s.follow(tracer, "grain.command", command.Trace, mail.Envelope.To)
		}
	}
}

func (s *spans) follow(tracer trace.Tracer, name, parent, key string) {
	ctx := propagation.TraceContext{}.Extract(context.Background(), propagation.MapCarrier{traceparent: parent})
	_, span := tracer.Start(ctx, name, trace.WithSpanKind(trace.SpanKindConsumer), trace.WithAttributes(attribute.String("ambit.grain", key)))
	s.open = append(s.open, span)
	if len(s.unstored) < tracesPerAppend {
		s.unstored = append(s.unstored, span.SpanContext())
	}
}

// beginAppend starts the spans of an append.
func (s *spans) beginAppend(tracer trace.Tracer, bytes int) (started []trace.Span) {
	for _, parent := range s.unstored {
		_, span := tracer.Start(trace.ContextWithSpanContext(context.Background(), parent), "journal.append",
			trace.WithSpanKind(trace.SpanKindClient), trace.WithAttributes(attribute.Int("ambit.bytes", bytes)))
		started = append(started, span)
	}
	s.unstored, s.appending = nil, true
	return started
}

// flushed ends the spans of a step. While an append is outstanding, their writes may be in the next one.
func (s *spans) flushed() {
	endSpans(s.open, nil)
	s.open = nil
	if !s.appending {
		s.unstored = nil
	}
}

func endSpans(spans []trace.Span, err error) {
	for _, span := range spans {
		if err != nil {
			span.SetStatus(codes.Error, err.Error())
		}
		span.End()
	}
}

// traceHandOver begins a trace if the envelope holds a hand-over and is sampled, and returns its traceparent.
func traceHandOver(tracer trace.Tracer, envelope *nodepb.Envelope) string {
	if !slices.ContainsFunc(envelope.GetLetters().GetLetters(), func(l *nodepb.Letter) bool { return l.GetHandover() != nil }) {
		return ""
	}
	ctx, span := tracer.Start(context.Background(), "hand_over.send", trace.WithSpanKind(trace.SpanKindProducer),
		trace.WithAttributes(attribute.String("ambit.grain", envelope.From), attribute.String("ambit.to", envelope.To)))
	defer span.End()
	if !span.SpanContext().IsSampled() {
		return ""
	}
	carrier := propagation.MapCarrier{}
	propagation.TraceContext{}.Inject(ctx, carrier)
	return carrier[traceparent]
}
