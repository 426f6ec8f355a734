# A program and its Ringside server. They share one volume, and nothing else.
#
#   RINGSIDE_TOKEN=$(openssl rand -hex 20) docker compose up
name: ringside-example

x-locked-down: &locked-down
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  restart: unless-stopped

services:
  # Your program goes here. Its user need not be the server's, and either may start first.
  shop:
    <<: *locked-down
    image: ringside
    entrypoint: [/usr/lib/ringside/example-shop]
    user: "1000:1000"
    init: true
    network_mode: none
    environment:
      RINGSIDE_SOCKET: /run/ringside/agent.sock
    volumes:
      - socket:/run/ringside:ro

  ringside:
    <<: *locked-down
    image: ringside
    command: [serve, --listen, "0.0.0.0:7464"]
    user: "7464:7464"
    environment:
      RINGSIDE_TOKEN: ${RINGSIDE_TOKEN:?set it to a secret, such as what openssl rand -hex 20 prints}
      RINGSIDE_QUOTA: 1G
    ports:
      - 127.0.0.1:7464:7464
    volumes:
      - socket:/run/ringside
      - recordings:/var/lib/ringside
    mem_limit: 512M
    stop_grace_period: 30s
    healthcheck:
      test: [CMD, ringside, ps]
      interval: 10s

volumes:
  socket:
  recordings:
