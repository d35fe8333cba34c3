{{- if .Values.networkPolicy.enabled }}
{{- range $role := list "shard" "gateway" (ternary "nats" "" (empty .Values.nats.external.url)) | compact }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "ambit.metadata" (list $ $role) | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "ambit.selector" (list $ $role) | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    {{- if eq $role "gateway" }}
    - ports:
        - {port: 7700}
        {{- with $.Values.gateway.datagrams }}
        {{- if .enabled }}
        - {port: {{ .udpPort }}, protocol: UDP}
        - {port: {{ .webTransportPort }}, protocol: UDP}
        {{- end }}
        {{- end }}
    {{- else }}
    - from:
        - podSelector:
            matchLabels:
              {{- include "ambit.selector" (list $ $role) | nindent 14 }}
      {{- if eq $role "shard" }}
      ports: [{port: 7946}, {port: 7946, protocol: UDP}, {port: 7947}]
      {{- else }}
      ports: [{port: 6222}]
      {{- end }}
    {{- end }}
    {{- if eq $role "nats" }}
    - from:
        - podSelector:
            matchLabels:
              {{- include "ambit.release" $ | nindent 14 }}
      ports: [{port: 4222}]
    {{- /* An empty list of sources would mean everyone. */}}
    {{- else if $.Values.networkPolicy.adminFrom }}
    - from: {{ toJson $.Values.networkPolicy.adminFrom }}
      ports: [{port: 7701}]
    {{- end }}
{{- end }}
{{- end }}
