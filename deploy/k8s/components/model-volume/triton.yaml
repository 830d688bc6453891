- op: add
  path: /spec/template/spec/volumes/-
  value: { name: models, persistentVolumeClaim: { claimName: models } }
- op: add
  path: /spec/template/spec/containers/0/volumeMounts/-
  value: { name: models, mountPath: /models } # writable, so that `kubectl exec` can roll back
- op: replace
  path: /spec/template/spec/containers/0/args/0
  value: --model-repository=/models/repository
- op: add
  path: /spec/template/spec/containers/0/args/-
  value: --model-control-mode=poll
- op: add
  path: /spec/template/spec/containers/0/args/-
  value: --repository-poll-secs=10
- op: add
  path: /spec/template/spec/initContainers
  value:
    # Fills an empty volume with the bundled model. Of two pods that race, one rename wins.
    - name: seed
      image: modstream-triton:0.2.0
      command: [sh, -ec]
      args:
        - |
          [ ! -d /models/repository ] || exit 0
          copy=$(mktemp -d /models/seed.XXXXXX)
          cp -r /opt/model_repo/. "$copy"
          mv -T "$copy" /models/repository || rm -r "$copy"
      resources:
        requests: { cpu: 100m, memory: 64Mi }
        limits: { memory: 256Mi }
      securityContext:
        allowPrivilegeEscalation: false
        readOnlyRootFilesystem: true
        capabilities: { drop: [ALL] }
      volumeMounts:
        - { name: models, mountPath: /models }
