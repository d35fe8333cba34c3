package bench

import (
	"runtime"
	"time"

	"github.com/ambit-net/ambit/internal/cmd/bots"
)

// The bots have kept up if they used at most busyShare of their processors, and made at most lateShare of their writes late.
const busyShare, lateShare = 0.8, 0.01

// Report is the result of a benchmark. The figures of CPU and memory are zero for a cluster that runs
// elsewhere, and off Linux.
type Report struct {
	Workload string `json:"workload"`
	Clients  int    `json:"clients"`
	// DatagramClients counts the clients that were using datagrams at the end.
	DatagramClients int `json:"datagram_clients"`
	// Updates is counted by the bots that run the SDK, and scaled to all by the bytes that they received.
	Updates        int64        `json:"updates"`
	CPUPerUpdate   float64      `json:"cpu_ns_per_update"`
	BytesPerUpdate float64      `json:"bytes_per_update"`
	RSSPerClient   int64        `json:"rss_bytes_per_client"`
	TickRateHeld   bool         `json:"tick_rate_held"`
	Latency        bots.Latency `json:"latency_ms"`

	// SyncedWrites is how many writes to the store the shards made for each client and second. Each costs a single NATS a sync.
	SyncedWrites float64 `json:"synced_writes_per_client_second"`

	// CPUCores is the servers' CPU time over the time that passed.
	CPUCores float64 `json:"cpu_cores"`
	// ClientBytesPerSecond is the mean of what each client received.
	ClientBytesPerSecond float64   `json:"client_bytes_per_second"`
	Processes            []Share   `json:"processes,omitempty"`
	Variants             []Variant `json:"variants,omitempty"`
	Gateways             *Gateways `json:"gateways,omitempty"`

	// BotCPUCores is the bots' own CPU, and LateWrites the share of their writes that they made over a tick late.
	// Unless BotsKeptUp, the run has measured the bots and not the server.
	BotCPUCores float64 `json:"bot_cpu_cores"`
	LateWrites  float64 `json:"late_writes"`
	BotsKeptUp  bool    `json:"bots_kept_up"`

	quietLatency bots.Latency
}

// Share is one process's part of the CPU and of the memory.
type Share struct {
	Role         string  `json:"role"`
	CPUCores     float64 `json:"cpu_cores"`
	RSSPerClient int64   `json:"rss_bytes_per_client"`
}

// Variant is one way of running managers.
type Variant struct {
	Quiet        Quiet        `json:"quiet_things"`
	CPUCores     float64      `json:"cpu_cores"`
	Latency      bots.Latency `json:"latency_ms"`
	QuietLatency bots.Latency `json:"quiet_latency_ms"`
}

// Report gives the figures of a measurement in which so many updates were delivered.
func (m Measurement) Report(w Workload, updates int64) Report {
	var cpu time.Duration
	var addedRSS int64
	for i := range m.CPU {
		cpu, addedRSS = cpu+m.CPU[i], addedRSS+m.AddedRSS[i]
	}
	report := Report{
		Workload: w.Name, Clients: w.Clients, Updates: updates, RSSPerClient: addedRSS / int64(w.Clients), TickRateHeld: m.FrameShare >= heldShare,
		CPUCores: cpu.Seconds() / m.Seconds, ClientBytesPerSecond: float64(m.Bytes) / m.Seconds / float64(w.Clients),
	}
	report.BotCPUCores, report.LateWrites = m.BotCPU.Seconds()/m.Seconds, float64(m.LateWrites)/float64(max(1, m.Writes))
	report.BotsKeptUp = report.BotCPUCores <= busyShare*float64(runtime.GOMAXPROCS(0)) && report.LateWrites <= lateShare
	if updates > 0 {
		report.CPUPerUpdate, report.BytesPerUpdate = float64(cpu)/float64(updates), float64(m.Bytes)/float64(updates)
	}
	return report
}

// report joins the light bots' measurement to the counts of the full bots, which have a meter of their own.
func (r *run) report(m Measurement) Report {
	w := r.Workload
	m.Bytes += r.fullBytes
	// The SDK does not say how many frames it got.
	if light := w.Clients - len(r.full); light > 0 {
		m.FrameShare *= float64(w.Clients) / float64(light)
	} else {
		m.FrameShare = 1
	}
	report := m.Report(w, int64(float64(r.updates.Load())*float64(m.Bytes)/float64(max(1, r.fullBytes))))
	report.DatagramClients, report.Gateways = r.onDatagrams, r.reportGateways()
	report.SyncedWrites = r.store.writes / m.Seconds / float64(w.Clients)
	report.TickRateHeld = report.TickRateHeld && !r.shedLoad(m.Seconds)
	report.Latency, report.quietLatency = r.latency.Latency(), r.quietLatency.Latency()
	for i, p := range r.processes {
		if r.Shards > 0 {
			report.Processes = append(report.Processes, Share{p.Name, m.CPU[i].Seconds() / m.Seconds, m.AddedRSS[i] / int64(w.Clients)})
		}
	}
	return report
}
