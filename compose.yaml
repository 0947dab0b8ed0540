# Kafka and the five services on this machine, placing the pods with `schedulerName: berth` in your cluster.
# docs/deployment.md says how to start it. No port is published: the broker asks for no password.
name: berth

x-stage: &stage
  image: berth:0.1.0
  pull_policy: never
  environment: &environment
    BERTH_KAFKA: kafka:9092
    BERTH_HTTP_PORT: "8080"
  depends_on:
    kafka: {condition: service_healthy}
  healthcheck:
    test: [CMD, python, -c, "import urllib.request as web; web.urlopen('http://127.0.0.1:8080/readyz')"]
    interval: 10s
  restart: unless-stopped
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-stage-with-cluster: &stage-with-cluster
  <<: *stage
  # The owner of the kubeconfig, which nobody else may read.
  user: ${BERTH_USER:-1000:1000}
  environment:
    <<: *environment
    BERTH_KUBECONFIG: /etc/berth/kubeconfig
  volumes:
    - type: bind
      source: ${BERTH_KUBECONFIG:-${KUBECONFIG:-~/.kube/config}}
      target: /etc/berth/kubeconfig
      read_only: true
      bind: {create_host_path: false}
  networks: [default, cluster]

services:
  kafka:
    image: apache/kafka:4.1.1
    environment:
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_NODE_ID: "1"
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_LISTENERS: PLAINTEXT://:9092,CONTROLLER://127.0.0.1:9093
      KAFKA_ADVERTISED_LISTENERS: PLAINTEXT://kafka:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@127.0.0.1:9093
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: "1"
      KAFKA_OFFSETS_TOPIC_NUM_PARTITIONS: "1"
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: "0"
    healthcheck:
      test: [CMD, bash, -c, ": > /dev/tcp/127.0.0.1/9092"]
      interval: 2s
      retries: 60
    restart: unless-stopped
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    volumes: ["kafka:/var/lib/kafka/data"]

  watcher:
    <<: *stage-with-cluster
    command: [serve, watcher]
  queue-sorter:
    <<: *stage
    command: [serve, queue-sorter]
  filter-scorer:
    <<: *stage
    command: [serve, filter-scorer]
  replica-assigner:
    <<: *stage
    command: [serve, replica-assigner]
  binder:
    <<: *stage-with-cluster
    command: [serve, binder]

networks:
  default:
    internal: true
  # The way out to the API server.
  cluster: {}

volumes:
  kafka: {}
