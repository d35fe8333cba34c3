{{/* What all pods share. Takes the component's values. */}}
{{- define "ambit.pod" -}}
automountServiceAccountToken: false
# Kubernetes would name its variables AMBIT_..., which a node reads as flags.
enableServiceLinks: false
securityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile: {type: RuntimeDefault}
nodeSelector: {{ toJson .nodeSelector }}
tolerations: {{ toJson .tolerations }}
{{- end }}

{{/* What all containers share. Takes the component's values. */}}
{{- define "ambit.container" -}}
resources: {{ toJson .resources }}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
{{- end }}

{{/* A variable from the release's Secret. Takes a list: the root, the variable, the key, and whether it may be absent. */}}
{{- define "ambit.secretVariable" -}}
- name: {{ index . 1 }}
  valueFrom:
    secretKeyRef: {name: {{ include "ambit.secret" (first .) }}, key: {{ index . 2 }}, optional: {{ last . }}}
{{- end }}
