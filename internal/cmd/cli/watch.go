package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/ambit-net/ambit/internal/host/admin"
	"github.com/ambit-net/ambit/internal/process/wait"
)

const (
	watchEvery = 100 * time.Millisecond
	// watchPatience is how long a watch goes on asking a node that gives only errors. It outlasts a restart.
	watchPatience = time.Minute
)

// watchRun is one run of the watch command.
type watchRun struct {
	questionFlags
	onMap string
	cmd   *cobra.Command
}

func (p *Program) watch() *cobra.Command {
	w := &watchRun{}
	w.cmd = &cobra.Command{
		Use:   "watch ENTITY",
		Short: "Print what happens to an entity, and which rule or user caused it",
		Long: `Print a line for each change, call, timer, hand-over and refusal of an entity, with the rule or user that
caused it. ENTITY is an id, a name, or a user, whose entities are then all watched. The watch ends when they are gone.`,
		Example: p.Examples("watch north_gate", "watch ada --json", "watch boss --map dungeon/7"),
		Args:    Arguments(1, 1),
		RunE:    func(cmd *cobra.Command, args []string) error { return w.run(cmd.Context(), args[0]) },
	}
	w.cmd.Flags().StringVar(&w.onMap, "map", "", "look for the name on this `map` or instance only")
	return w.addTo(w.cmd)
}

func (w *watchRun) run(ctx context.Context, entity string) error {
	page, err := w.client.BeginWatch(ctx, entity, w.onMap)
	for wasLate := false; err == nil; {
		if page.Late && !wasLate {
			fmt.Fprintln(w.cmd.ErrOrStderr(), "waiting for the cluster to answer")
		}
		wasLate = page.Late
		if err := w.print(page); err != nil || page.Cursor == "" {
			return err
		}
		page, err = w.next(ctx, page.Cursor)
	}
	if ctx.Err() != nil {
		return nil
	}
	return err
}

// next polls until it has a page. It keeps its cursor through errors, so that no line is missed unawares.
func (w *watchRun) next(ctx context.Context, cursor string) (admin.WatchPage, error) {
	began := time.Now()
	for told := false; wait.For(ctx, watchEvery); told = true {
		page, err := w.client.PollWatch(ctx, cursor)
		if err == nil || ctx.Err() != nil || !admin.MayPass(err) || time.Since(began) > watchPatience {
			return page, err
		}
		if !told {
			fmt.Fprintf(w.cmd.ErrOrStderr(), "trying again for up to a minute: %v\n", err)
		}
	}
	return admin.WatchPage{}, ctx.Err()
}

func (w *watchRun) print(page admin.WatchPage) (err error) {
	out := w.cmd.OutOrStdout()
	for _, line := range page.Lines {
		if w.asJSON {
			err = json.NewEncoder(out).Encode(line)
		} else {
			line.Time = line.Time.Local()
			_, err = fmt.Fprintln(out, line)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
