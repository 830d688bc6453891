apiVersion: apps/v1
kind: Deployment
metadata:
  name: worker
spec:
  replicas: 2
  selector:
    matchLabels: &labels
      app.kubernetes.io/name: modstream-worker
  template:
    metadata:
      labels: *labels
    spec:
      terminationGracePeriodSeconds: 40 # draining takes at most 25 s
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector: { matchLabels: *labels }
      containers:
        - name: worker
          image: modstream-worker:0.2.0
          args: [run]
          envFrom:
            - configMapRef: { name: settings }
            - secretRef: { name: credentials, optional: true }
          ports:
            - { name: metrics, containerPort: 9464 }
          startupProbe:
            httpGet: { path: /healthz, port: metrics }
            periodSeconds: 2
            failureThreshold: 30
          livenessProbe:
            httpGet: { path: /healthz, port: metrics }
            timeoutSeconds: 5
          readinessProbe:
            httpGet: { path: /readyz, port: metrics }
            timeoutSeconds: 5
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
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: worker
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: { app.kubernetes.io/name: modstream-worker }
