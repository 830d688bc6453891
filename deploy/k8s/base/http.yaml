apiVersion: apps/v1
kind: Deployment
metadata:
  name: http
spec:
  replicas: 2
  selector:
    matchLabels: &labels
      app.kubernetes.io/name: modstream-http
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
        - name: http
          image: modstream-worker:0.2.0
          args: [serve]
          envFrom:
            - configMapRef: { name: settings }
            # It must hold MODSTREAM_HTTP__API_KEY, or the service refuses to start.
            - secretRef: { name: credentials, optional: true }
          env:
            - { name: MODSTREAM_HTTP__HOST, value: 0.0.0.0 }
            - { name: MODSTREAM_HTTP__PORT, value: "8080" }
          ports:
            - { name: http, containerPort: 8080 }
            - { name: metrics, containerPort: 9464 }
          startupProbe:
            httpGet: { path: /healthz, port: http }
            periodSeconds: 2
            failureThreshold: 300 # as for Triton: the port opens only once the model answers
          livenessProbe:
            httpGet: { path: /healthz, port: http }
            timeoutSeconds: 5
          readinessProbe:
            httpGet: { path: /readyz, port: http }
            timeoutSeconds: 5
          lifecycle:
            preStop: { sleep: { seconds: 5 } } # until the Service stops sending requests
          resources:
            requests: { cpu: 250m, memory: 256Mi }
            limits: { memory: 768Mi }
          volumeMounts:
            - { name: policy, mountPath: /etc/modstream/policy, readOnly: true }
            - { name: certificates, mountPath: /etc/modstream/certificates, readOnly: true }
      volumes:
        - { name: policy, configMap: { name: policy } }
        - { name: certificates, secret: { secretName: certificates, optional: true } }
---
apiVersion: v1
kind: Service
metadata:
  name: http
spec:
  selector: { app.kubernetes.io/name: modstream-http }
  ports:
    - { name: http, port: 80, targetPort: http }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: http
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: { app.kubernetes.io/name: modstream-http }
