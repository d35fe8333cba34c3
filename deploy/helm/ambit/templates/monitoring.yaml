{{- $metadata := include "ambit.metadata" (list . "monitoring") }}
{{- if .Values.monitoring.operator }}
{{- $selected := merge (fromYaml $metadata) (dict "labels" .Values.monitoring.labels) }}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  {{- toYaml $selected | nindent 2 }}
spec:
  selector:
    matchLabels:
      {{- include "ambit.release" . | nindent 6 }}
  podMetricsEndpoints:
    - port: admin
      interval: 15s
      # The alerts and the dashboard know the jobs as ambit-shard and ambit-gateway.
      relabelings:
        - sourceLabels: [__meta_kubernetes_pod_label_app_kubernetes_io_component]
          targetLabel: job
          replacement: ambit-$1
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- toYaml $selected | nindent 2 }}
spec:
  {{- .Files.Get "monitoring/alerts.yml" | nindent 2 }}
{{- end }}
{{- if .Values.monitoring.dashboard }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- merge (fromYaml $metadata) (dict "labels" (dict "grafana_dashboard" "1")) | toYaml | nindent 2 }}
data:
  ambit.json: {{ .Files.Get "monitoring/dashboard.json" | toJson }}
{{- end }}
