# Triton on CPUs, with your own Kafka and Redis.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: modstream
resources: [../../base]

configMapGenerator:
  - name: settings
    behavior: merge
    literals:
      - MODSTREAM_KAFKA__BOOTSTRAP_SERVERS=kafka.example.com:9092
      - MODSTREAM_KAFKA__INPUT_TOPIC=texts
      - MODSTREAM_KAFKA__GROUP_ID=modstream
      - MODSTREAM_REDIS__URL=redis://redis.example.com:6379

images:
  - { name: modstream-worker, newName: registry.example.com/modstream-worker }
  - { name: modstream-triton, newName: registry.example.com/modstream-triton }

# components:
#   - ../../components/keda
#   - ../../components/keda-triton
#   - ../../components/model-volume
#   - ../../components/monitoring
