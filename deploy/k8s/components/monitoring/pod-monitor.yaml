apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: modstream
spec:
  jobLabel: app.kubernetes.io/name # the alerts and the dashboard select on `job`
  selector:
    matchExpressions:
      - key: app.kubernetes.io/name
        operator: In
        values: [modstream-worker, modstream-http, modstream-review, modstream-triton]
  podMetricsEndpoints:
    - { port: metrics, interval: 15s }
