apiVersion: apps/v1
kind: Deployment
metadata:
  name: triton
spec:
  replicas: 2
  selector:
    matchLabels: &labels
      app.kubernetes.io/name: modstream-triton
  template:
    metadata:
      labels: *labels
    spec:
      terminationGracePeriodSeconds: 45
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector: { matchLabels: *labels }
      containers:
        - name: triton
          image: modstream-triton:0.2.0
          args:
            - --model-repository=/opt/model_repo
            - --disable-auto-complete-config
            - --exit-timeout-secs=30
            # Clients look the Service up again when a connection ends, and so find new replicas.
            - --grpc-max-connection-age=60000
            - --grpc-max-connection-age-grace=3600000 # long requests may outlast their connection
          ports:
            - { name: http, containerPort: 8000 }
            - { name: grpc, containerPort: 8001 }
            - { name: metrics, containerPort: 8002 }
          startupProbe:
            httpGet: { path: /v2/models/modstream/ready, port: http }
            periodSeconds: 2
            failureThreshold: 300 # warm-up on a GPU compiles kernels
          livenessProbe:
            exec: { command: [python3, /opt/triton-probe.py, "8000"] }
            timeoutSeconds: 30
          readinessProbe:
            httpGet: { path: /v2/models/modstream/ready, port: http }
            periodSeconds: 5
            timeoutSeconds: 5
          lifecycle:
            preStop: { sleep: { seconds: 5 } }
          resources:
            requests: { cpu: "2", memory: 512Mi }
            limits: { cpu: "2", memory: 2Gi } # the engine takes its thread count from the CPU limit
          volumeMounts:
            - { name: shared-memory, mountPath: /dev/shm }
            - { name: tmp, mountPath: /tmp }
      volumes:
        # Texts reach the Python backend through /dev/shm, which is otherwise 64 MB.
        - { name: shared-memory, emptyDir: { medium: Memory, sizeLimit: 1Gi } }
        - { name: tmp, emptyDir: {} }
---
# Headless: a cluster IP would pin each gRPC connection to one pod. Clients balance instead.
apiVersion: v1
kind: Service
metadata:
  name: triton
spec:
  clusterIP: None
  selector: { app.kubernetes.io/name: modstream-triton }
  ports:
    - { name: grpc, port: 8001, targetPort: grpc }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: triton
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: { app.kubernetes.io/name: modstream-triton }
