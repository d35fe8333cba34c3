{{- $component := list . "gateway" }}
{{- $own := .Values.gateway }}
{{- $settings := dict
  "AMBIT_LISTEN" "0.0.0.0:7700"
  "AMBIT_ORIGINS" (join "," $own.origins)
  "AMBIT_JWKS" $own.jwks
  "AMBIT_ISSUER" $own.issuer
  "AMBIT_AUDIENCE" $own.audience }}
{{- if $own.tlsSecret }}
{{- $_ := merge $settings (dict "AMBIT_TLS_CERT" "/secrets/tls/tls.crt" "AMBIT_TLS_KEY" "/secrets/tls/tls.key") }}
{{- end }}
{{- $env := include "ambit.secretVariable" (list . "AMBIT_TOKEN_SECRET" "token-secret" (not (empty $own.jwks))) | fromYamlArray }}
{{- $ports := list (dict "name" "clients" "containerPort" 7700) }}
{{- /* The pause lets balancers forget a gateway before it sends its clients back to them. */}}
{{- include "ambit.node" (dict "root" . "role" "gateway" "settings" $settings "env" $env "ports" $ports "secrets" (dict "tls" $own.tlsSecret) "pause" 5) }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "ambit.metadata" $component | nindent 2 }}
  annotations: {{ toJson $own.service.annotations }}
spec:
  type: {{ $own.service.type }}
  selector:
    {{- include "ambit.selector" $component | nindent 4 }}
  ports:
    - {name: clients, port: {{ $own.service.port }}, targetPort: clients}
