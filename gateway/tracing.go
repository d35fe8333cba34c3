package gateway

import (
	"context"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"

	"github.com/ambit-net/ambit/internal/proto/clientpb"
	"github.com/ambit-net/ambit/internal/proto/nodepb"
)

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
