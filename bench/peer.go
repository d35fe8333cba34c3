package main

import (
	"bufio"
	"context"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"net"
	"net/http"
	"os"
	"sync"
	"time"

	"github.com/gobwas/ws"

	"github.com/ambit-net/ambit/internal/cmd/bench"
	"github.com/ambit-net/ambit/internal/cmd/bots"
)

// poseBytes is a position in centimetres, as three 16-bit numbers, and a yaw in 256ths of a circle.
const poseBytes = 7

// peerConfig is the first line of a peer's input.
type peerConfig struct {
	Workload bench.Workload `json:"workload"`
	// Things holds poses.
	Things     [][]byte `json:"things"`
	FrameBytes int      `json:"frame_bytes"`
}

func appendPose(out []byte, at [3]float64, yaw float64) []byte {
	for _, metres := range at {
		out = binary.LittleEndian.AppendUint16(out, uint16(math.Round(metres*100)))
	}
	return append(out, byte(int(math.Round(yaw/360*256))))
}

// peerBot sends each pose in the peer's own wrapping.
type peerBot struct {
	*bench.Socket
	wrap func(pose []byte) []byte
	pose [poseBytes]byte
}

func (b *peerBot) Write(walker *bench.Walker, _ time.Time) {
	b.Send(b.wrap(appendPose(b.pose[:0], walker.At, walker.Yaw)))
}

type joiner func(ctx context.Context, url string, pose []byte, meter *bots.Meter) (*peerBot, error)

// runPeer credits a peer with every update that the movement offered, in the share of its frames that
// arrived. Its bots decode nothing, so no delay is measured. The floor is credited with Ambit's updates.
func (s *settings) runPeer(ctx context.Context, name string, command []string, join joiner) (bench.Report, error) {
	w := s.workload
	const headerBytes = 3
	config := peerConfig{Workload: w, Things: [][]byte{}, FrameBytes: int(s.ambit.ClientBytesPerSecond)/w.Rate - headerBytes}
	for i := range w.Things {
		config.Things = append(config.Things, appendPose(nil, w.ThingAt(i), 0))
	}
	line, err := json.Marshal(config)
	if err != nil {
		return bench.Report{}, err
	}
	process, err := bench.Start(ctx, name, s.cpus, command, line)
	if err != nil {
		return bench.Report{}, err
	}
	defer process.Stop()
	// A peer has no extras to send a joiner.
	w.Extras = 0
	m, err := bench.Measure(ctx, w, bench.Server{
		Processes: []*bench.Process{process},
		Join: func(ctx context.Context, _ int, at [3]float64, meter *bots.Meter) (bench.Bot, error) {
			return join(ctx, process.URL, appendPose(nil, at, 0), meter)
		},
	}, s.duration, noProgress)
	if name == "floor" {
		m.Offered = s.ambit.Updates
	}
	return m.Report(w, int64(float64(m.Offered)*min(1, m.FrameShare))), err
}

// servePeer runs a peer's handler, and its tick, until the input ends.
func servePeer(ctx context.Context, start func(peerConfig) (http.Handler, func(), error)) error {
	in := bufio.NewReader(os.Stdin)
	var config peerConfig
	if err := json.NewDecoder(in).Decode(&config); err != nil {
		return err
	}
	handler, tick, err := start(config)
	if err != nil {
		return err
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	server := &http.Server{Handler: handler, ReadHeaderTimeout: time.Minute}
	go func() { _ = server.Serve(listener) }()
	go func() {
		for range time.Tick(time.Second / time.Duration(config.Workload.Rate)) {
			tick()
		}
	}()
	fmt.Printf("ready url=ws://%s\n", listener.Addr())
	_, err = io.Copy(io.Discard, in)
	return err
}

// newFloor is the least that any server must do: read each client's input, and write it one frame a tick.
func newFloor(config peerConfig) (http.Handler, func(), error) {
	frame, err := ws.CompileFrame(ws.NewBinaryFrame(make([]byte, max(1, config.FrameBytes))))
	var mu sync.Mutex
	var conns []net.Conn
	accept := func(w http.ResponseWriter, r *http.Request) {
		conn, _, _, err := ws.UpgradeHTTP(r, w)
		if err != nil {
			return
		}
		mu.Lock()
		defer mu.Unlock()
		conns = append(conns, conn)
		go func() {
			for input := make([]byte, 256); err == nil; {
				_, err = conn.Read(input)
			}
		}()
	}
	tick := func() {
		mu.Lock()
		defer mu.Unlock()
		for _, conn := range conns {
			_, _ = conn.Write(frame)
		}
	}
	return http.HandlerFunc(accept), tick, err
}

func joinFloor(ctx context.Context, url string, _ []byte, meter *bots.Meter) (*peerBot, error) {
	socket, err := bench.Dial(ctx, url, meter)
	if err != nil {
		return nil, err
	}
	socket.Listen(func([]byte) {})
	return &peerBot{Socket: socket, wrap: func(pose []byte) []byte { return pose }}, nil
}
