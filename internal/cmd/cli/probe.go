package cli

import (
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/spf13/cobra"
)

const (
	probeTimeout  = 2 * time.Second
	maxCauseBytes = 1 << 10
)

// probe is the health check of an image that has no shell and no curl.
func (p *program) probe() *cobra.Command {
	return &cobra.Command{
		Use:     "probe URL",
		Short:   "Exit with 0 if a URL answers 200",
		Example: p.examples("probe http://127.0.0.1:7701/readyz"),
		Hidden:  true,
		Args:    arguments(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			target, err := url.Parse(args[0])
			if err != nil || target.Host == "" || target.Scheme != "http" && target.Scheme != "https" {
				return usagef("%q is not an HTTP URL; write it like http://127.0.0.1:7701/readyz", args[0])
			}
			request, err := http.NewRequestWithContext(cmd.Context(), http.MethodGet, target.String(), nil)
			if err != nil {
				return err
			}
			// A bare transport, since a proxy from the environment would answer for the wrong machine.
			response, err := (&http.Client{Transport: &http.Transport{}, Timeout: probeTimeout}).Do(request)
			if err != nil {
				return err
			}
			defer response.Body.Close()
			if response.StatusCode != http.StatusOK {
				cause, _ := io.ReadAll(io.LimitReader(response.Body, maxCauseBytes))
				return fmt.Errorf("%s: %s", response.Status, strings.TrimSpace(string(cause)))
			}
			return nil
		},
	}
}
