# Has the gateways of docker-compose.yml steer players by place. docs/steering.md has the details.
#
#   docker compose -f docker-compose.yml -f deploy/compose/steering.yml up -d
#
# A player who is steered must reach one gateway in particular, and so passes by the balancer. Each gateway is a service
# with a port of its own. For one more gateway, copy the last service and change its name and port.
services:
  gateway:
    environment:
      AMBIT_PUBLIC_URL: ${AMBIT_PUBLIC_ORIGIN:?say how players reach this machine, such as wss://play.example.com}:7721/ws
    ports: ["7721:7700"]
    deploy:
      replicas: 1

  gateway-2:
    extends: {file: docker-compose.yml, service: gateway}
    environment:
      AMBIT_PUBLIC_URL: ${AMBIT_PUBLIC_ORIGIN}:7722/ws
    ports: ["7722:7700"]
    deploy:
      replicas: 1
    # The balancer and Prometheus find gateways by this name.
    networks:
      default: {aliases: [gateway]}
