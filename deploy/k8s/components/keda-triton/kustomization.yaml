# Scales Triton on its queue. Needs KEDA 2.16 or later, and a Prometheus that scrapes Triton.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources: [scaled-object.yaml]

patches:
  # Otherwise every `kubectl apply` would undo the scaling.
  - target: { kind: Deployment, name: triton }
    patch: |
      - { op: remove, path: /spec/replicas }
