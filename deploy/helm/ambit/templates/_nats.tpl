{{- define "ambit.natsConfig" -}}
server_name: $POD_NAME
listen: "0.0.0.0:4222"
http: "0.0.0.0:8222"

authorization {
  user: ambit
  password: $NATS_QUOTED_PASSWORD
}

jetstream {
  store_dir: "/data"
  # Without this, a power cut loses up to two minutes of acknowledged writes.
  sync_interval: always
}

cluster {
  name: ambit
  listen: "0.0.0.0:6222"
  routes: $NATS_ROUTES
  # Nodes know all three by name, and a pod's IP does not last.
  no_advertise: true
  authorization {
    user: route
    password: $NATS_QUOTED_PASSWORD
  }
}
{{- end }}
