# What the restricted Pod Security level asks of every pod, and a little more.
- op: add
  path: /spec/template/spec/securityContext
  value:
    runAsNonRoot: true
    runAsUser: 10001
    runAsGroup: 10001
    fsGroup: 10001
    # Otherwise each new pod touches every file on the model volume, and every Triton loads again.
    fsGroupChangePolicy: OnRootMismatch
    seccompProfile: { type: RuntimeDefault }
- op: add
  path: /spec/template/spec/containers/0/securityContext
  value:
    allowPrivilegeEscalation: false
    readOnlyRootFilesystem: true
    capabilities: { drop: [ALL] }
- op: add
  path: /spec/template/spec/automountServiceAccountToken
  value: false
# A Service named modstream-* would otherwise inject variables that read as unknown settings.
- op: add
  path: /spec/template/spec/enableServiceLinks
  value: false
