# Triton serves from a shared volume, so that a model version needs no new image.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources: [claim.yaml]

patches:
  - path: triton.yaml
    target: { kind: Deployment, name: triton }
