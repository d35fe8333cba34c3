# A whole cluster on one machine. docs/deployment.md has the settings.
#
#   for name in AMBIT_CLUSTER_SECRET AMBIT_TOKEN_SECRET NATS_PASSWORD; do echo "$name=$(openssl rand -hex 32)"; done > .env
#   docker compose up -d --scale shard=5
name: ambit

x-confined: &confined
  restart: unless-stopped
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  logging:
    driver: local

x-node: &node
  <<: *confined
  build: .
  volumes:
    - ${AMBIT_WORLD:-./internal/cmd/demo/world}:/world:ro
  depends_on:
    nats: {condition: service_healthy}
  healthcheck:
    test: [CMD, /usr/local/bin/ambit, probe, "http://127.0.0.1:7701/readyz"]
    interval: 5s
    timeout: 3s
    start_period: 30s
  # Longer than a drain, which gives up after 25 s.
  stop_grace_period: 30s

x-node-settings: &node-settings
  AMBIT_NATS: nats://ambit:${NATS_PASSWORD:?make one with openssl rand -hex 32}@nats:4222
  AMBIT_CLUSTER_SECRET: ${AMBIT_CLUSTER_SECRET:?make one with openssl rand -hex 32}
  AMBIT_ADMIN: 0.0.0.0:7701
  AMBIT_ADMIN_TOKEN: ${AMBIT_ADMIN_TOKEN:-}
  AMBIT_LOG_FORMAT: json
  AMBIT_LOG_LEVEL: ${AMBIT_LOG_LEVEL:-}
  # Traces are sent only when the profile that receives them is on.
  OTEL_EXPORTER_OTLP_TRACES_ENDPOINT: ${COMPOSE_PROFILES:+http://jaeger:4318/v1/traces}
  OTEL_TRACES_SAMPLER: parentbased_traceidratio
  OTEL_TRACES_SAMPLER_ARG: ${OTEL_TRACES_SAMPLER_ARG:-0.001}

x-many-sockets: &many-sockets
  nofile: {soft: 131072, hard: 131072}

services:
  nats:
    <<: *confined
    image: nats:2.15.3-alpine
    command: [nats-server, --config, /etc/nats/nats.conf]
    environment:
      # Quoted, since NATS would read a password that starts with a digit as a number.
      NATS_QUOTED_PASSWORD: '"${NATS_PASSWORD:?make one with openssl rand -hex 32}"'
    volumes:
      - ./deploy/compose/nats.conf:/etc/nats/nats.conf:ro
      - nats:/data
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8222/healthz"]
      interval: 2s
      timeout: 3s
      start_period: 2m

  # Shards find each other through NATS, so there may be any number.
  shard:
    <<: *node
    command: [shard, /world]
    environment:
      <<: *node-settings
      AMBIT_GOSSIP: 0.0.0.0:7946
      AMBIT_RPC: 0.0.0.0:7947
    deploy:
      replicas: 3

  gateway:
    <<: *node
    command: [gateway, /world]
    environment:
      <<: *node-settings
      AMBIT_LISTEN: 0.0.0.0:7700
      AMBIT_TOKEN_SECRET: ${AMBIT_TOKEN_SECRET:?make one with openssl rand -hex 32}
      AMBIT_JWKS: ${AMBIT_JWKS:-}
      AMBIT_JWKS_PLAIN_HTTP: ${AMBIT_JWKS_PLAIN_HTTP:-}
      AMBIT_ISSUER: ${AMBIT_ISSUER:-}
      AMBIT_AUDIENCE: ${AMBIT_AUDIENCE:-}
      AMBIT_ORIGINS: ${AMBIT_ORIGINS:-}
    ulimits: *many-sockets
    deploy:
      replicas: 2

  balancer:
    <<: *confined
    image: nginx:1.31.1-alpine
    user: nginx
    entrypoint: [nginx, -e, stderr, -c, /etc/nginx/nginx.conf]
    volumes:
      - ./deploy/compose/nginx.conf:/etc/nginx/nginx.conf:ro
    tmpfs: [/tmp]
    ports:
      - ${AMBIT_PORT:-7700}:7700
    ulimits: *many-sockets
    # The image's own signal would wait for every player to leave.
    stop_signal: SIGTERM
    depends_on:
      gateway: {condition: service_healthy}

  # These three have no login, so they are published on loopback alone.
  prometheus:
    <<: *confined
    profiles: [observe]
    image: prom/prometheus:v3.5.0
    command:
      - --config.file=/etc/prometheus/prometheus.yml
      - --storage.tsdb.path=/prometheus
      - --web.listen-address=0.0.0.0:9090
    volumes:
      - ./deploy/compose/prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - ./deploy/helm/ambit/monitoring/alerts.yml:/etc/ambit/alerts.yml:ro
      - prometheus:/prometheus
    ports: ["127.0.0.1:9090:9090"]

  grafana:
    <<: *confined
    profiles: [observe]
    image: grafana/grafana:12.1.0
    read_only: false
    environment:
      # No account exists, so there is no password to leave at its default.
      GF_SECURITY_DISABLE_INITIAL_ADMIN_CREATION: "true"
      GF_AUTH_BASIC_ENABLED: "false"
      GF_AUTH_DISABLE_LOGIN_FORM: "true"
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/ambit/dashboard.json
    volumes:
      - ./deploy/compose/grafana-sources.yml:/etc/grafana/provisioning/datasources/ambit.yml:ro
      - ./deploy/compose/grafana-dashboards.yml:/etc/grafana/provisioning/dashboards/ambit.yml:ro
      - ./deploy/helm/ambit/monitoring/dashboard.json:/etc/ambit/dashboard.json:ro
    ports: ["127.0.0.1:3000:3000"]

  jaeger:
    <<: *confined
    profiles: [observe]
    image: jaegertracing/jaeger:2.10.0
    ports: ["127.0.0.1:16686:16686"]

volumes:
  nats:
  prometheus:
