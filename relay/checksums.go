package relay

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cespare/xxhash/v2"
)

// NATS mends a damaged file by dropping what it cannot read, and then serves the rest as if that were all.
// So a server that stops in good order writes down a checksum of each file of messages, and the next
// one compares them before NATS sees the folder.

const (
	checksumFileName = "seal.json"
	// damageFile remembers damage after NATS has been let at the files.
	damageFile = "damaged.txt"

	blockFiles = "jetstream/*/streams/*/msgs/*.blk"
	// indexFiles are rewritten by any server that changes their streams.
	indexFiles = "jetstream/*/streams/*/msgs/index.db"
)

// checksumFile has the checksums of files, by their paths in the folder.
type checksumFile struct {
	Blocks  map[string]uint64 `json:"blocks"`
	Indexes map[string]uint64 `json:"indexes"`
}

func measure(dir string) (checksumFile, error) {
	blocks, blocksErr := checksums(dir, blockFiles)
	indexes, indexesErr := checksums(dir, indexFiles)
	return checksumFile{blocks, indexes}, cmp.Or(blocksErr, indexesErr)
}

func listFiles(dir, pattern string) []string {
	names, _ := fs.Glob(os.DirFS(dir), pattern) // It fails only for a bad pattern.
	return names
}

func checksums(dir, pattern string) (map[string]uint64, error) {
	sums := map[string]uint64{}
	for _, name := range listFiles(dir, pattern) {
		file, err := os.DirFS(dir).Open(name)
		if err != nil {
			return nil, err
		}
		sum := xxhash.New()
		_, err = io.Copy(sum, file)
		if err := errors.Join(err, file.Close()); err != nil {
			return nil, err
		}
		sums[name] = sum.Sum64()
	}
	return sums, nil
}

func writeChecksums(dir string) error {
	s, err := measure(dir)
	if err != nil {
		return err
	}
	data, err := json.Marshal(s)
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(dir, checksumFileName), data, 0o600)
}

// findDamage says what is known to have happened to the folder's files since a server last stopped in it.
func findDamage(dir string) ([]string, error) {
	known, err := os.ReadFile(filepath.Join(dir, damageFile))
	if !errors.Is(err, fs.ErrNotExist) {
		return strings.Split(strings.TrimSpace(string(known)), "\n"), err
	}
	data, err := os.ReadFile(filepath.Join(dir, checksumFileName))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var written checksumFile
	if json.Unmarshal(data, &written) != nil {
		// The last server crashed, before or while it wrote the checksums.
		return nil, nil
	}
	found, err := measure(dir)
	if err != nil {
		return nil, err
	}
	return written.damageIn(found), nil
}

func (s checksumFile) damageIn(found checksumFile) (damage []string) {
	for _, name := range slices.Sorted(maps.Keys(s.Blocks)) {
		index := path.Join(path.Dir(name), "index.db")
		if sum, exists := found.Indexes[index]; exists && sum != s.Indexes[index] {
			// Another program, such as nats-server, has run on the folder since.
			continue
		}
		switch sum, exists := found.Blocks[name]; {
		case !exists:
			damage = append(damage, fmt.Sprintf("the file %s is missing", name))
		case sum != s.Blocks[name]:
			damage = append(damage, fmt.Sprintf("the file %s has changed since it was written", name))
		}
	}
	return damage
}

// checkFolder readies a folder for NATS, and returns its damage. Unless salvage is set, damage is an error.
func checkFolder(dir string, salvage bool) ([]string, error) {
	damage, err := findDamage(dir)
	switch {
	case err != nil:
		return nil, fmt.Errorf("cannot check the data folder: %w", err)
	case len(damage) > 0 && !salvage:
		return nil, damageError(dir, damage)
	case len(damage) > 0:
		return damage, rememberDamage(dir, damage)
	default:
		return nil, os.RemoveAll(filepath.Join(dir, checksumFileName))
	}
}

func rememberDamage(dir string, damage []string) error {
	return os.WriteFile(filepath.Join(dir, damageFile), []byte(strings.Join(damage, "\n")+"\n"), 0o600)
}

func damageError(dir string, damage []string) error {
	return fmt.Errorf("the store in %s is damaged: %s; restore a backup, or save what remains with ambit export --partial",
		dir, strings.Join(damage, ", and "))
}

// tombstoneBytes is the size of a record by which NATS keeps a sequence that has no message.
const tombstoneBytes = 30

// findLostEnds finds damage in a folder that had no checksums, once NATS has started on it. If a stream's index
// remembers later messages than its files hold, NATS says nothing, and begins a new file with one tombstone.
func findLostEnds(dir string, blocksBefore []string) (damage []string) {
	for _, name := range listFiles(dir, blockFiles) {
		info, err := os.Stat(filepath.Join(dir, name))
		if err == nil && info.Size() == tombstoneBytes && !slices.Contains(blocksBefore, name) {
			damage = append(damage, fmt.Sprintf("the last messages in %s are lost", path.Dir(name)))
		}
	}
	return damage
}
