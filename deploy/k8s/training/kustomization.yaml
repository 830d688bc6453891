# One training run that publishes a model version. Needs the model-volume component.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: modstream
resources: [job.yaml]

images:
  - { name: modstream-trainer, newName: registry.example.com/modstream-trainer }
