package cli

import (
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/ambit-net/ambit/internal/gateway/token"
)

func (p *program) token() *cobra.Command {
	var (
		claims token.Claims
		role   string
		ttl    time.Duration
	)
	cmd := &cobra.Command{
		Use:     "token --user USER",
		Short:   "Sign a token with AMBIT_TOKEN_SECRET",
		Example: p.examples("token --user ada", "token --user matchmaker --role server --maps 'lobby,dungeon/*' --ttl 24h"),
		Args:    arguments(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			if claims.User == "" {
				return usagef("a token names a user; pass --user")
			}
			if slices.Contains(claims.Maps, "") {
				return usagef("--maps holds an empty name; write it like lobby,dungeon/*")
			}
			if claims.Role, err = token.ParseRole(role); err != nil {
				return usageError{err}
			}
			if err := token.CheckSecret("AMBIT_TOKEN_SECRET", tokenSecret()); err != nil {
				return usageError{err}
			}
			claims.Expires = time.Now().Add(ttl)
			signed, err := token.Sign(tokenSecret(), claims)
			if err != nil {
				return usageError{err}
			}
			fmt.Fprintln(cmd.OutOrStdout(), signed)
			return nil
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&claims.User, "user", "", "the user's `name`")
	addRoleFlag(cmd, &role)
	flags.StringSliceVar(&claims.Maps, "maps", nil, "`maps` that the user may enter; dungeon/* is every copy (default every map that is not instanced)")
	flags.DurationVar(&ttl, "ttl", time.Hour, "how long the token lasts")
	flags.StringVar(&claims.Issuer, "issuer", "", "the iss `claim`")
	flags.StringSliceVar(&claims.Audience, "audience", nil, "the aud `claim`")
	return cmd
}

func addRoleFlag(cmd *cobra.Command, role *string) {
	cmd.Flags().StringVar(role, "role", "player", "the user's `role`: player, spectator or server")
	_ = cmd.RegisterFlagCompletionFunc("role", cobra.FixedCompletions([]string{"player", "spectator", "server"}, cobra.ShellCompDirectiveNoFileComp))
}
