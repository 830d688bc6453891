# One replica, on SQLite. For more, put a PostgreSQL URL in the `credentials` Secret as
# MODSTREAM_REVIEW__DATABASE_URL, and remove the claim: see docs/review.md.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: review
spec:
  replicas: 1
  strategy: { type: Recreate } # the volume attaches to one node at a time
  selector:
    matchLabels: &labels
      app.kubernetes.io/name: modstream-review
  template:
    metadata:
      labels: *labels
    spec:
      containers:
        - name: review
          image: modstream-worker:0.2.0
          args: [review]
          envFrom:
            - configMapRef: { name: settings }
            # It must hold MODSTREAM_REVIEW__REVIEWERS, or the console refuses to start.
            - secretRef: { name: credentials, optional: true }
          env:
            - { name: MODSTREAM_REVIEW__HOST, value: 0.0.0.0 }
            - { name: MODSTREAM_REVIEW__PORT, value: "8090" }
            - { name: MODSTREAM_REVIEW__METRICS_PORT, value: "9464" }
            - { name: XDG_DATA_HOME, value: /var/lib/review } # where the default database goes
          ports:
            - { name: http, containerPort: 8090 }
            - { name: metrics, containerPort: 9464 }
          startupProbe:
            httpGet: { path: /healthz, port: metrics }
            periodSeconds: 2
            failureThreshold: 300 # the port opens only once the database is migrated
          livenessProbe:
            httpGet: { path: /healthz, port: metrics }
            timeoutSeconds: 5
          readinessProbe:
            httpGet: { path: /readyz, port: metrics }
            timeoutSeconds: 5
          resources:
            requests: { cpu: 100m, memory: 256Mi }
            limits: { memory: 768Mi }
          volumeMounts:
            - { name: database, mountPath: /var/lib/review }
            - { name: policy, mountPath: /etc/modstream/policy, readOnly: true }
            - { name: certificates, mountPath: /etc/modstream/certificates, readOnly: true }
      volumes:
        - { name: database, persistentVolumeClaim: { claimName: review } }
        - { name: policy, configMap: { name: policy } }
        - { name: certificates, secret: { secretName: certificates, optional: true } }
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: review
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: { storage: 10Gi }
---
apiVersion: v1
kind: Service
metadata:
  name: review
spec:
  selector: { app.kubernetes.io/name: modstream-review }
  ports:
    - { name: http, port: 80, targetPort: http }
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: review
spec:
  podSelector:
    matchLabels: { app.kubernetes.io/name: modstream-review }
  ingress:
    # Label only your ingress's or login proxy's namespace.
    - from:
        - namespaceSelector:
            matchLabels: { modstream/review-client: "true" }
      ports: [{ port: http }]
