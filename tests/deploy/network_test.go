package deploy

import (
	"fmt"
	"math"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/miekg/dns"

	"github.com/ambit-net/ambit/internal/cmd/replay"
	"github.com/ambit-net/ambit/internal/test/testcluster"
)

const dockerResolver = "127.0.0.11"

// network stands in for a container engine. Each container is a process with a loopback IP of its own, so ports
// stay as they are written. Only hosts and mounted paths are translated.
type network struct {
	t        *testing.T
	subnet   string
	resolver string

	mu    sync.Mutex
	last  int
	names map[string][]string
}

// container is what an engine would be asked to run.
type container struct {
	*testcluster.Process
	ip      string
	command []string
	env     map[string]string
	// mounts maps a path in the container to a file or folder.
	mounts map[string]string
	// resolves means that it asks Docker's name server for names itself.
	resolves bool
}

func newNetwork(t *testing.T) *network {
	n := &network{t: t, subnet: fmt.Sprintf("127.%d.%d.", 1+rand.IntN(250), rand.IntN(250)), names: map[string][]string{}}
	socket, err := net.ListenPacket("udp", n.address()+":0")
	if err != nil {
		lacking(t, "loopback addresses besides 127.0.0.1")
	}
	t.Cleanup(func() { _ = socket.Close() })
	n.resolver = socket.LocalAddr().String()
	go func() { _ = dns.ActivateAndServe(nil, socket, n) }()
	return n
}

// address returns a new IP, and lists it under some names.
func (n *network) address(names ...string) string {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.last++
	ip := fmt.Sprint(n.subnet, n.last)
	for _, name := range names {
		n.names[name] = append(n.names[name], ip)
	}
	return ip
}

func (n *network) lookup(name string) []string {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.names[name]
}

func (n *network) ServeDNS(w dns.ResponseWriter, query *dns.Msg) {
	reply := new(dns.Msg).SetReply(query)
	for _, question := range query.Question {
		for _, ip := range n.lookup(strings.TrimSuffix(question.Name, ".")) {
			header := dns.RR_Header{Name: question.Name, Rrtype: dns.TypeA, Class: dns.ClassINET, Ttl: 600}
			reply.Answer = append(reply.Answer, &dns.A{Hdr: header, A: net.ParseIP(ip)})
		}
	}
	_ = w.WriteMsg(reply)
}

var (
	hostAndPort  = regexp.MustCompile(`[a-z0-9][a-z0-9.-]*:\d+\b`)
	absolutePath = regexp.MustCompile(`(^|[\s="])/[\w./-]+`)
)

// translate fails on a host that the deployment does not have, so no process is ever sent off this machine.
func (n *network) translate(c *container, text string) string {
	text = hostAndPort.ReplaceAllStringFunc(text, func(address string) string {
		host, port, _ := strings.Cut(address, ":")
		ips := n.lookup(host)
		switch {
		case host == "0.0.0.0" || host == "127.0.0.1":
			return c.ip + ":" + port
		case host == dockerResolver:
			return n.resolver
		case strings.HasPrefix(host, n.subnet) || c.resolves && len(ips) > 0:
			return address
		case len(ips) == 0:
			n.t.Fatalf("%s names no part of the deployment", address)
		}
		return ips[0] + ":" + port
	})
	return absolutePath.ReplaceAllStringFunc(text, func(found string) string {
		before, path, _ := strings.Cut(found, "/")
		for target, source := range c.mounts {
			if rest, ok := strings.CutPrefix("/"+path, target); ok && (rest == "" || rest[0] == '/') {
				return before + source + rest
			}
		}
		return found
	})
}

// mountText mounts a settings file, which is translated when the container starts.
func (n *network) mountText(c *container, target, text string) {
	c.mounts[target] = write(n.t, n.t.TempDir(), filepath.Base(target), text)
}

func (n *network) start(c *container) {
	for _, source := range c.mounts {
		if text, err := os.ReadFile(source); err == nil {
			write(n.t, filepath.Dir(source), filepath.Base(source), n.translate(c, string(text)))
		}
	}
	program, args := n.program(c, c.command)
	c.Process = testcluster.Run(n.t, n.environment(c), program, args...)
}

// exec runs a command as if in the container.
func (n *network) exec(c *container, command ...string) (string, error) {
	program, args := n.program(c, command)
	return try(n.t, n.environment(c), program, args...)
}

func (n *network) environment(c *container) (env []string) {
	for name, value := range c.env {
		env = append(env, name+"="+n.translate(c, value))
	}
	return env
}

func (n *network) program(c *container, command []string) (program string, args []string) {
	for _, arg := range command[1:] {
		args = append(args, n.translate(c, arg))
	}
	switch command[0] {
	case entrypoint(n.t):
		return testcluster.Ambit(n.t), args
	case "nats-server":
		return testcluster.NATSServer(n.t), args
	case "nginx":
		// The image has this module built in. Its user is not root, so it has no need to name another.
		program = tool(n.t, "nginx")
		module := filepath.Join(program, "../../lib/nginx/modules/ngx_stream_module.so")
		if !exists(module) {
			lacking(n.t, "conda-forge's build of nginx")
		}
		return program, append(args, "-g", "load_module "+module+"; user root root;")
	}
	return tool(n.t, command[0]), args
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// awaitShards waits until every one of them counts all the others.
func awaitShards(t *testing.T, shards []*container) {
	t.Helper()
	want := regexp.MustCompile(fmt.Sprintf(`(?m)^ambit_shard_members\{.*\} %d$`, len(shards)))
	for _, shard := range shards {
		await(t, func() error {
			if metrics, err := get("http://" + shard.ip + ":7701/metrics"); !want.MatchString(metrics) {
				return fmt.Errorf("the shard at %s does not count %d members (%w)", shard.ip, len(shards), err)
			}
			return nil
		})
	}
}

// checkDurable checks that NATS itself says that it flushes every write, and to the given folder.
func checkDurable(t *testing.T, nats *container, volume string) {
	t.Helper()
	answer, err := get("http://" + nats.ip + ":8222/jsz")
	check(t, err)
	state := fromJSON[struct {
		Config struct {
			StoreDir   string `json:"store_dir"`
			SyncAlways bool   `json:"sync_always"`
		}
		Messages int
	}](t, answer)
	if !state.Config.SyncAlways || volume == "" || !strings.HasPrefix(state.Config.StoreDir, volume) || state.Messages == 0 {
		t.Errorf("NATS does not flush each write to its volume %q: %s", volume, answer)
	}
}

// replayThrough has eight players walk a circle that crosses four groups of the demo world.
func replayThrough(t *testing.T, url string) {
	t.Helper()
	recording := "t,id,x,y\n"
	for step := range 30 {
		for walker := range 8 {
			angle := float64(walker) + float64(step)/15
			recording += fmt.Sprintf("%.2f,w%d,%.2f,%.2f\n", float64(step)/20, walker, 6*math.Cos(angle), 6*math.Sin(angle))
		}
	}
	output := run(t, testcluster.Secrets(), testcluster.Ambit(t), "replay", write(t, t.TempDir(), "circle.csv", recording),
		"--url", url, "--map", "meadow", "--type", "Player", "--json")
	if report := fromJSON[replay.Report](t, output); report.Err() != nil || report.Entities != 8 || report.HandOvers == 0 || report.Updates == 0 {
		t.Fatalf("the replay reported %s", output)
	}
}
