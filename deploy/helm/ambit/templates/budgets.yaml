{{- range $role := list "shard" "gateway" (ternary "nats" "" (empty .Values.nats.external.url)) | compact }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "ambit.metadata" (list $ $role) | nindent 2 }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      {{- include "ambit.selector" (list $ $role) | nindent 6 }}
{{- end }}
