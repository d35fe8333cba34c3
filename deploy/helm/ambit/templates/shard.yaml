{{- $component := list . "shard" }}
{{- $settings := dict
  "AMBIT_GOSSIP" "0.0.0.0:7946"
  "AMBIT_RPC" "0.0.0.0:7947"
  "AMBIT_JOIN" (printf "%s-shard:7946" (include "ambit.name" .)) }}
{{- $advertise := dict "name" "AMBIT_ADVERTISE" "valueFrom" (dict "fieldRef" (dict "fieldPath" "status.podIP")) }}
{{- $ports := list
  (dict "name" "gossip" "containerPort" 7946)
  (dict "name" "gossip-udp" "containerPort" 7946 "protocol" "UDP")
  (dict "name" "rpc" "containerPort" 7947) }}
{{- include "ambit.node" (dict "root" . "role" "shard" "settings" $settings "env" (list $advertise) "ports" $ports "secrets" dict "pause" 0) }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "ambit.metadata" $component | nindent 2 }}
spec:
  clusterIP: None
  # Shards must meet before they are ready.
  publishNotReadyAddresses: true
  selector:
    {{- include "ambit.selector" $component | nindent 4 }}
  ports:
    - {name: gossip, port: 7946, targetPort: gossip}
    - {name: admin, port: 7701, targetPort: admin}
