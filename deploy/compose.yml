# Start it with deploy/up, which makes the passwords. Other FOREWORD_* settings go in deploy/.env.
name: foreword

x-service: &service
  restart: unless-stopped
  logging: {driver: local} # rotates

x-probe: &probe
  interval: 15s
  timeout: 10s
  start_period: 2m
  start_interval: 2s

x-foreword: &foreword
  <<: *service
  build:
    context: ..
    dockerfile: deploy/Dockerfile
    args: [FOREWORD_EMBEDDING_MODEL]
  env_file: [{path: .env, required: false}]
  environment:
    GRAFANA_PASSWORD: ""  # it is in the same file, and is not theirs
    FOREWORD_API_KEY: ${FOREWORD_API_KEY:?run deploy/up}
    FOREWORD_DATABASE_URL: postgresql://foreword:${POSTGRES_PASSWORD:?run deploy/up}@postgres/foreword
    FOREWORD_REDIS_URL: redis://:${REDIS_PASSWORD:?run deploy/up}@redis/0
    FOREWORD_QDRANT_URL: http://qdrant:6333
    FOREWORD_QDRANT_API_KEY: ${QDRANT_API_KEY:?run deploy/up}
  networks: [default, stores]
  depends_on:
    postgres: {condition: service_healthy}
    redis: {condition: service_healthy}
    qdrant: {condition: service_healthy}
  init: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  stop_grace_period: 2m # long enough for a call to Claude to end
  healthcheck: # Workers and beat have no port. It loads the model, so it is rare.
    <<: *probe
    test: [CMD, foreword, doctor]
    interval: 5m
    timeout: 1m

services:
  api:
    <<: *foreword
    command: [serve, --host, 0.0.0.0]
    ports: ["127.0.0.1:8420:8420"]
    healthcheck:
      <<: *probe
      test: [CMD, python, -c, "from urllib.request import urlopen; urlopen('http://127.0.0.1:8420/readyz')"]

  worker-fresh:
    <<: *foreword
    command: [worker, --queues, "index,model"]

  worker-batch:
    <<: *foreword
    command: [worker, --queues, "bulk,backfill,nightly"]

  beat:
    <<: *foreword
    command: [beat]

  postgres:
    <<: *service
    image: postgres:17.11-alpine
    environment:
      POSTGRES_USER: foreword
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?run deploy/up}
    shm_size: 256m
    volumes: ["postgres:/var/lib/postgresql/data"]
    networks: [stores]
    healthcheck:
      <<: *probe
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, foreword]

  redis: # It saves nothing, since SQL holds the queue.
    <<: *service
    image: redis:7.4.11-alpine
    command: [redis-server, --save, "", --requirepass, "${REDIS_PASSWORD:?run deploy/up}"]
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:?run deploy/up}
    networks: [stores]
    healthcheck:
      <<: *probe
      test: [CMD-SHELL, "redis-cli ping | grep -q PONG"]

  qdrant:
    <<: *service
    image: qdrant/qdrant:v1.19.2
    environment:
      QDRANT__SERVICE__API_KEY: ${QDRANT_API_KEY:?run deploy/up}
      QDRANT__TELEMETRY_DISABLED: "true"
    volumes: ["qdrant:/qdrant/storage"]
    networks: [stores]
    healthcheck: # The image has no HTTP client.
      <<: *probe
      test: [CMD, bash, -c, ": </dev/tcp/127.0.0.1/6333"]

  prometheus:
    <<: *service
    image: prom/prometheus:v3.13.4
    volumes: ["./prometheus:/etc/prometheus:ro", "prometheus:/prometheus"]
    healthcheck:
      <<: *probe
      test: [CMD, wget, -q, --spider, "http://127.0.0.1:9090/-/ready"]

  grafana:
    <<: *service
    image: grafana/grafana:13.2.4
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?run deploy/up}
      GF_ANALYTICS_REPORTING_ENABLED: "false"
    volumes:
      - ./grafana/provisioning:/etc/grafana/provisioning:ro
      - ./grafana/dashboards:/etc/grafana/dashboards:ro
      - grafana:/var/lib/grafana
    ports: ["127.0.0.1:3000:3000"]
    healthcheck:
      <<: *probe
      test: [CMD, wget, -q, --spider, "http://127.0.0.1:3000/api/health"]

networks:
  stores: {internal: true}

volumes:
  postgres:
  qdrant:
  prometheus:
  grafana:
