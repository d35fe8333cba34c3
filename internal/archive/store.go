package archive

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/ambit-net/ambit/internal/journal"
	"github.com/ambit-net/ambit/internal/nodepb"
	"github.com/ambit-net/ambit/internal/outline"
	"github.com/ambit-net/ambit/internal/space"
	"github.com/ambit-net/ambit/internal/world"
	"github.com/ambit-net/ambit/relay"
)

// loadLimit is how long the store may take over one journal.
const loadLimit = time.Minute

// ExportFrom exports the named world from NATS. Its files, if given and if they fit, serve in
// place of the store's outline.
func ExportFrom(ctx context.Context, conn *relay.Conn, name string, files *world.World, out io.Writer) (entities int, err error) {
	store, err := journal.Open(ctx, conn, journal.Config{World: name})
	if errors.Is(err, journal.ErrNoStore) {
		return 0, fmt.Errorf("the store holds no world named %s; leave out WORLD to export the one that it holds", name)
	} else if err != nil {
		return 0, err
	}
	defer store.Close()
	source := Source{World: name, Journals: impatient{store}}
	if files != nil && files.Fits(store.Fingerprint()) == nil {
		source.Outline = outline.Of(files)
	} else if source.Outline, err = outline.Decode(store.Outline()); err != nil {
		return 0, fmt.Errorf("%w; %s", err, newerWorld)
	}
	return Export(ctx, source, time.Now(), out)
}

// impatient gives up on a store that does not answer, where a shard would wait for ever.
type impatient struct{ *journal.Store }

func (s impatient) Load(ctx context.Context, key string) ([]*nodepb.Record, uint64, error) {
	ctx, cancel := context.WithTimeout(ctx, loadLimit)
	defer cancel()
	return s.Store.Load(ctx, key)
}

// ImportInto stores an archive in NATS, where its world must have no groups and no living node.
// If it fails midway, nodes refuse the store, and it can be run again.
func (a *Archive) ImportInto(ctx context.Context, conn *relay.Conn) error {
	living, err := conn.Living(ctx)
	if err != nil {
		return err
	} else if len(living) > 0 {
		return fmt.Errorf("the world %s is running, on %s; stop its shards and gateways first", a.world.Name, strings.Join(living, ", "))
	}
	config := journal.Config{World: a.world.Name, Joins: a.world.Joins, Outline: outline.Of(a.world).Encode()}
	return journal.Fill(ctx, conn, config, isGroup, func(store *journal.Store) error { return a.Store(ctx, time.Now(), store) })
}

// isGroup is false for the directory, which a shard writes to even if nobody ever uses it.
func isGroup(name string) bool {
	key, err := space.ParseKey(name)
	return err != nil || key.Kind != space.DirectoryGrain
}
