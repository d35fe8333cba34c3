package cli

import (
	"github.com/spf13/cobra"

	"github.com/ambit-net/ambit/client"
	"github.com/ambit-net/ambit/internal/cmd/connect"
	"github.com/ambit-net/ambit/internal/gateway/token"
)

func (p *program) connect() *cobra.Command {
	var options connect.Options
	cmd := &cobra.Command{
		Use:   "connect URL",
		Short: "Be a client that speaks JSON lines",
		Long: `Read commands from standard input and print events, one JSON object a line.

It runs until its input ends and every reply is in, and reconnects by itself.`,
		Example: p.examples("connect wss://play.example.com/ws --token \"$TOKEN\"") +
			"\n  echo '{\"op\":\"list\",\"map\":\"meadow\"}' | " + p.name + " connect ws://127.0.0.1:7700/ws --user ops --role server",
		Args: arguments(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			options.URL = args[0]
			if err := checkGatewayURL(options.URL); err != nil {
				return err
			}
			if options.Token == "" && options.User == "" {
				return usagef("say who connects: pass --token, or --user if the gateway is that of %s dev", p.name)
			}
			if _, err := token.ParseRole(options.Role); err != nil {
				return usageError{err}
			}
			err := connect.Run(cmd.Context(), options, cmd.InOrStdin(), cmd.OutOrStdout())
			if cmd.Context().Err() != nil {
				return nil
			}
			return err
		},
	}
	cmd.Flags().StringVar(&options.Token, "token", "", "the `JWT` to log in with")
	cmd.Flags().StringVar(&options.User, "user", "", "the `name` to log in with at a dev gateway, in place of a token")
	addRoleFlag(cmd, &options.Role)
	return cmd
}

// checkGatewayURL lets the SDK judge a URL, without dialling it.
func checkGatewayURL(url string) error {
	c, err := client.New(url, client.Options{})
	if err != nil {
		return usageError{err}
	}
	c.Close()
	return nil
}
