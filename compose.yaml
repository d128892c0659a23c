# docs/how-to/docker.md makes the files that this one names: .env, and those in .secrets/.
name: counterfoil

x-keys: &keys
  type: bind
  source: ./.secrets/keys
  target: /var/lib/counterfoil/keys
  bind: { create_host_path: false }

x-confined: &confined
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-gate: &gate
  <<: *confined
  build: .
  init: true
  read_only: true
  tmpfs: [/tmp]
  ulimits: { nofile: 8192 } # each call that waits for a slow tool holds sockets
  restart: unless-stopped
  # A worker that is told to stop first finishes the effect that it is sending.
  stop_grace_period: 2m
  env_file: .env
  environment:
    COUNTERFOIL_SECRETS: /run/secrets
    # The proxy comes from the network's gateway, whose address varies. The port is published on loopback alone.
    FORWARDED_ALLOW_IPS: "*"
  secrets:
    - { source: app_url, target: DATABASE_URL }
    - { source: redis_url, target: REDIS_URL }
  volumes:
    - home:/var/lib/counterfoil
    # The whole folder, because a rotation replaces its files, and a mount of one file would go on showing the old one.
    - { <<: *keys, read_only: true }
  depends_on:
    migrate: { condition: service_completed_successfully }
    postgres: { condition: service_healthy }
    redis: { condition: service_healthy }

services:
  postgres:
    <<: *confined
    image: postgres:17
    user: postgres
    restart: unless-stopped
    stop_grace_period: 1m
    environment:
      POSTGRES_PASSWORD_FILE: /run/secrets/postgres_password
    secrets: [postgres_password, owner_url, app_url]
    configs:
      - { source: roles, target: /docker-entrypoint-initdb.d/roles.sql }
    command: [postgres, -c, max_connections=300]
    volumes:
      - database:/var/lib/postgresql/data
    healthcheck:
      # Over TCP, on which the server does not listen until the roles are made.
      test: [CMD, pg_isready, --host, 127.0.0.1, --port, "5432"]
      interval: 5s
      start_period: 1m

  redis:
    <<: *confined
    image: redis:7
    user: redis
    read_only: true
    restart: unless-stopped
    secrets: [redis_conf]
    command: [redis-server, /run/secrets/redis_conf, --port, "6379", --save, ""]
    healthcheck:
      # Being asked for the password shows that it is up.
      test: [CMD-SHELL, "redis-cli -p 6379 ping 2>&1 | grep -q NOAUTH"]
      interval: 5s

  # Runs once at each `up`. It alone of the gate's services is the database's owner, and can write the keys.
  migrate:
    <<: *gate
    command: [init]
    restart: "no"
    secrets:
      - { source: owner_url, target: DATABASE_URL }
    volumes:
      - home:/var/lib/counterfoil
      - *keys
    depends_on:
      postgres: { condition: service_healthy }

  web:
    <<: *gate
    command: [serve, --host, 0.0.0.0, --port, "8000", --workers, "2"]
    ports: ["127.0.0.1:8000:8000"]
    healthcheck:
      test:
        - CMD
        - python
        - -c
        - from urllib.request import *; build_opener(ProxyHandler({})).open("http://127.0.0.1:8000/healthz")
      interval: 15s
      timeout: 10s
      start_period: 1m

  actions:
    <<: *gate
    command: [celery, worker, --queues, actions, --hostname, actions@%h, --concurrency, "4"]

  jobs:
    <<: *gate
    command: [celery, worker, --queues, jobs, --hostname, jobs@%h, --concurrency, "2"]

  notices:
    <<: *gate
    command: [celery, worker, --queues, notices, --hostname, notices@%h, --concurrency, "1"]

  models:
    <<: *gate
    command: [celery, worker, --queues, models, --hostname, models@%h, --concurrency, "2"]

  observations:
    <<: *gate
    command: [celery, worker, --queues, observations, --hostname, observations@%h, --concurrency, "1"]

  beat:
    <<: *gate
    command: [celery, beat]

volumes:
  database:
  home:

secrets:
  postgres_password: { file: .secrets/postgres_password }
  owner_url: { file: .secrets/owner_url }
  app_url: { file: .secrets/app_url }
  redis_conf: { file: .secrets/redis_conf }
  redis_url: { file: .secrets/redis_url }

configs:
  # The application's role owns nothing, so it cannot lift the triggers that keep the ledger append-only.
  roles:
    content: |
      \set owner_password `sed -E 's/.*:(.*)@.*/\1/' /run/secrets/owner_url`
      \set app_password `sed -E 's/.*:(.*)@.*/\1/' /run/secrets/app_url`
      CREATE ROLE counterfoil_owner LOGIN PASSWORD :'owner_password';
      CREATE ROLE counterfoil_app LOGIN PASSWORD :'app_password';
      CREATE DATABASE counterfoil OWNER counterfoil_owner;
      REVOKE ALL ON DATABASE counterfoil FROM PUBLIC;
      GRANT CONNECT ON DATABASE counterfoil TO counterfoil_app;
      \connect counterfoil
      ALTER DEFAULT PRIVILEGES FOR ROLE counterfoil_owner GRANT SELECT, INSERT, UPDATE, DELETE ON TABLES TO counterfoil_app;
