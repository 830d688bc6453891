# The whole system on one machine: docker compose -f deploy/compose.yaml up --build
# The only password here is printed below, so every port is published on loopback only.
name: modstream

x-modstream: &modstream
  build: { context: .., dockerfile: deploy/Dockerfile, target: worker }
  environment: &settings
    MODSTREAM_KAFKA__BOOTSTRAP_SERVERS: kafka:19092
    MODSTREAM_REDIS__URL: redis://redis:6379
    MODSTREAM_TRITON__URL: dns:///triton:8001
    MODSTREAM_POLICY: /etc/modstream/policy.toml
  # The folder, not the file: an editor that replaces the file would break the mount.
  volumes: ["../examples:/etc/modstream:ro"]
  read_only: true
  restart: unless-stopped
  stop_grace_period: 40s

services:
  worker:
    <<: *modstream
    depends_on:
      topics: { condition: service_completed_successfully }
      triton: { condition: service_healthy }
      redis: { condition: service_started }

  http:
    <<: *modstream
    command: [serve]
    environment:
      <<: *settings
      MODSTREAM_HTTP__HOST: 0.0.0.0
      MODSTREAM_HTTP__ALLOW_ANONYMOUS: "true"
    ports: ["127.0.0.1:8080:8080"]
    depends_on:
      triton: { condition: service_healthy }
      redis: { condition: service_started }

  review:
    <<: *modstream
    command: [review]
    environment:
      <<: *settings
      MODSTREAM_REVIEW__HOST: 0.0.0.0
      MODSTREAM_REVIEW__METRICS_PORT: "9464"
      # Log in as trial, with the password modstream.
      MODSTREAM_REVIEW__REVIEWERS: trial:$$2b$$12$$Fl7Qy4.hgrlI9gIDbuEOeOgVA3gNZixCn2k01xu7SmnmW3Idq0BJq
      XDG_DATA_HOME: /var/lib/review
    volumes: ["../examples:/etc/modstream:ro", "review:/var/lib/review"]
    ports: ["127.0.0.1:8090:8090"]
    depends_on:
      topics: { condition: service_completed_successfully }

  triton:
    build: { context: .., dockerfile: deploy/Dockerfile, target: triton }
    command:
      - --model-repository=/models
      - --model-control-mode=poll
      - --repository-poll-secs=5
      - --disable-auto-complete-config
    volumes: ["../model_repo:/models:ro"]
    shm_size: 1gb
    restart: unless-stopped
    healthcheck:
      # Docker restarts a container that exits, but not one that is unhealthy.
      test: "python3 /opt/triton-probe.py 8000 || { [ $$? = 3 ] && kill 1; exit 1; }"
      interval: 5s
      timeout: 30s
      start_period: 10m

  kafka:
    image: apache/kafka:4.1.1
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: INSIDE://:19092,OUTSIDE://:9092,CONTROLLER://localhost:9093
      KAFKA_ADVERTISED_LISTENERS: INSIDE://kafka:19092,OUTSIDE://127.0.0.1:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: INSIDE:PLAINTEXT,OUTSIDE:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: INSIDE
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
      KAFKA_LOG_DIRS: /var/lib/kafka/data
    volumes: ["kafka:/var/lib/kafka/data"]
    ports: ["127.0.0.1:9092:9092"]
    restart: unless-stopped

  topics:
    image: apache/kafka:4.1.1
    entrypoint: [sh, -c]
    command:
      - |
        for topic in texts verdicts texts.dead decisions; do
          until /opt/kafka/bin/kafka-topics.sh --bootstrap-server kafka:19092 \
            --create --if-not-exists --topic $$topic --partitions 4; do sleep 2; done
        done
    depends_on: [kafka]

  redis:
    image: redis:8.2.1
    command: [--save, "", --maxmemory, 256mb, --maxmemory-policy, allkeys-lru]
    restart: unless-stopped

  prometheus:
    image: prom/prometheus:v3.5.0
    entrypoint: [sh, -ec]
    command:
      - |
        sed '1,/^spec:/d' /etc/modstream/alerts.yaml > /tmp/rules.yaml
        exec prometheus --config.file=/etc/modstream/prometheus.yaml --storage.tsdb.path=/prometheus
    volumes:
      - ./compose/prometheus.yaml:/etc/modstream/prometheus.yaml:ro
      - ./k8s/components/monitoring/alerts.yaml:/etc/modstream/alerts.yaml:ro
    ports: ["127.0.0.1:9090:9090"]
    restart: unless-stopped

  grafana:
    image: grafana/grafana:12.2.0
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_AUTH_BASIC_ENABLED: "false"
      GF_AUTH_DISABLE_LOGIN_FORM: "true"
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/modstream/dashboard.json
    volumes:
      - ./compose/grafana.yaml:/etc/grafana/provisioning/datasources/prometheus.yaml:ro
      - ./k8s/components/monitoring/dashboard.json:/etc/modstream/dashboard.json:ro
    ports: ["127.0.0.1:3000:3000"]
    restart: unless-stopped

volumes:
  kafka:
  review:
