// Package cli is the commands: flags, printing and exit codes. What they do lives in other packages.
// Each command has a file, and is listed in Ambit or Game.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/ambit-net/ambit/internal/host/telemetry"
	"github.com/ambit-net/ambit/internal/world/logic"
	"github.com/ambit-net/ambit/internal/world/spelling"
)

// program is what the commands of one binary share.
type program struct {
	name string
	// builtIn is the world of a command that is given none.
	builtIn fs.FS
	// game means that builtIn is the binary's own world, and not a demo for dev alone.
	game bool
	// logic runs in whichever world the binary is given.
	logic *logic.Declarations
	// log is set before a command runs.
	log *slog.Logger
}

// Ambit runs the ambit command on the process's arguments, and returns its exit code.
func Ambit(demo fs.FS) int {
	p := &program{name: "ambit", builtIn: demo}
	return p.run("Ambit replicates large shared game worlds",
		p.dev(), p.shard(), p.gateway(), p.nats(), p.init(), p.check(), p.gen(), p.token(), p.connect(), p.replay(), p.bench(), p.benchServer(), p.status(), p.explain(), p.export(), p.importWorld(), p.version())
}

// Game runs the commands of a game's own binary, and returns its exit code.
func Game(name string, world fs.FS, book *logic.Declarations) int {
	p := &program{name: name, builtIn: world, game: true, logic: book}
	return p.run("The servers of "+name,
		p.dev(), p.shard(), p.gateway(), p.nats(), p.token(), p.connect(), p.status(), p.explain(), p.export(), p.importWorld(), p.version())
}

// usageError is an error in how a command was called, which exits with 2.
type usageError struct{ error }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

// fileError is an error whose lines begin with a file and a line, as editors expect.
type fileError struct{ error }

func (p *program) run(summary string, commands ...*cobra.Command) int {
	var level, format string
	// Whatever fails before a command begins is a wrong call.
	begun := false
	root := &cobra.Command{
		Use:           p.name,
		Short:         summary,
		Long:          summary + ".\n\nEvery flag is also an environment variable: --nats is AMBIT_NATS.",
		Example:       p.examples("dev", "connect ws://127.0.0.1:7700/ws --user ada"),
		Version:       version(),
		SilenceErrors: true,
		SilenceUsage:  true,
		PersistentPreRunE: func(cmd *cobra.Command, _ []string) (err error) {
			if err = readEnvironment(cmd.Flags()); err != nil {
				return err
			}
			if p.log, err = telemetry.NewLogger(cmd.ErrOrStderr(), level, format); err != nil {
				return err
			}
			telemetry.CaptureLibraryLogs(p.log)
			begun = true
			return nil
		},
	}
	root.PersistentFlags().StringVar(&level, "log-level", "warn", "least `level` to log: debug, info, warn or error")
	root.PersistentFlags().StringVar(&format, "log-format", "text", "`format` of logs: text or json")
	root.SetFlagErrorFunc(suggestFlag)
	root.AddCommand(commands...)
	root.AddCommand(p.completion(), p.probe())

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	// A second signal ends the process at once.
	context.AfterFunc(ctx, stop)

	cmd, err := root.ExecuteContextC(ctx)
	switch {
	case err == nil:
		return 0
	case !begun || errors.As(err, &usageError{}):
		fmt.Fprintf(os.Stderr, "%s: %v\nSee %s --help.\n", cmd.CommandPath(), err, cmd.CommandPath())
		return 2
	case errors.As(err, &fileError{}):
		fmt.Fprintln(os.Stderr, err)
	default:
		fmt.Fprintf(os.Stderr, "%s: %v\n", cmd.CommandPath(), err)
	}
	return 1
}

func suggestFlag(cmd *cobra.Command, err error) error {
	unknown, isUnknown := errors.AsType[*pflag.NotExistError](err)
	if !isUnknown || unknown.GetSpecifiedShortnames() != "" {
		return err
	}
	var names []string
	cmd.Flags().VisitAll(func(flag *pflag.Flag) { names = append(names, flag.Name) })
	if nearest, found := spelling.Nearest(unknown.GetSpecifiedName(), names); found {
		return fmt.Errorf("%w; did you mean --%s?", err, nearest)
	}
	return err
}

// readEnvironment gives each flag that was not passed the value of its AMBIT_ variable.
func readEnvironment(flags *pflag.FlagSet) (failures error) {
	flags.VisitAll(func(flag *pflag.Flag) {
		name := "AMBIT_" + strings.ToUpper(strings.ReplaceAll(flag.Name, "-", "_"))
		value := os.Getenv(name)
		if value == "" || flag.Changed || flag.Annotations[cobra.FlagSetByCobraAnnotation] != nil {
			return
		}
		if err := flags.Set(flag.Name, value); err != nil {
			failures = errors.Join(failures, fmt.Errorf("%s: %w", name, err))
		}
	})
	return failures
}

// examples writes calls of this program for a command's help.
func (p *program) examples(calls ...string) string {
	prefix := "  " + p.name + " "
	return prefix + strings.Join(calls, "\n"+prefix)
}

// arguments checks their number, and on a mistake shows the command's form.
func arguments(least, most int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		switch {
		case len(args) < least:
			return fmt.Errorf("an argument is missing; the form is %s", cmd.UseLine())
		case len(args) > most:
			return fmt.Errorf("the argument %q is one too many; the form is %s", args[most], cmd.UseLine())
		}
		return nil
	}
}
