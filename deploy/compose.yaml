# A scale unit on one machine: HAProxy, two gateways, three brokers, a gateway store and two messaging stores.
#
#   export BUSWAY_ROOT_KEY=$(openssl rand -base64 32) POSTGRES_PASSWORD=$(openssl rand -hex 16)   # keep both
#   docker compose -f deploy/compose.yaml up --build --wait
#   docker compose -f deploy/compose.yaml exec -T gateway-1 busway ca > busway-ca.pem
#
# Clients trust that certificate and connect to
#   Endpoint=sb://localhost:5671;SharedAccessKeyName=RootManageSharedAccessKey;SharedAccessKey=<the root key>

name: busway

x-postgres: &postgres
  image: postgres:17
  restart: unless-stopped
  environment:
    POSTGRES_USER: busway
    POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?choose a password for the databases}
  healthcheck:
    # Over TCP, because the server that sets a new database up listens only on a socket.
    test: [CMD, pg_isready, --host, 127.0.0.1, --username, busway]
    interval: 2s
    retries: 30

x-settings: &settings
  BUSWAY_ROOT_KEY: ${BUSWAY_ROOT_KEY:?make one with openssl rand -base64 32}
  BUSWAY_TRUSTED_PROXY: &proxy-address 172.29.56.2
  BUSWAY_STORE: postgres://busway:${POSTGRES_PASSWORD}@gateway-store/busway
  BUSWAY_MESSAGING_STORE: >-
    one=postgres://busway:${POSTGRES_PASSWORD}@messaging-store-1/busway
    two=postgres://busway:${POSTGRES_PASSWORD}@messaging-store-2/busway

x-node: &node
  build: ..
  restart: unless-stopped
  # A broker hands its containers over before it stops.
  stop_grace_period: 30s
  environment: *settings
  depends_on:
    gateway-store: { condition: service_healthy }
    messaging-store-1: { condition: service_healthy }
    messaging-store-2: { condition: service_healthy }

services:
  proxy:
    image: haproxy:3.2
    restart: unless-stopped
    ports: ["5671:5671", "443:5671"]
    environment: { BUSWAY_SEND_PROXY: "on" }
    networks: { default: { ipv4_address: *proxy-address } }
    volumes: ["./haproxy.cfg:/usr/local/etc/haproxy/haproxy.cfg:ro"]
    # HAProxy looks the gateways' addresses up once, as it starts.
    depends_on:
      gateway-1: { condition: service_healthy, restart: true }
      gateway-2: { condition: service_healthy, restart: true }

  # A relay's listener is sent to one particular gateway, so each also has a port of its own.
  gateway-1:
    <<: *node
    command: [--role, gateway, --node-id, gateway-1, --public-address, "wss://localhost:5681"]
    ports: ["5681:5671"]
  gateway-2:
    <<: *node
    command: [--role, gateway, --node-id, gateway-2, --public-address, "wss://localhost:5682"]
    ports: ["5682:5671"]

  broker-1:
    <<: *node
    command: [--role, broker, --node-id, broker-1]
  broker-2:
    <<: *node
    command: [--role, broker, --node-id, broker-2]
  broker-3:
    <<: *node
    command: [--role, broker, --node-id, broker-3]

  gateway-store:
    <<: *postgres
    volumes: ["gateway-store:/var/lib/postgresql/data"]
  messaging-store-1:
    <<: *postgres
    volumes: ["messaging-store-1:/var/lib/postgresql/data"]
  messaging-store-2:
    <<: *postgres
    volumes: ["messaging-store-2:/var/lib/postgresql/data"]

# The gateways believe one address about who a client is, so no other container may be given it.
networks:
  default:
    ipam:
      config: [{ subnet: 172.29.56.0/24, ip_range: 172.29.56.128/25 }]

volumes:
  gateway-store:
  messaging-store-1:
  messaging-store-2:
