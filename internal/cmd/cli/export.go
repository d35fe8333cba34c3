package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/ambit-net/ambit/internal/shard/archive"
	"github.com/ambit-net/ambit/internal/world"
)

// maxLossesShown keeps the report of a badly damaged store readable.
const maxLossesShown = 50

// exportRun is one run of the export command.
type exportRun struct {
	*Program
	from storeFlags
	out  string
}

func (p *Program) export() *cobra.Command {
	x := &exportRun{Program: p}
	cmd := &cobra.Command{
		Use:   "export [WORLD] (--nats URL | --data DIR)",
		Short: "Write a stored world as JSON lines",
		Long: `Write a stored world as JSON lines, to standard output or to --out. WORLD is needed only if the store holds several.

The export is the world at one moment, even while shards run. If the store has lost anything, it says what and fails.`,
		Example: p.Examples("export --data ./data --out world.jsonl", "export ./world --nats nats://127.0.0.1:4222 --out world.jsonl"),
		Args:    Arguments(0, 1),
		RunE:    x.run,
	}
	x.from.add(cmd.Flags())
	cmd.Flags().StringVar(&x.out, "out", "", "`file` to write, which is replaced only by a whole export")
	cmd.Flags().BoolVar(&x.from.salvage, "partial", false, "export what remains of a damaged store, and say what is missing")
	return cmd
}

func (x *exportRun) run(cmd *cobra.Command, args []string) error {
	if err := x.from.choose(); err != nil {
		return err
	}
	contents, err := x.scan(cmd.Context(), args)
	if err != nil {
		return err
	}
	for _, grain := range contents.Recovered {
		x.Log.Warn("an earlier release failed to read a journal and began it anew; the export has what it held before too, "+
			"so import it into a fresh store", "grain", grain)
	}
	if len(contents.Losses) > 0 && !x.from.salvage {
		return fmt.Errorf("the store is damaged, so nothing was exported; --partial exports what remains%s", listLosses(contents.Losses))
	}
	if _, err := os.Stat(x.out); err == nil && len(contents.Losses) > 0 {
		return fmt.Errorf("the store is damaged, and only a whole export replaces %s; give --out a new file", x.out)
	}
	write := func(out io.Writer) error { return contents.Write(cmd.Context(), time.Now(), out) }
	if x.out == "" {
		err = write(cmd.OutOrStdout())
	} else {
		err = replaceFile(x.out, write)
	}
	if err != nil {
		return err
	}
	if len(contents.Losses) > 0 {
		fmt.Fprintf(cmd.ErrOrStderr(), "the store is damaged, and the export has only what remains:%s\n", listLosses(contents.Losses))
	}
	x.Log.Info("exported", "entities", contents.Entities())
	return nil
}

func (x *exportRun) scan(ctx context.Context, args []string) (contents *archive.Contents, err error) {
	var w *world.World
	if len(args) > 0 || x.isGame() {
		w, err = x.LoadWorld(args)
		if err != nil {
			return nil, err
		}
	}
	// Opening a folder would make a store in it.
	if _, err := os.Stat(filepath.Join(x.from.data, "jetstream")); x.from.data != "" && err != nil {
		return nil, fmt.Errorf("%s holds no stored world; name the folder that dev was given as --data", x.from.data)
	}
	s, err := x.from.open(x.Log)
	if err != nil {
		return nil, err
	}
	defer s.close()
	name, err := s.worldName(ctx, w)
	if err != nil {
		return nil, err
	}
	conn, err := s.connect(ctx, name)
	if err != nil {
		return nil, err
	}
	contents, err = archive.ScanStore(ctx, conn, name, w)
	if err != nil {
		return nil, err
	}
	if server := s.config.Server; server != nil {
		contents.Losses = slices.Concat(server.Damage(), contents.Losses)
	}
	return contents, nil
}

func listLosses(losses []string) string {
	list := "\n  " + strings.Join(losses[:min(len(losses), maxLossesShown)], "\n  ")
	if len(losses) > maxLossesShown {
		list += fmt.Sprintf("\n  and %d more", len(losses)-maxLossesShown)
	}
	return list
}

// replaceFile changes the file at path only once all that write gives is on the disk. Only its owner may read it.
func replaceFile(path string, write func(io.Writer) error) error {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return fmt.Errorf("%s is not a plain file; leave out --out to write to standard output", path)
	}
	file, err := os.CreateTemp(filepath.Dir(path), "."+filepath.Base(path)+".*")
	if err != nil {
		return fmt.Errorf("cannot write %s: %w", path, err)
	}
	defer os.Remove(file.Name())
	if err := errors.Join(write(file), file.Sync(), file.Close()); err != nil {
		return err
	}
	return os.Rename(file.Name(), path)
}
