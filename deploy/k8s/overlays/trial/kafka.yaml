apiVersion: apps/v1
kind: Deployment
metadata:
  name: kafka
spec:
  strategy: { type: Recreate }
  selector:
    matchLabels: &labels
      app.kubernetes.io/name: kafka
  template:
    metadata:
      labels: *labels
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false # the image would read KAFKA_PORT as a broker property
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000 # the image's own
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: kafka
          image: apache/kafka:4.1.1
          env:
            - { name: KAFKA_NODE_ID, value: "1" }
            - { name: KAFKA_PROCESS_ROLES, value: "broker,controller" }
            - { name: KAFKA_LISTENERS, value: "PLAINTEXT://:9092,CONTROLLER://localhost:9093" }
            - name: KAFKA_ADVERTISED_LISTENERS
              value: PLAINTEXT://kafka.modstream.svc:9092
            - { name: KAFKA_CONTROLLER_LISTENER_NAMES, value: CONTROLLER }
            - { name: KAFKA_CONTROLLER_QUORUM_VOTERS, value: "1@localhost:9093" }
            - { name: KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR, value: "1" }
            - { name: KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR, value: "1" }
            - { name: KAFKA_TRANSACTION_STATE_LOG_MIN_ISR, value: "1" }
            - { name: KAFKA_HEAP_OPTS, value: -Xms256m -Xmx512m }
          ports:
            - { name: kafka, containerPort: 9092 }
          readinessProbe:
            tcpSocket: { port: kafka }
            periodSeconds: 2
          resources:
            requests: { cpu: 250m, memory: 768Mi }
            limits: { memory: 1536Mi }
          securityContext: &restricted
            allowPrivilegeEscalation: false
            capabilities: { drop: [ALL] }
        # Beside the broker rather than a Job, since a new pod starts without topics.
        - name: topics
          image: apache/kafka:4.1.1
          command: [sh, -c]
          args:
            - |
              for topic in texts verdicts texts.dead decisions; do
                until /opt/kafka/bin/kafka-topics.sh --bootstrap-server localhost:9092 \
                  --create --if-not-exists --topic $topic --partitions 4; do sleep 2; done
              done
              trap exit TERM
              sleep infinity & wait
          resources:
            requests: { cpu: 10m, memory: 32Mi }
            limits: { memory: 512Mi }
          securityContext: *restricted
---
apiVersion: v1
kind: Service
metadata:
  name: kafka
spec:
  clusterIP: None # the pod calls itself by this name, which a cluster IP may not allow
  selector: { app.kubernetes.io/name: kafka }
  ports:
    - { name: kafka, port: 9092 }
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: kafka
spec:
  podSelector:
    matchLabels: { app.kubernetes.io/name: kafka }
  ingress:
    - from:
        - podSelector: {}
        - namespaceSelector:
            matchLabels: { kubernetes.io/metadata.name: keda }
      ports: [{ port: kafka }]
