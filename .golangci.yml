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
    # What each layer may not know. Tests may put any parts together.
    depguard:
      rules:
        proto:
          files: ["${base-path}/proto/**", "!$test"]
          deny:
            - { pkg: "github.com/ambit-net/ambit/", desc: "the protocols depend on nothing of ours" }
        world:
          files: ["${base-path}/internal/world/**", "!$test"]
          deny:
            - { pkg: "github.com/ambit-net/ambit/cluster", desc: "a world knows nothing of nodes" }
            - { pkg: "github.com/ambit-net/ambit/relay", desc: "a world knows nothing of nodes" }
            - { pkg: "github.com/ambit-net/ambit/shard", desc: "a world knows nothing of nodes" }
            - { pkg: "github.com/ambit-net/ambit/gateway", desc: "a world knows nothing of nodes" }
            - { pkg: "github.com/ambit-net/ambit/host", desc: "a world knows nothing of nodes" }
            - { pkg: "github.com/ambit-net/ambit/internal/node$", desc: "a world knows nothing of nodes" }
            - { pkg: "github.com/ambit-net/ambit/internal/journal", desc: "a world knows nothing of nodes" }
        cluster-and-relay:
          files: ["${base-path}/cluster/**", "${base-path}/relay/**", "!$test"]
          deny:
            - { pkg: "github.com/ambit-net/ambit/shard", desc: "shards and gateways build on these" }
            - { pkg: "github.com/ambit-net/ambit/gateway", desc: "shards and gateways build on these" }
        shard:
          files: ["${base-path}/shard/**", "!$test"]
          deny:
            - { pkg: "github.com/ambit-net/ambit/gateway", desc: "shards know nothing of viewers" }
        gateway:
          files: ["${base-path}/gateway/**", "!$test"]
          deny:
            - { pkg: "github.com/ambit-net/ambit/shard", desc: "gateways reach shards through relay alone" }
            - { pkg: "github.com/ambit-net/ambit/cluster", desc: "gateways reach shards through relay alone" }
        client:
          files: ["${base-path}/client/**", "!$test"]
          deny:
            - { pkg: "github.com/ambit-net/ambit/cluster", desc: "clients never learn of nodes or groups" }
            - { pkg: "github.com/ambit-net/ambit/relay", desc: "clients never learn of nodes or groups" }
            - { pkg: "github.com/ambit-net/ambit/shard", desc: "clients never learn of nodes or groups" }
            - { pkg: "github.com/ambit-net/ambit/gateway", desc: "clients never learn of nodes or groups" }
            - { pkg: "github.com/ambit-net/ambit/host", desc: "clients never learn of nodes or groups" }
            - { pkg: "github.com/ambit-net/ambit/internal/node$", desc: "clients never learn of nodes or groups" }
            - { pkg: "github.com/ambit-net/ambit/internal/journal", desc: "clients never learn of nodes or groups" }
            - { pkg: "github.com/ambit-net/ambit/internal/space", desc: "clients never learn of nodes or groups" }
            - { pkg: "github.com/ambit-net/ambit/internal/nodepb", desc: "clients never learn of nodes or groups" }
