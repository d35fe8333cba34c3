package telemetry

import (
	"fmt"
	"io"
	"log/slog"

	"go.opentelemetry.io/otel"
)

// NewLogger returns a logger of a level (debug, info, warn or error) and a format (text or json).
func NewLogger(out io.Writer, level, format string) (*slog.Logger, error) {
	var least slog.Level
	if least.UnmarshalText([]byte(level)) != nil {
		return nil, fmt.Errorf("%q is not a log level; use debug, info, warn or error", level)
	}
	options := &slog.HandlerOptions{Level: least}
	switch format {
	case "text":
		return slog.New(slog.NewTextHandler(out, options)), nil
	case "json":
		return slog.New(slog.NewJSONHandler(out, options)), nil
	default:
		return nil, fmt.Errorf("%q is not a log format; use text or json", format)
	}
}

// CaptureLibraryLogs sends what libraries log by global means to log. It is for a program's main.
func CaptureLibraryLogs(log *slog.Logger) {
	slog.SetDefault(log)
	otel.SetErrorHandler(otel.ErrorHandlerFunc(func(err error) {
		log.Warn("telemetry was not exported; check the OTEL_ variables", "error", err)
	}))
}
