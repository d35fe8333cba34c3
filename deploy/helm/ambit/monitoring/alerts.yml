# docs/operations.md says what to do about each.
groups:
  - name: ambit
    rules:
      - alert: AmbitNoShards
        expr: absent(up{job="ambit-shard"} == 1)
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "No shard is running"

      - alert: AmbitNoGateways
        expr: absent(up{job="ambit-gateway"} == 1)
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "No gateway is running"

      - alert: AmbitNodeDown
        expr: up{job=~"ambit-(shard|gateway)"} == 0
        for: 3m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} does not answer"

      - alert: AmbitNodeRestarting
        expr: changes(process_start_time_seconds{job=~"ambit-(shard|gateway)"}[15m]) > 2
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} keeps restarting"

      - alert: AmbitShardsDisagree
        expr: min by (namespace) (ambit_shard_members) != count by (namespace) (ambit_shard_members)
        for: 3m
        labels: {severity: critical}
        annotations:
          summary: "Some shards do not see each other"

      - alert: AmbitJournalFailing
        expr: rate(ambit_journal_errors_total[1m]) > 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.node }} cannot store"

      - alert: AmbitJournalSlow
        expr: histogram_quantile(0.99, sum by (namespace, node, le) (rate(ambit_journal_append_duration_seconds_bucket[5m]))) > 0.1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.node }} waits over 100 ms for storage"

      - alert: AmbitShardOverrunning
        expr: rate(ambit_shard_tick_overruns_total[2m]) > 0.05 * rate(ambit_shard_tick_duration_seconds_count[2m])
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Over 5% of the ticks of {{ $labels.node }} are late"

      - alert: AmbitShardFenced
        expr: rate(ambit_shard_fenced_total[5m]) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.node }} keeps losing groups to other shards"

      - alert: AmbitShardPanicked
        expr: increase(ambit_shard_panics_total[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "A group panicked on {{ $labels.node }}"

      - alert: AmbitLogicPanicked
        expr: increase(ambit_shard_logic_panics_total[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "Game logic panicked on {{ $labels.node }}"

      - alert: AmbitMessagesDropped
        expr: sum by (namespace, node, cause) (rate(ambit_relay_dropped_total[2m])) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.node }} drops messages ({{ $labels.cause }})"

      - alert: AmbitCommandsFailing
        expr: sum by (namespace, node) (rate(ambit_gateway_commands_refused_total{cause=~"unavailable|unknown"}[1m])) > 0.1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "Commands through {{ $labels.node }} get no answer"

      - alert: AmbitDeliverySlow
        expr: histogram_quantile(0.99, sum by (namespace, node, le) (rate(ambit_gateway_delivery_delay_seconds_bucket[5m]))) > 0.25
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Changes take over 250 ms to leave {{ $labels.node }}"

      - alert: AmbitFeedGaps
        expr: rate(ambit_gateway_gap_snapshots_total[5m]) > 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.node }} keeps missing deltas"

      - alert: AmbitGatewayShedding
        expr: ambit_gateway_overload > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.node }} sheds distant detail"

      - alert: AmbitPlayersTurnedAway
        expr: sum by (namespace, node, cause) (rate(ambit_gateway_connections_refused_total{cause=~"full|overloaded|memory|cannot_accept|no_keys"}[1m])) > 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.node }} turns players away ({{ $labels.cause }})"

      - alert: AmbitFileLimitNear
        expr: process_open_fds{job=~"ambit-(shard|gateway)"} / process_max_fds > 0.8
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} is running out of file descriptors"

      - alert: AmbitMemoryTight
        expr: ambit_memory_pressure >= 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.node }} holds half of its memory limit"

      - alert: AmbitMemoryFull
        expr: max_over_time(ambit_memory_pressure[5m]) >= 2
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.node }} refuses work for lack of memory"

      - alert: AmbitShardLinkCut
        expr: ambit_shard_cut_links > 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.node }} cannot reach another shard by {{ $labels.link }}"

      - alert: AmbitRuleStopped
        expr: ambit_shard_logic_held > 0 or ambit_shard_logic_blocked > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "The rule {{ $labels.rule }} is blocked or held back on {{ $labels.node }}"
