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
  # Both are a mean number of requests. Each threshold is per replica, and the higher need wins.
  triggers:
    - type: prometheus
      name: queued # in Triton's own queue, which long requests leave at once
      metadata:
        serverAddress: &prometheus http://prometheus-operated.monitoring.svc:9090
        query: sum(rate(nv_inference_queue_duration_us{model="modstream"}[2m])) / 1e6
        threshold: "0.5"
        ignoreNullValues: "false" # missing metrics are not an empty queue
    - type: prometheus
      name: unanswered # of any length, as their senders see it
      metadata:
        serverAddress: *prometheus
        query: sum(rate(modstream_stage_seconds_sum{stage="model"}[2m]))
        threshold: "1.5" # one request alone waits for nothing
