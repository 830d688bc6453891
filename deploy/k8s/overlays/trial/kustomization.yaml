# Everything in one namespace, with a Kafka and a Redis that keep nothing. Not for production.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: modstream
resources: [../../base, kafka.yaml, redis.yaml]

configMapGenerator:
  - name: settings
    behavior: merge
    literals:
      - MODSTREAM_KAFKA__BOOTSTRAP_SERVERS=kafka.modstream.svc:9092
      - MODSTREAM_KAFKA__INPUT_TOPIC=texts
      - MODSTREAM_KAFKA__GROUP_ID=modstream
      - MODSTREAM_REDIS__URL=redis://redis:6379
      - MODSTREAM_HTTP__ALLOW_ANONYMOUS=true
      # Log in as trial, with the password modstream.
      - MODSTREAM_REVIEW__REVIEWERS=trial:$2b$12$Fl7Qy4.hgrlI9gIDbuEOeOgVA3gNZixCn2k01xu7SmnmW3Idq0BJq

replicas:
  - { name: worker, count: 1 }
  - { name: http, count: 1 }
  - { name: triton, count: 1 }

patches:
  - target: { kind: Deployment, name: triton }
    patch: |
      - { op: replace, path: /spec/template/spec/containers/0/resources/requests/cpu, value: 500m }
