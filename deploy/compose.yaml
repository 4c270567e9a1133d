# The whole stack on one machine. See docs/operations/deployment.md.
name: spillover

x-confined: &confined
  restart: unless-stopped
  init: true
  read_only: true
  tmpfs: ["/tmp:mode=1777"]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-image: &image
  <<: *confined
  # `worker` builds it.
  image: spillover:0.2.0

x-patience: &patience
  interval: 10s
  timeout: 5s
  start_period: 5m

x-services: &services
  SPILLOVER_POSTGRES_URL: postgresql://spillover:${DATABASE_PASSWORD:?run deploy/make-secrets}@postgres:5432/spillover
  SPILLOVER_REDIS_URL: redis://:${REDIS_PASSWORD:?run deploy/make-secrets}@redis:6379/0
  SPILLOVER_MLFLOW_URL: http://mlflow:5000

x-project: &project
  <<: *image
  # Only its owner can read a project's state.
  user: &user ${SPILLOVER_USER:?set it in deploy/.env to the owner of the project, as UID:GID}
  volumes:
    - type: bind
      source: ${SPILLOVER_PROJECT:?set it in deploy/.env to the absolute path of the project}
      target: /project
      bind: {create_host_path: false}
  environment: *services
  depends_on: &stores
    postgres: {condition: service_healthy}
    redis: {condition: service_healthy}
    mlflow: {condition: service_healthy}

x-worker: &worker
  <<: *project
  environment:
    <<: *services
    PREFECT_API_URL: http://prefect:4200/api
    PREFECT_API_AUTH_STRING: &prefect-login spillover:${PREFECT_PASSWORD:?run deploy/make-secrets}
    # Passed on when they are set.
    SPILLOVER_RAY_ADDRESS:
    RAY_AUTH_MODE:
    RAY_AUTH_TOKEN:
    SPILLOVER_WEBHOOK:
  depends_on:
    <<: *stores
    prefect: {condition: service_healthy}
  stop_grace_period: 1m
  healthcheck:
    <<: *patience
    test: [CMD, python, -c, "import httpx; httpx.get('http://127.0.0.1:8080/health', trust_env=False).raise_for_status()"]

