apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: deny-ingress
spec:
  podSelector: {}
  policyTypes: [Ingress]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: triton
spec:
  podSelector:
    matchLabels: { app.kubernetes.io/name: modstream-triton }
  policyTypes: [Ingress, Egress] # it sees every text, and needs to call nobody
  ingress:
    - from:
        - podSelector:
            matchExpressions:
              - key: app.kubernetes.io/name
                operator: In
                values: [modstream-worker, modstream-http, modstream-review, modstream-backfill]
      ports: [{ port: grpc }]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: http
spec:
  podSelector:
    matchLabels: { app.kubernetes.io/name: modstream-http }
  ingress:
    - from:
        - namespaceSelector:
            matchLabels: { modstream/client: "true" }
      ports: [{ port: http }]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: metrics
spec:
  podSelector: {}
  ingress:
    - from:
        - namespaceSelector:
            matchLabels: { kubernetes.io/metadata.name: monitoring }
      ports: [{ port: metrics }]
