{{/*
The Deployment of shards or of gateways. Takes a dict:
  root, role
  ports     the role's own container ports
  settings  its own variables; empty ones are left out
  env       more of them, in Kubernetes' form
  secrets   Secrets to mount, each at /secrets/KEY; empty ones are left out
  pause     seconds between leaving the Service and the start of the drain
*/}}
{{- define "ambit.node" -}}
{{- $root := .root }}
{{- $all := .root.Values }}
{{- $own := get $all .role }}
{{- $component := list $root .role }}
{{- $image := merge (deepCopy ($own.image | default dict)) $all.image }}
{{- $world := $own.world | default $all.world }}
{{- $nats := $all.nats.external }}
{{- $settings := merge (dict "AMBIT_ADMIN" "0.0.0.0:7701" "AMBIT_LOG_FORMAT" "json" "AMBIT_LOG_LEVEL" $all.logLevel "AMBIT_DRAIN_TIMEOUT" (printf "%ds" (int $all.drainSeconds))) .settings }}
{{- $secrets := merge (dict "nats-credentials" $nats.credentialsSecret "nats-ca" $nats.caSecret "nats-client" $nats.clientCertSecret) .secrets }}
{{- $_ := set $settings "AMBIT_NATS" ($nats.url | default (include "ambit.natsURLs" (list $root "ambit" 4222))) }}
{{- if $nats.credentialsSecret }}{{ $_ = set $settings "AMBIT_NATS_CREDENTIALS" "/secrets/nats-credentials/nats.creds" }}{{ end }}
{{- if $nats.caSecret }}{{ $_ = set $settings "AMBIT_NATS_CA" "/secrets/nats-ca/ca.crt" }}{{ end }}
{{- if $nats.clientCertSecret }}
{{- $_ = merge $settings (dict "AMBIT_NATS_CERT" "/secrets/nats-client/tls.crt" "AMBIT_NATS_KEY" "/secrets/nats-client/tls.key") }}
{{- end -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "ambit.metadata" $component | nindent 2 }}
spec:
  {{- if not $own.autoscaling.enabled }}
  replicas: {{ $own.replicas }}
  {{- end }}
  # One at a time, and the new node has taken its share before an old one drains.
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  minReadySeconds: 10
  selector:
    matchLabels:
      {{- include "ambit.selector" $component | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "ambit.selector" $component | nindent 8 }}
      annotations: {{ toJson $own.podAnnotations }}
    spec:
      {{- include "ambit.pod" $own | nindent 6 }}
      imagePullSecrets: {{ toJson $all.imagePullSecrets }}
      terminationGracePeriodSeconds: {{ add .pause $all.drainSeconds 5 }}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "ambit.selector" $component | nindent 14 }}
      containers:
        - name: {{ .role }}
          image: {{ printf "%s:%s" $image.repository (toString $image.tag) | quote }}
          imagePullPolicy: {{ $image.pullPolicy }}
          args:
            - {{ .role }}
            {{- with $world.configMap | empty | ternary $world.path "/world" }}
            - {{ quote . }}
            {{- end }}
          env:
            {{- include "ambit.secretVariable" (list $root "AMBIT_CLUSTER_SECRET" "cluster-secret" false) | nindent 12 }}
            {{- include "ambit.secretVariable" (list $root "AMBIT_ADMIN_TOKEN" "admin-token" true) | nindent 12 }}
            {{- include "ambit.secretVariable" (list $root "NATS_PASSWORD" "nats-password" (not (empty $nats.url))) | nindent 12 }}
            {{- range $name, $value := $settings }}
            {{- if $value }}
            - {name: {{ $name }}, value: {{ quote $value }}}
            {{- end }}
            {{- end }}
            {{- concat .env $all.env | toYaml | nindent 12 }}
          ports:
            - {name: admin, containerPort: 7701}
            {{- toYaml .ports | nindent 12 }}
          startupProbe:
            httpGet: {path: /healthz, port: admin}
            periodSeconds: 2
            failureThreshold: 60
          readinessProbe:
            httpGet: {path: /readyz, port: admin}
            periodSeconds: 2
            timeoutSeconds: 2
          # Not /readyz: restarting a node because NATS is down would only cost its clients and its groups.
          livenessProbe:
            httpGet: {path: /healthz, port: admin}
            timeoutSeconds: 5
          {{- if .pause }}
          lifecycle:
            preStop:
              sleep: {seconds: {{ .pause }}}
          {{- end }}
          {{- include "ambit.container" $own | nindent 10 }}
          volumeMounts:
            {{- if $world.configMap }}
            - {name: world, mountPath: /world, readOnly: true}
            {{- end }}
            {{- range $name, $secret := $secrets }}
            {{- if $secret }}
            - {name: {{ $name }}, mountPath: /secrets/{{ $name }}, readOnly: true}
            {{- end }}
            {{- end }}
      volumes:
        {{- if $world.configMap }}
        - {name: world, configMap: {name: {{ quote $world.configMap }}}}
        {{- end }}
        {{- range $name, $secret := $secrets }}
        {{- if $secret }}
        - {name: {{ $name }}, secret: {secretName: {{ quote $secret }}}}
        {{- end }}
        {{- end }}
{{- end }}
