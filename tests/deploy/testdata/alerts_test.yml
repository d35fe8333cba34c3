# For promtool test rules. Each alert has a fault that must fire it, and a near miss that must not.
rule_files: [../../../deploy/helm/ambit/monitoring/alerts.yml]
evaluation_interval: 1m
tests:
  - name: AmbitNoShards fires
    interval: 1m
    input_series:
      - {series: 'up{job="ambit-shard",instance="a",node="s"}', values: 0x30}
    promql_expr_test:
      - {expr: 'count(ALERTS{alertname="AmbitNoShards",alertstate="firing"})', eval_time: 30m, exp_samples: [{labels: "{}", value: 1}]}
  - name: AmbitNoShards is quiet
    interval: 1m
    input_series:
      - {series: 'up{job="ambit-shard",instance="a",node="s"}', values: 1x30}
    promql_expr_test:
      - {expr: 'count(ALERTS{alertname="AmbitNoShards",alertstate="firing"})', eval_time: 30m, exp_samples: []}

  - name: AmbitNoGateways fires
    interval: 1m
    input_series:
      - {series: 'up{job="ambit-gateway",instance="b",node="g"}', values: 0x30}
    promql_expr_test:
      - {expr: 'count(ALERTS{alertname="AmbitNoGateways",alertstate="firing"})', eval_time: 30m, exp_samples: [{labels: "{}", value: 1}]}
  - name: AmbitNoGateways is quiet
    interval: 1m
    input_series:
      - {series: 'up{job="ambit-gateway",instance="b",node="g"}', values: 1x30}
    promql_expr_test:
      - {expr: 'count(ALERTS{alertname="AmbitNoGateways",alertstate="firing"})', eval_time: 30m, exp_samples: []}

  - name: AmbitNodeDown fires
    interval: 1m
    input_series:
      - {series: 'up{job="ambit-shard",instance="a",node="s"}', values: 0x30}
    promql_expr_test:
      - {expr: 'count(ALERTS{alertname="AmbitNodeDown",alertstate="firing"})', eval_time: 30m, exp_samples: [{labels: "{}", value: 1}]}
  - name: AmbitNodeDown is quiet
    interval: 1m
    input_series:
      - {series: 'up{job="ambit-shard",instance="a",node="s"}', values: 1x28 0x1}
    promql_expr_test:
      - {expr: 'count(ALERTS{alertname="AmbitNodeDown",alertstate="firing"})', eval_time: 30m, exp_samples: []}

  - name: AmbitNodeRestarting fires
    interval: 1m
    input_series:
      - {series: 'process_start_time_seconds{job="ambit-shard",instance="a",node="s"}', values: 0+60x30}
    promql_expr_test:
      - {expr: 'count(ALERTS{alertname="AmbitNodeRestarting",alertstate="firing"})', eval_time: 30m, exp_samples: [{labels: "{}", value: 1}]}
  - name: AmbitNodeRestarting is quiet
    interval: 1m
    input_series:
      - {series: 'process_start_time_seconds{job="ambit-shard",instance="a",node="s"}', values: 0x20 1200x9}
    promql_expr_test:
      - {expr: 'count(ALERTS{alertname="AmbitNodeRestarting",alertstate="firing"})', eval_time: 30m, exp_samples: []}

  - name: AmbitShardsDisagree fires
    interval: 1m
    input_series:
      - {series: 'ambit_shard_members{job="ambit-shard",instance="a",node="s"}', values: 2x30}
      - {series: 'ambit_shard_members{node="t"}', values: 1x30}
    promql_expr_test:
      - {expr: 'count(ALERTS{alertname="AmbitShardsDisagree",alertstate="firing"})', eval_time: 30m, exp_samples: [{labels: "{}", value: 1}]}
  - name: AmbitShardsDisagree is quiet
    interval: 1m
    input_series:
      - {series: 'ambit_shard_members{job="ambit-shard",instance="a",node="s"}', values: 2x30}
      - {series: 'ambit_shard_members{node="t"}', values: 2x30}
    promql_expr_test:
      - {expr: 'count(ALERTS{alertname="AmbitShardsDisagree",alertstate="firing"})', eval_time: 30m, exp_samples: []}

  - name: AmbitJournalFailing fires
    interval: 1m
    input_series:
      - {series: 'ambit_journal_errors_total{job="ambit-shard",instance="a",node="s"}', values: 0+5x30}
    promql_expr_test:
      - {expr: 'count(ALERTS{alertname="AmbitJournalFailing",alertstate="firing"})', eval_time: 30m, exp_samples: [{labels: "{}", value: 1}]}
  - name: AmbitJournalFailing is quiet
    interval: 1m
    input_series:
      - {series: 'ambit_journal_errors_total{job="ambit-shard",instance="a",node="s"}', values: 0x28 5x1}
    promql_expr_test:
      - {expr: 'count(ALERTS{alertname="AmbitJournalFailing",alertstate="firing"})', eval_time: 30m, exp_samples: []}

  - name: AmbitJournalSlow fires
    interval: 1m
    input_series:
      - {series: 'ambit_journal_append_duration_seconds_bucket{job="ambit-shard",instance="a",node="s",le="0.1"}', values: 0+50x30}
      - {series: 'ambit_journal_append_duration_seconds_bucket{job="ambit-shard",instance="a",node="s",le="1"}', values: 0+100x30}
      - {series: 'ambit_journal_append_duration_seconds_bucket{job="ambit-shard",instance="a",node="s",le="+Inf"}', values: 0+100x30}
    promql_expr_test:
      - {expr: 'count(ALERTS{alertname="AmbitJournalSlow",alertstate="firing"})', eval_time: 30m, exp_samples: [{labels: "{}", value: 1}]}
  - name: AmbitJournalSlow is quiet
    interval: 1m
    input_series:
      - {series: 'ambit_journal_append_duration_seconds_bucket{job="ambit-shard",instance="a",node="s",le="0.1"}', values: 0+100x30}
      - {series: 'ambit_journal_append_duration_seconds_bucket{job="ambit-shard",instance="a",node="s",le="1"}', values: 0+100x30}
      - {series: 'ambit_journal_append_duration_seconds_bucket{job="ambit-shard",instance="a",node="s",le="+Inf"}', values: 0+100x30}
    promql_expr_test:
      - {expr: 'count(ALERTS{alertname="AmbitJournalSlow",alertstate="firing"})', eval_time: 30m, exp_samples: []}

  - name: AmbitShardOverrunning fires
    interval: 1m
    input_series:
      - {series: 'ambit_shard_tick_overruns_total{job="ambit-shard",instance="a",node="s"}', values: 0+100x30}
      - {series: 'ambit_shard_tick_duration_seconds_count{job="ambit-shard",instance="a",node="s"}', values: 0+1000x30}
    promql_expr_test:
      - {expr: 'count(ALERTS{alertname="AmbitShardOverrunning",alertstate="firing"})', eval_time: 30m, exp_samples: [{labels: "{}", value: 1}]}
  - name: AmbitShardOverrunning is quiet
    interval: 1m
    input_series:
      - {series: 'ambit_shard_tick_overruns_total{job="ambit-shard",instance="a",node="s"}', values: 0+10x30}
      - {series: 'ambit_shard_tick_duration_seconds_count{job="ambit-shard",instance="a",node="s"}', values: 0+1000x30}
    promql_expr_test:
      - {expr: 'count(ALERTS{alertname="AmbitShardOverrunning",alertstate="firing"})', eval_time: 30m, exp_samples: []}

  - name: AmbitShardFenced fires
    interval: 1m
    input_series:
      - {series: 'ambit_shard_fenced_total{job="ambit-shard",instance="a",node="s"}', values: 0+1x30}
    promql_expr_test:
      - {expr: 'count(ALERTS{alertname="AmbitShardFenced",alertstate="firing"})', eval_time: 30m, exp_samples: [{labels: "{}", value: 1}]}
  - name: AmbitShardFenced is quiet
    interval: 1m
    input_series:
      - {series: 'ambit_shard_fenced_total{job="ambit-shard",instance="a",node="s"}', values: 0x27 40x2}
    promql_expr_test:
      - {expr: 'count(ALERTS{alertname="AmbitShardFenced",alertstate="firing"})', eval_time: 30m, exp_samples: []}

  - name: AmbitShardPanicked fires
    interval: 1m
    input_series:
      - {series: 'ambit_shard_panics_total{job="ambit-shard",instance="a",node="s"}', values: 0x25 1x4}
    promql_expr_test:
      - {expr: 'count(ALERTS{alertname="AmbitShardPanicked",alertstate="firing"})', eval_time: 30m, exp_samples: [{labels: "{}", value: 1}]}
  - name: AmbitShardPanicked is quiet
    interval: 1m
    input_series:
      - {series: 'ambit_shard_panics_total{job="ambit-shard",instance="a",node="s"}', values: 0 1x29}
    promql_expr_test:
      - {expr: 'count(ALERTS{alertname="AmbitShardPanicked",alertstate="firing"})', eval_time: 30m, exp_samples: []}

  - name: AmbitLogicPanicked fires
    interval: 1m
    input_series:
      - {series: 'ambit_shard_logic_panics_total{job="ambit-shard",instance="a",node="s"}', values: 0x25 1x4}
    promql_expr_test:
      - {expr: 'count(ALERTS{alertname="AmbitLogicPanicked",alertstate="firing"})', eval_time: 30m, exp_samples: [{labels: "{}", value: 1}]}
  - name: AmbitLogicPanicked is quiet
    interval: 1m
    input_series:
      - {series: 'ambit_shard_logic_panics_total{job="ambit-shard",instance="a",node="s"}', values: 0 1x29}
    promql_expr_test:
      - {expr: 'count(ALERTS{alertname="AmbitLogicPanicked",alertstate="firing"})', eval_time: 30m, exp_samples: []}

  - name: AmbitMessagesDropped fires
    interval: 1m
    input_series:
      - {series: 'ambit_relay_dropped_total{job="ambit-gateway",instance="b",node="g",cause="late"}', values: 0+5x30}
    promql_expr_test:
      - {expr: 'count(ALERTS{alertname="AmbitMessagesDropped",alertstate="firing"})', eval_time: 30m, exp_samples: [{labels: "{}", value: 1}]}
  - name: AmbitMessagesDropped is quiet
    interval: 1m
    input_series:
      - {series: 'ambit_relay_dropped_total{job="ambit-gateway",instance="b",node="g",cause="late"}', values: 0x28 5x1}
    promql_expr_test:
      - {expr: 'count(ALERTS{alertname="AmbitMessagesDropped",alertstate="firing"})', eval_time: 30m, exp_samples: []}

  - name: AmbitCommandsFailing fires
    interval: 1m
    input_series:
      - {series: 'ambit_gateway_commands_refused_total{job="ambit-gateway",instance="b",node="g",cause="unavailable"}', values: 0+60x30}
    promql_expr_test:
      - {expr: 'count(ALERTS{alertname="AmbitCommandsFailing",alertstate="firing"})', eval_time: 30m, exp_samples: [{labels: "{}", value: 1}]}
  - name: AmbitCommandsFailing is quiet
    interval: 1m
    input_series:
      - {series: 'ambit_gateway_commands_refused_total{job="ambit-gateway",instance="b",node="g",cause="rate_limited"}', values: 0+60x30}
    promql_expr_test:
      - {expr: 'count(ALERTS{alertname="AmbitCommandsFailing",alertstate="firing"})', eval_time: 30m, exp_samples: []}

  - name: AmbitDeliverySlow fires
    interval: 1m
    input_series:
      - {series: 'ambit_gateway_delivery_delay_seconds_bucket{job="ambit-gateway",instance="b",node="g",le="0.25"}', values: 0+50x30}
      - {series: 'ambit_gateway_delivery_delay_seconds_bucket{job="ambit-gateway",instance="b",node="g",le="1"}', values: 0+100x30}
      - {series: 'ambit_gateway_delivery_delay_seconds_bucket{job="ambit-gateway",instance="b",node="g",le="+Inf"}', values: 0+100x30}
    promql_expr_test:
      - {expr: 'count(ALERTS{alertname="AmbitDeliverySlow",alertstate="firing"})', eval_time: 30m, exp_samples: [{labels: "{}", value: 1}]}
  - name: AmbitDeliverySlow is quiet
    interval: 1m
    input_series:
      - {series: 'ambit_gateway_delivery_delay_seconds_bucket{job="ambit-gateway",instance="b",node="g",le="0.25"}', values: 0+100x30}
      - {series: 'ambit_gateway_delivery_delay_seconds_bucket{job="ambit-gateway",instance="b",node="g",le="1"}', values: 0+100x30}
      - {series: 'ambit_gateway_delivery_delay_seconds_bucket{job="ambit-gateway",instance="b",node="g",le="+Inf"}', values: 0+100x30}
    promql_expr_test:
      - {expr: 'count(ALERTS{alertname="AmbitDeliverySlow",alertstate="firing"})', eval_time: 30m, exp_samples: []}

  - name: AmbitFeedGaps fires
    interval: 1m
    input_series:
      - {series: 'ambit_gateway_gap_snapshots_total{job="ambit-gateway",instance="b",node="g"}', values: 0+120x30}
    promql_expr_test:
      - {expr: 'count(ALERTS{alertname="AmbitFeedGaps",alertstate="firing"})', eval_time: 30m, exp_samples: [{labels: "{}", value: 1}]}
  - name: AmbitFeedGaps is quiet
    interval: 1m
    input_series:
      - {series: 'ambit_gateway_gap_snapshots_total{job="ambit-gateway",instance="b",node="g"}', values: 0+6x30}
    promql_expr_test:
      - {expr: 'count(ALERTS{alertname="AmbitFeedGaps",alertstate="firing"})', eval_time: 30m, exp_samples: []}

  - name: AmbitGatewayShedding fires
    interval: 1m
    input_series:
      - {series: 'ambit_gateway_overload{job="ambit-gateway",instance="b",node="g"}', values: 1x30}
    promql_expr_test:
      - {expr: 'count(ALERTS{alertname="AmbitGatewayShedding",alertstate="firing"})', eval_time: 30m, exp_samples: [{labels: "{}", value: 1}]}
  - name: AmbitGatewayShedding is quiet
    interval: 1m
    input_series:
      - {series: 'ambit_gateway_overload{job="ambit-gateway",instance="b",node="g"}', values: 0x28 1x1}
    promql_expr_test:
      - {expr: 'count(ALERTS{alertname="AmbitGatewayShedding",alertstate="firing"})', eval_time: 30m, exp_samples: []}

  - name: AmbitPlayersTurnedAway fires
    interval: 1m
    input_series:
      - {series: 'ambit_gateway_connections_refused_total{job="ambit-gateway",instance="b",node="g",cause="full"}', values: 0+5x30}
    promql_expr_test:
      - {expr: 'count(ALERTS{alertname="AmbitPlayersTurnedAway",alertstate="firing"})', eval_time: 30m, exp_samples: [{labels: "{}", value: 1}]}
  - name: AmbitPlayersTurnedAway is quiet
    interval: 1m
    input_series:
      - {series: 'ambit_gateway_connections_refused_total{job="ambit-gateway",instance="b",node="g",cause="bad_token"}', values: 0+5x30}
    promql_expr_test:
      - {expr: 'count(ALERTS{alertname="AmbitPlayersTurnedAway",alertstate="firing"})', eval_time: 30m, exp_samples: []}

  - name: AmbitFileLimitNear fires
    interval: 1m
    input_series:
      - {series: 'process_open_fds{job="ambit-gateway",instance="b",node="g"}', values: 900x30}
      - {series: 'process_max_fds{job="ambit-gateway",instance="b",node="g"}', values: 1000x30}
    promql_expr_test:
      - {expr: 'count(ALERTS{alertname="AmbitFileLimitNear",alertstate="firing"})', eval_time: 30m, exp_samples: [{labels: "{}", value: 1}]}
  - name: AmbitFileLimitNear is quiet
    interval: 1m
    input_series:
      - {series: 'process_open_fds{job="ambit-gateway",instance="b",node="g"}', values: 500x30}
      - {series: 'process_max_fds{job="ambit-gateway",instance="b",node="g"}', values: 1000x30}
    promql_expr_test:
      - {expr: 'count(ALERTS{alertname="AmbitFileLimitNear",alertstate="firing"})', eval_time: 30m, exp_samples: []}

  - name: AmbitMemoryTight fires
    interval: 1m
    input_series:
      - {series: 'ambit_memory_pressure{node="s"}', values: 1x30}
    promql_expr_test:
      - {expr: 'count(ALERTS{alertname="AmbitMemoryTight",alertstate="firing"})', eval_time: 30m, exp_samples: [{labels: "{}", value: 1}]}
  - name: AmbitMemoryTight is quiet
    interval: 1m
    input_series:
      - {series: 'ambit_memory_pressure{node="s"}', values: 0x27 1x2}
    promql_expr_test:
      - {expr: 'count(ALERTS{alertname="AmbitMemoryTight",alertstate="firing"})', eval_time: 30m, exp_samples: []}

  - name: AmbitMemoryFull fires
    interval: 1m
    input_series:
      - {series: 'ambit_memory_pressure{node="s"}', values: 0x27 2 0 0}
    promql_expr_test:
      - {expr: 'count(ALERTS{alertname="AmbitMemoryFull",alertstate="firing"})', eval_time: 30m, exp_samples: [{labels: "{}", value: 1}]}
  - name: AmbitMemoryFull is quiet
    interval: 1m
    input_series:
      - {series: 'ambit_memory_pressure{node="s"}', values: 1x30}
    promql_expr_test:
      - {expr: 'count(ALERTS{alertname="AmbitMemoryFull",alertstate="firing"})', eval_time: 30m, exp_samples: []}

  - name: AmbitShardLinkCut fires
    interval: 1m
    input_series:
      - {series: 'ambit_shard_cut_links{node="s",link="rpc"}', values: 1x30}
    promql_expr_test:
      - {expr: 'count(ALERTS{alertname="AmbitShardLinkCut",alertstate="firing"})', eval_time: 30m, exp_samples: [{labels: "{}", value: 1}]}
  - name: AmbitShardLinkCut is quiet
    interval: 1m
    input_series:
      - {series: 'ambit_shard_cut_links{node="s",link="rpc"}', values: 0x29 1}
    promql_expr_test:
      - {expr: 'count(ALERTS{alertname="AmbitShardLinkCut",alertstate="firing"})', eval_time: 30m, exp_samples: []}

  - name: AmbitRuleStopped fires
    interval: 1m
    input_series:
      - {series: 'ambit_shard_logic_held{node="s",rule="timer ferment"}', values: 1x30}
    promql_expr_test:
      - {expr: 'count(ALERTS{alertname="AmbitRuleStopped",alertstate="firing"})', eval_time: 30m, exp_samples: [{labels: "{}", value: 1}]}
  - name: AmbitRuleStopped is quiet
    interval: 1m
    input_series:
      - {series: 'ambit_shard_logic_held{node="s",rule="timer ferment"}', values: 1x20 0x9}
    promql_expr_test:
      - {expr: 'count(ALERTS{alertname="AmbitRuleStopped",alertstate="firing"})', eval_time: 30m, exp_samples: []}
