global:
  scrape_interval: 10s
  evaluation_interval: 10s

rule_files:
  - /etc/ambit/alerts.yml

# Docker's name server lists every replica of a service.
scrape_configs:
  - job_name: ambit-shard
    dns_sd_configs:
      - {names: [shard], type: A, port: 7701, refresh_interval: 10s}
  - job_name: ambit-gateway
    dns_sd_configs:
      - {names: [gateway], type: A, port: 7701, refresh_interval: 10s}
