apiVersion: batch/v1
kind: Job
metadata:
  name: train
spec:
  backoffLimit: 0
  ttlSecondsAfterFinished: 86400
  template:
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch # or Triton would take every file for changed
        seccompProfile: { type: RuntimeDefault }
      tolerations:
        - { key: nvidia.com/gpu, operator: Exists, effect: NoSchedule }
      containers:
        - name: train
          image: modstream-trainer:0.2.0
          command: [sh, -ec]
          args:
            - |
              modstream-train fit /data/labelled.csv --out /tmp/model --device cuda
              modstream-train export /tmp/model --repository /models/repository
          resources:
            requests: { cpu: "2", memory: 8Gi }
            limits: { memory: 16Gi, nvidia.com/gpu: 1 }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: data, mountPath: /data, readOnly: true }
            - { name: models, mountPath: /models }
            - { name: shared-memory, mountPath: /dev/shm }
            - { name: tmp, mountPath: /tmp }
      volumes:
        - { name: data, persistentVolumeClaim: { claimName: training-data } }
        - { name: models, persistentVolumeClaim: { claimName: models } }
        - { name: shared-memory, emptyDir: { medium: Memory } } # for the batch loaders
        - { name: tmp, emptyDir: {} }