services:
  postgres:
    <<: *confined
    image: postgres:17-bookworm
    user: "999:999"
    tmpfs: ["/tmp:mode=1777", "/var/run/postgresql:mode=1777"]
    shm_size: 256m
    environment:
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?run deploy/make-secrets}
      DATABASE_PASSWORD: ${DATABASE_PASSWORD:?run deploy/make-secrets}
    volumes:
      - postgres:/var/lib/postgresql/data
      - ./databases.sql:/docker-entrypoint-initdb.d/databases.sql:ro
    healthcheck:
      <<: *patience
      test: [CMD, pg_isready, --host, 127.0.0.1, --port, "5432"]

  redis:
    <<: *confined
    image: redis:7.4-bookworm
    user: "999:999"
    command: [redis-server, --port, "6379", --appendonly, "yes", --requirepass, "${REDIS_PASSWORD:?run deploy/make-secrets}"]
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:?run deploy/make-secrets}
    volumes: ["redis:/data"]
    healthcheck:
      <<: *patience
      test: [CMD, redis-cli, -e, -p, "6379", ping]

  prefect:
    <<: *image
    command: [prefect, server, start, --host, 0.0.0.0, --port, "4200"]
    environment:
      PREFECT_SERVER_API_AUTH_STRING: *prefect-login
      PREFECT_SERVER_DATABASE_CONNECTION_URL: postgresql+asyncpg://spillover:${DATABASE_PASSWORD:?run deploy/make-secrets}@postgres:5432/prefect
      PREFECT_SERVER_UI_API_URL: /api
      PREFECT_SERVER_UI_STATIC_DIRECTORY: /tmp/prefect-ui
    ports: ["127.0.0.1:4200:4200"]
    depends_on:
      postgres: {condition: service_healthy}
    healthcheck:
      <<: *patience
      test: [CMD, python, -c, "import httpx; httpx.get('http://127.0.0.1:4200/api/health', trust_env=False).raise_for_status()"]

  # It asks for no password, so its port is not published.
  mlflow:
    <<: *image
    command: [mlflow, server, --host, 0.0.0.0, --port, "5000", --workers, "1", --artifacts-destination, /artifacts]
    environment:
      MLFLOW_BACKEND_STORE_URI: postgresql+psycopg://spillover:${DATABASE_PASSWORD:?run deploy/make-secrets}@postgres:5432/mlflow
      MLFLOW_SERVER_ALLOWED_HOSTS: mlflow:5000
      MLFLOW_SERVER_ENABLE_JOB_EXECUTION: "false"
    volumes: ["artifacts:/artifacts"]
    depends_on:
      postgres: {condition: service_healthy}
    healthcheck:
      <<: *patience
      test: [CMD, python, -c, "import httpx; httpx.get('http://127.0.0.1:5000/health', trust_env=False).raise_for_status()"]

  worker:
    <<: *worker
    build: &build
      context: ..
      dockerfile: deploy/Dockerfile
    command: [spillover, schedule, --run, --queue, default, --health-port, "8080"]

  # Needs `gpu = true` under [schedule].
  gpu-worker:
    <<: *worker
    profiles: [gpu]
    image: spillover:0.2.0-gpu
    build:
      <<: *build
      args: {GPU: "true"}
    command: [spillover, schedule, --run, --queue, gpu, --health-port, "8080"]
    deploy:
      resources:
        reservations:
          devices: [{driver: nvidia, count: 1, capabilities: [gpu]}]

  endpoint:
    <<: *project
    command: [spillover, serve, --host, 0.0.0.0, --port, "3000"]
    environment:
      <<: *services
      SPILLOVER_API_TOKEN: ${SPILLOVER_API_TOKEN:?run deploy/make-secrets}
      SPILLOVER_EXPLAIN_TOKEN: ${SPILLOVER_EXPLAIN_TOKEN:?run deploy/make-secrets}
    # Plain HTTP, so loopback only.
    ports: ["127.0.0.1:3000:3000"]
    stop_grace_period: 15s
    healthcheck:
      <<: *patience
      test: [CMD, python, -c, "import httpx; httpx.get('http://127.0.0.1:3000/readyz', trust_env=False).raise_for_status()"]

  proxy:
    <<: *confined
    image: nginx:1.28-bookworm
    user: *user
    entrypoint: [nginx, -e, stderr, -c, /etc/spillover/nginx.conf]
    volumes:
      - ./nginx.conf:/etc/spillover/nginx.conf:ro
      - ./secrets:/run/secrets:ro
    ports: ["8443:8443", "8444:8444", "8445:8445", "8446:8446"]

  dashboards:
    <<: *project
    command: [spillover, ui, --port, "8400"]
    environment:
      <<: *services
      PREFECT_API_URL: http://prefect:4200/api
      PREFECT_API_AUTH_STRING: *prefect-login
      SPILLOVER_UI_URL: ${SPILLOVER_UI_URL:?run deploy/make-secrets}
      # One person's way in. It is refused once spillover.toml has [access.oidc].
      SPILLOVER_UI_TOKEN: ${SPILLOVER_UI_TOKEN:?run deploy/make-secrets}
      # Passed on when it is set.
      SPILLOVER_OIDC_CLIENT_SECRET:
    network_mode: service:proxy
    depends_on:
      <<: *stores
      proxy: {condition: service_started, restart: true}
    healthcheck:
      <<: *patience
      test: [CMD, python, -c, "import httpx; httpx.get('http://127.0.0.1:8400/healthz', trust_env=False).raise_for_status()"]

volumes:
  postgres:
  redis:
  artifacts:
