package bench

import (
	"bufio"
	"context"
	"errors"
	"net/http"
	"strconv"
	"strings"
)

// writesMetric counts what a shard has asked of JetStream that costs a sync.
const writesMetric = "ambit_journal_writes_total"

// storeTally counts the shards' writes to the store in the measured time.
type storeTally struct {
	// admins has the admin address of each process with a shard.
	admins []string
	writes float64
	err    error
}

// mark is called when the measured time begins and when it ends, and then leaves the difference in writes.
func (t *storeTally) mark() {
	total, err := t.read(context.Background())
	t.writes, t.err = total-t.writes, errors.Join(t.err, err)
}

func (t *storeTally) read(ctx context.Context) (total float64, err error) {
	for _, address := range t.admins {
		writes, err := readWrites(ctx, address)
		if err != nil {
			return 0, err
		}
		total += writes
	}
	return total, nil
}

func readWrites(ctx context.Context, admin string) (float64, error) {
	ctx, cancel := context.WithTimeout(ctx, joinTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+admin+"/metrics", nil)
	if err != nil {
		return 0, err
	}
	// Compressing would cost the server more than counting does.
	request.Header.Set("Accept-Encoding", "identity")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return 0, err
	}
	defer response.Body.Close()
	var total float64
	found := false
	for lines := bufio.NewScanner(response.Body); lines.Scan(); {
		if fields := strings.Fields(lines.Text()); len(fields) == 2 && strings.HasPrefix(fields[0], writesMetric) {
			writes, err := strconv.ParseFloat(fields[1], 64)
			total, found = total+writes, found || err == nil
		}
	}
	if !found {
		return 0, errors.New("a shard does not report " + writesMetric)
	}
	return total, nil
}
