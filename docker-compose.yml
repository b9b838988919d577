# A single-host deployment of Countersign. See docs/compose.md.
name: countersign

x-hardened: &hardened
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-countersign: &countersign
  <<: *hardened
  build: .
  user: node
  init: true
  working_dir: /app/config
  volumes: ["./compose/config:/app/config:ro"]
  # Variables that countersign.yaml references, and any other Countersign settings.
  env_file: [{ path: compose/config/.env, required: false }]

x-ledger: &ledger
  DATABASE_URL: postgres://countersign@postgres:5432/countersign
  PGPASSWORD: ${COUNTERSIGN_DB_PASSWORD:?set it in .env; see docs/compose.md}

x-settings: &settings
  <<: *ledger
  TEMPORAL_ADDRESS: temporal:7233
  COUNTERSIGN_PUBLIC_URL: ${COUNTERSIGN_PUBLIC_URL:-http://127.0.0.1:${COUNTERSIGN_PORT:-7420}}
  COUNTERSIGN_TEMPORAL_UI_URL: http://127.0.0.1:${TEMPORAL_UI_PORT:-8233}

x-checks: &checks
  interval: 5s
  timeout: 5s
  retries: 12
  start_period: 60s

x-temporal-job: &temporal-job
  <<: *hardened
  image: temporalio/admin-tools:1.32.0
  user: temporal
  volumes: ["./compose/jobs:/jobs:ro"]

services:
  postgres:
    <<: *hardened
    image: postgres:18.6-trixie
    user: postgres
    restart: unless-stopped
    # Each of Temporal's four services has its own connection pools.
    command: [postgres, -c, max_connections=200]
    shm_size: 256mb
    environment:
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in .env; see docs/compose.md}
      COUNTERSIGN_DB_PASSWORD: ${COUNTERSIGN_DB_PASSWORD:?set it in .env; see docs/compose.md}
      TEMPORAL_DB_PASSWORD: ${TEMPORAL_DB_PASSWORD:?set it in .env; see docs/compose.md}
    volumes:
      # The data is in 18/docker. The image refuses to start if it finds another version's data here.
      - postgres:/var/lib/postgresql
      - ./compose/databases.sql:/docker-entrypoint-initdb.d/databases.sql:ro
    healthcheck:
      <<: *checks
      # Uses TCP, because the port stays closed until the databases have been created.
      test: [CMD, pg_isready, --host, 127.0.0.1]

  temporal-schema:
    <<: *temporal-job
    command: [sh, /jobs/schema.sh]
    environment:
      SQL_PASSWORD: ${TEMPORAL_DB_PASSWORD:?set it in .env; see docs/compose.md}
    depends_on:
      postgres: { condition: service_healthy }

  temporal:
    <<: *hardened
    image: temporalio/server:1.32.0
    user: temporal
    restart: unless-stopped
    environment:
      DB: postgres12
      DB_PORT: 5432
      POSTGRES_SEEDS: postgres
      POSTGRES_USER: temporal
      POSTGRES_PWD: ${TEMPORAL_DB_PASSWORD:?set it in .env; see docs/compose.md}
      BIND_ON_IP: 0.0.0.0
      # Cannot be changed after the first start.
      NUM_HISTORY_SHARDS: 64
      DYNAMIC_CONFIG_FILE_PATH: /etc/temporal/dynamic-config.yaml
      LOG_LEVEL: warn
    volumes: ["./compose/dynamic-config.yaml:/etc/temporal/dynamic-config.yaml:ro"]
    ports: ["127.0.0.1:${TEMPORAL_PORT:-7233}:7233"]
    healthcheck:
      <<: *checks
      test: [CMD, nc, -z, 127.0.0.1, "7233"]
    depends_on:
      temporal-schema: { condition: service_completed_successfully }

  temporal-namespace:
    <<: *temporal-job
    command: [sh, /jobs/namespace.sh]
    environment:
      TEMPORAL_ADDRESS: temporal:7233
      TEMPORAL_NAMESPACE: default
    depends_on:
      temporal: { condition: service_healthy }

  temporal-ui:
    <<: *hardened
    image: temporalio/ui:2.54.1
    user: temporal
    restart: unless-stopped
    environment:
      TEMPORAL_ADDRESS: temporal:7233
      # Safari drops a Secure cookie on plain HTTP, even on loopback, and could then send no signal.
      TEMPORAL_CSRF_COOKIE_INSECURE: "true"
    ports: ["127.0.0.1:${TEMPORAL_UI_PORT:-8233}:8080"]
    healthcheck:
      <<: *checks
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8080/"]
    depends_on:
      temporal-namespace: { condition: service_completed_successfully }

  apply:
    <<: *countersign
    command: [apply]
    environment: *ledger
    depends_on:
      postgres: { condition: service_healthy }

  server:
    <<: *countersign
    restart: unless-stopped
    command: [server, --host, 0.0.0.0, --port, "7420"]
    volumes: ["./compose/config:/app/config:ro", "record-key:/home/node/.local/state/countersign"]
    environment:
      <<: *settings
      COUNTERSIGN_ADMIN_TOKEN: ${COUNTERSIGN_ADMIN_TOKEN:?set it in .env; see docs/compose.md}
    ports: ["127.0.0.1:${COUNTERSIGN_PORT:-7420}:7420"]
    healthcheck:
      <<: *checks
      test:
        [CMD, node, -e, "fetch('http://127.0.0.1:7420/healthz').then((r) => process.exit(+!r.ok))"]
    depends_on: &prepared
      apply: { condition: service_completed_successfully }
      temporal-namespace: { condition: service_completed_successfully }

  worker:
    <<: *countersign
    restart: unless-stopped
    command: [worker, --host, 0.0.0.0, --port, "7421"]
    environment: *settings
    # The worker takes up to 30 seconds to finish in-flight sends.
    stop_grace_period: 45s
    healthcheck:
      <<: *checks
      test:
        [CMD, node, -e, "fetch('http://127.0.0.1:7421/readyz').then((r) => process.exit(+!r.ok))"]
    depends_on: *prepared

volumes:
  postgres:
  record-key:
