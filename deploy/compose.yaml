# Three nodes on one Docker host. From the repository's root:
#
#   ferry passwd ops --read '>' --write '>' --admin '>' > deploy/users.toml
#   echo "FERRY_CLUSTER_SECRET=$(ferry secret)" > deploy/.env
#   docker compose -p ferry -f deploy/compose.yaml up --build --wait
#
# Other containers: failover:(tcp://ferry1:61616,tcp://ferry2:61616,tcp://ferry3:61616)
# The host:         failover:(tcp://127.0.0.1:61616,tcp://127.0.0.1:61617,tcp://127.0.0.1:61618)
#
# With FERRY_RELAY below, one address is enough: tcp://ferry:61616, or any one of the host's three ports.
x-users: &users ./users.toml:/etc/ferry/users.toml:ro

x-node: &node
  build:
    context: ..
    dockerfile: deploy/Dockerfile
  environment:
    FERRY_CONFIG: /etc/ferry/users.toml
    FERRY_JOIN: ferry1:7616,ferry2:7616,ferry3:7616
    FERRY_CLUSTER_SECRET: ${FERRY_CLUSTER_SECRET:?make one with ferry secret}
    # FERRY_RELAY: "true"
  networks:
    default:
      aliases: [ferry]
  restart: unless-stopped
  stop_grace_period: 30s
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  ulimits:
    nofile: 65536

services:
  ferry1:
    <<: *node
    command: [serve, --id, ferry1, --advertise, ferry1]
    ports: ["127.0.0.1:61616:61616", "127.0.0.1:8161:8161"]
    volumes: ["ferry1:/var/lib/ferry", *users]
  ferry2:
    <<: *node
    command: [serve, --id, ferry2, --advertise, ferry2]
    ports: ["127.0.0.1:61617:61616", "127.0.0.1:8162:8161"]
    volumes: ["ferry2:/var/lib/ferry", *users]
  ferry3:
    <<: *node
    command: [serve, --id, ferry3, --advertise, ferry3]
    ports: ["127.0.0.1:61618:61616", "127.0.0.1:8163:8161"]
    volumes: ["ferry3:/var/lib/ferry", *users]

volumes:
  ferry1:
  ferry2:
  ferry3:
