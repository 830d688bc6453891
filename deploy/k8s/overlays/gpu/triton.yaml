apiVersion: apps/v1
kind: Deployment
metadata:
  name: triton
spec:
  # A rollout must not wait for a spare GPU.
  strategy:
    rollingUpdate: { maxSurge: 0, maxUnavailable: 1 }
  template:
    spec:
      tolerations:
        - { key: nvidia.com/gpu, operator: Exists, effect: NoSchedule }
      containers:
        - name: triton
          resources:
            requests: { cpu: "4", memory: 6Gi } # tokenizing stays on the CPU
            limits: { cpu: null, memory: 12Gi, nvidia.com/gpu: 1 }
