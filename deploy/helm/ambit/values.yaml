# Build the Dockerfile and push it to a registry of yours.
image:
  repository: ambit
  tag: local
  pullPolicy: IfNotPresent
imagePullSecrets: []

# The name of a Secret that you make; by default, the release's. Its keys:
#   cluster-secret  always
#   token-secret    unless gateway.jwks is set
#   nats-password   with the chart's NATS; letters and digits only, since it goes into URLs
#   admin-token     optional, for ambit status and explain
secret: ""

world:
  # A ConfigMap that holds the world's files. Give each version of the world a new name.
  configMap: ""
  # Without one, the world's folder in the image; empty for a game's own binary, which has it built in.
  path: /demo

logLevel: warn
drainSeconds: 25
# More variables for shards and gateways, such as OTEL_EXPORTER_OTLP_ENDPOINT.
env: []

shard:
  # Ignored while autoscaling is on.
  replicas: 3
  autoscaling:
    enabled: true
    minReplicas: 3
    maxReplicas: 12
    cpuPercent: 60
  # No CPU limit, since a throttled node misses its ticks.
  resources:
    requests: {cpu: "1", memory: 1Gi}
    limits: {memory: 2Gi}
  podAnnotations: {}
  nodeSelector: {}
  tolerations: []

gateway:
  replicas: 2
  autoscaling:
    enabled: true
    minReplicas: 2
    maxReplicas: 20
    cpuPercent: 60
  resources:
    requests: {cpu: "1", memory: 1Gi}
    limits: {memory: 2Gi}
  podAnnotations: {}
  nodeSelector: {}
  tolerations: []
  # These replace image and world for gateways, to hold them back while shards are upgraded.
  image: {}
  world: {}
  service:
    type: LoadBalancer
    port: 7700
    annotations: {}
  # UDP and WebTransport. A client's datagrams must reach the gateway that has its WebSocket, so each gateway opens
  # these ports on its own machine. A machine then holds one gateway at most, and a rollout needs one machine to spare.
  # The baseline and restricted Pod Security standards forbid such ports.
  datagrams:
    enabled: false
    udpPort: 7710
    webTransportPort: 7711
    # How players reach a gateway's machine. If $(NODE_IP) is private, use a name such as $(NODE_NAME).example.com.
    publicHost: $(NODE_IP)
  # Gateways pass players among themselves, by place and when one drains. Players must then reach each gateway at a URL
  # of its own.
  steering:
    enabled: false
    # Opens the clients' port on the gateway's machine too, with the same consequences as for datagrams. With 0, a proxy
    # of yours must lead publicURL to the pod.
    hostPort: 7720
    # It may use $(NODE_IP), $(NODE_NAME) and $(POD_IP). A client that came by wss:// follows only a wss:// URL, such as
    # wss://$(NODE_NAME).example.com:7720/ws.
    publicURL: ws://$(NODE_IP):7720/ws
  # A Secret of type kubernetes.io/tls, to serve wss:// without a balancer that ends TLS.
  tlsSecret: ""
  origins: []
  jwks: ""
  issuer: ""
  audience: ""

nats:
  # With a URL here, the chart runs no NATS. Give that one JetStream with sync_interval: always.
  external:
    url: ""
    # A Secret with the key nats.creds.
    credentialsSecret: ""
    # A Secret with the key ca.crt.
    caSecret: ""
    # A Secret of type kubernetes.io/tls, for mutual TLS.
    clientCertSecret: ""
  image: nats:2.15.3-alpine
  storage:
    size: 20Gi
    className: ""
  # Two servers on one machine would fail together. Turn this off only on a test cluster of under three.
  separateMachines: true
  resources:
    requests: {cpu: "1", memory: 1Gi}
    limits: {memory: 4Gi}
  podAnnotations: {}
  nodeSelector: {}
  tolerations: []

networkPolicy:
  enabled: true
  # Who may reach the admin port, for metrics.
  adminFrom:
    - namespaceSelector:
        matchLabels: {kubernetes.io/metadata.name: monitoring}

monitoring:
  # A PodMonitor and a PrometheusRule, for the Prometheus Operator.
  operator: false
  # The labels by which your Prometheus selects those two.
  labels: {}
  # A ConfigMap for Grafana's dashboard sidecar.
  dashboard: false
