version: "2"

run:
  relative-path-mode: gomod
  allow-parallel-runners: true

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/ambit-net/ambit]

linters:
  default: standard
  enable:
    - bidichk
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errname
    - errorlint
    - gocheckcompilerdirectives
    - gocritic
    - godox
    - intrange
    - makezero
    - misspell
    - nilnesserr
    - nolintlint
    - reassign
    - revive
    - unconvert
    - usestdlibvars
    - wastedassign

  exclusions:
    presets: [std-error-handling]
    paths: [node_modules]

  settings:
    nolintlint:
      require-explanation: true
      require-specific: true
    revive:
      rules:
        - name: context-as-argument
          arguments: [{ allow-types-before: "*testing.T,*testing.B,testing.TB" }]
        - name: dot-imports
        - name: error-naming
        - name: error-return
        - name: errorf
        - name: file-length-limit
          arguments: [{ max: 600 }]
        - name: indent-error-flow
        - name: package-comments
        - name: receiver-naming
        - name: superfluous-else
        - name: time-equal
        - name: unreachable-code
        - name: var-naming
        - name: waitgroup-by-value
    # The layers, from the bottom up. Each rule names a layer's folders and all of ours that they may import.
    # The ambit command, the simulator and tests may put any parts together.
    depguard:
      rules:
        process:
          list-mode: lax
          files: ["${base-path}/internal/process/**", "!$test"]
          allow:
            - github.com/ambit-net/ambit/internal/process
          deny: [{ pkg: github.com/ambit-net/ambit/, desc: "internal/process imports nothing else of ours" }]
        proto:
          list-mode: lax
          files: ["${base-path}/proto/**", "${base-path}/internal/proto/**", "!$test"]
          allow:
            - github.com/ambit-net/ambit/internal/proto
            - github.com/ambit-net/ambit/internal/world/schema
          deny: [{ pkg: github.com/ambit-net/ambit/, desc: "a protocol knows only the types of a world" }]
        world:
          list-mode: lax
          files: ["${base-path}/internal/world/**", "!$test"]
          allow:
            - github.com/ambit-net/ambit/proto
            - github.com/ambit-net/ambit/internal/proto/clientpb
            - github.com/ambit-net/ambit/internal/world
          deny: [{ pkg: github.com/ambit-net/ambit/, desc: "a world knows nothing of nodes" }]
        client:
          list-mode: lax
          files: ["${base-path}/client/**", "${base-path}/internal/client/**", "!${base-path}/client/conformance/**", "!${base-path}/client/c/tests/**", "!$test"]
          allow:
            - github.com/ambit-net/ambit/client
            - github.com/ambit-net/ambit/internal/client
            - github.com/ambit-net/ambit/internal/process
            - github.com/ambit-net/ambit/internal/proto/clientpb
            - github.com/ambit-net/ambit/internal/proto/datagram
            - github.com/ambit-net/ambit/internal/proto/wire
            - github.com/ambit-net/ambit/internal/world/schema
            - github.com/ambit-net/ambit/internal/world/spelling
          deny: [{ pkg: github.com/ambit-net/ambit/, desc: "clients never learn of nodes or groups" }]
        game:
          list-mode: lax
          files: ["${base-path}/game/**", "!$test"]
          allow:
            - github.com/ambit-net/ambit/client
            - github.com/ambit-net/ambit/internal/proto/clientpb
            - github.com/ambit-net/ambit/internal/world/logic
            - github.com/ambit-net/ambit/internal/world/schema
            - github.com/ambit-net/ambit/internal/world/spatial
          deny: [{ pkg: github.com/ambit-net/ambit/, desc: "rules never learn of nodes or groups" }]
        relay:
          list-mode: lax
          files: ["${base-path}/relay/**", "${base-path}/internal/relay/**", "!$test"]
          allow:
            - github.com/ambit-net/ambit/internal/process
            - github.com/ambit-net/ambit/internal/proto
            - github.com/ambit-net/ambit/internal/world
            - github.com/ambit-net/ambit/relay
            - github.com/ambit-net/ambit/internal/relay
          deny: [{ pkg: github.com/ambit-net/ambit/, desc: "shards and gateways build on the relay" }]
        store:
          list-mode: lax
          files: ["${base-path}/internal/store/**", "!$test"]
          allow:
            - github.com/ambit-net/ambit/internal/process
            - github.com/ambit-net/ambit/internal/proto
            - github.com/ambit-net/ambit/internal/world
            - github.com/ambit-net/ambit/relay
            - github.com/ambit-net/ambit/internal/store
          deny: [{ pkg: github.com/ambit-net/ambit/, desc: "the store knows nothing of what runs on it" }]
        cluster:
          list-mode: lax
          files: ["${base-path}/cluster/**", "${base-path}/internal/cluster/**", "!$test"]
          allow:
            - github.com/ambit-net/ambit/internal/process
            - github.com/ambit-net/ambit/internal/proto/nodepb
            - github.com/ambit-net/ambit/relay
            - github.com/ambit-net/ambit/internal/relay/rendezvous
            - github.com/ambit-net/ambit/internal/cluster
          deny: [{ pkg: github.com/ambit-net/ambit/, desc: "the cluster places grains and knows nothing of what they do" }]
        shard:
          list-mode: lax
          files: ["${base-path}/shard/**", "${base-path}/internal/shard/**", "!$test"]
          allow:
            - github.com/ambit-net/ambit/internal/process
            - github.com/ambit-net/ambit/internal/proto
            - github.com/ambit-net/ambit/internal/world
            - github.com/ambit-net/ambit/relay
            - github.com/ambit-net/ambit/internal/relay
            - github.com/ambit-net/ambit/internal/store
            - github.com/ambit-net/ambit/cluster
            - github.com/ambit-net/ambit/internal/cluster/balance
            - github.com/ambit-net/ambit/internal/shard
          deny: [{ pkg: github.com/ambit-net/ambit/, desc: "shards know nothing of viewers" }]
        gateway:
          list-mode: lax
          files: ["${base-path}/gateway/**", "${base-path}/internal/gateway/**", "!$test"]
          allow:
            - github.com/ambit-net/ambit/internal/process
            - github.com/ambit-net/ambit/internal/proto
            - github.com/ambit-net/ambit/internal/world
            - github.com/ambit-net/ambit/relay
            - github.com/ambit-net/ambit/internal/relay
            - github.com/ambit-net/ambit/client$
            - github.com/ambit-net/ambit/internal/client/opjson
            - github.com/ambit-net/ambit/internal/store/admission
            - github.com/ambit-net/ambit/internal/gateway
          deny: [{ pkg: github.com/ambit-net/ambit/, desc: "gateways reach shards through the relay alone" }]
        host:
          list-mode: lax
          files: ["${base-path}/internal/host/**", "!$test"]
          allow:
            - github.com/ambit-net/ambit/internal/process
            - github.com/ambit-net/ambit/internal/proto
            - github.com/ambit-net/ambit/internal/world
            - github.com/ambit-net/ambit/relay
            - github.com/ambit-net/ambit/shard
            - github.com/ambit-net/ambit/gateway
            - github.com/ambit-net/ambit/internal/gateway
            - github.com/ambit-net/ambit/internal/host
          deny: [{ pkg: github.com/ambit-net/ambit/, desc: "a node is put together from shards and gateways, and knows no command" }]
        # Every game links these, so here the rule is a list of what they may take from internal/cmd.
        shared-commands:
          list-mode: lax
          files:
            - ${base-path}/host/**
            - ${base-path}/internal/cmd/cli/**
            - ${base-path}/internal/cmd/bots/**
            - ${base-path}/internal/cmd/connect/**
            - ${base-path}/internal/cmd/worldfiles/**
            - "!$test"
          allow:
            - github.com/ambit-net/ambit/internal/cmd/cli
            - github.com/ambit-net/ambit/internal/cmd/bots
            - github.com/ambit-net/ambit/internal/cmd/connect
            - github.com/ambit-net/ambit/internal/cmd/worldfiles
          deny: [{ pkg: github.com/ambit-net/ambit/internal/cmd/, desc: "what only the ambit command has belongs in cmd/ambit" }]
