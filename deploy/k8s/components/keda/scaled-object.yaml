apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: worker
spec:
  scaleTargetRef: { name: worker }
  minReplicaCount: 2
  maxReplicaCount: 12 # KEDA also stops at the input's partition count
  advanced:
    horizontalPodAutoscalerConfig:
      behavior: # every change costs a rebalance
        scaleUp: { stabilizationWindowSeconds: 60 }
        scaleDown: { stabilizationWindowSeconds: 600 }
  # A trigger watches one topic. For several inputs, repeat it with `topic:` for `topicFromEnv:`.
  triggers:
    - type: kafka
      metadata:
        # Read from the worker's own settings, so that the two cannot disagree.
        bootstrapServersFromEnv: MODSTREAM_KAFKA__BOOTSTRAP_SERVERS
        topicFromEnv: MODSTREAM_KAFKA__INPUT_TOPIC
        consumerGroupFromEnv: MODSTREAM_KAFKA__GROUP_ID
        lagThreshold: "10000" # per worker
        offsetResetPolicy: earliest
        excludePersistentLag: "true" # more workers do not mend a Triton outage
