# Scraping and alerts for the Prometheus Operator, and the dashboard for Grafana's sidecar.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources: [pod-monitor.yaml, alerts.yaml]

configMapGenerator:
  - name: dashboard
    files: [modstream.json=dashboard.json]
    options:
      disableNameSuffixHash: true
      labels: { grafana_dashboard: "1" }
