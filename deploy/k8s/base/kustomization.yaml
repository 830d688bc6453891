apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: modstream

resources:
  - namespace.yaml
  - worker.yaml
  - http.yaml
  - review.yaml
  - triton.yaml
  - backfill.yaml
  - network-policies.yaml

patches:
  - path: restricted-pod.yaml
    target: { kind: Deployment }

configMapGenerator:
  # Its name carries a hash, so a changed setting rolls the pods.
  - name: settings
    literals:
      - MODSTREAM_TRITON__URL=dns:///triton:8001
      - MODSTREAM_POLICY=/etc/modstream/policy/policy.toml
      - MODSTREAM_METRICS__HOST=0.0.0.0
      - MODSTREAM_METRICS__PORT=9464
  # Its name does not, so a changed policy reaches the running pods.
  - name: policy
    files: [policy.toml]
    options: { disableNameSuffixHash: true }
