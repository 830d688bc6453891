apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: triton
spec:
  scaleTargetRef: { name: triton }
  minReplicaCount: 2
  maxReplicaCount: 12
  advanced:
    horizontalPodAutoscalerConfig:
      behavior: # a new replica warms up, and clients take a minute to find it
        scaleUp: { stabilizationWindowSeconds: 120 }
        scaleDown: { stabilizationWindowSeconds: 600 }
  triggers:
    - type: prometheus
      metadata:
        serverAddress: http://prometheus-operated.monitoring.svc:9090
        # The mean number of requests in Triton's own queue, plus the long ones that take turns.
        query: >-
          sum(rate(nv_inference_queue_duration_us{model="modstream"}[2m])) / 1e6
          + sum(avg_over_time(modstream_triton_long_requests{model="modstream"}[2m]))
        threshold: "1.5" # per replica; one request alone waits for nothing
        ignoreNullValues: "false" # missing metrics are not an empty queue
