# Scales the workers on consumer lag. Needs KEDA 2.16 or later.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources: [scaled-object.yaml]

patches:
  # Otherwise every `kubectl apply` would undo the scaling.
  - target: { kind: Deployment, name: worker }
    patch: |
      - { op: remove, path: /spec/replicas }
