# Never runs by itself. It is the template for a Job with the workers' present settings and policy:
# see docs/kubernetes.md#backfill.
apiVersion: batch/v1
kind: CronJob
metadata:
  name: backfill
spec:
  suspend: true
  schedule: "0 0 31 2 *"
  jobTemplate:
    spec:
      backoffLimit: 0 # a later try would count FROM back from a later time
      ttlSecondsAfterFinished: 604800
      template:
        metadata:
          labels: { app.kubernetes.io/name: modstream-backfill }
        spec:
          restartPolicy: Never
          automountServiceAccountToken: false
          enableServiceLinks: false
          securityContext:
            runAsNonRoot: true
            runAsUser: 10001
            runAsGroup: 10001
            seccompProfile: { type: RuntimeDefault }
          containers:
            - name: backfill
              image: modstream-worker:0.2.0
              args: [backfill, --changed, --from, $(FROM), --rate, $(RATE)]
              envFrom:
                - configMapRef: { name: settings }
                - secretRef: { name: credentials, optional: true }
              env:
                - { name: FROM, value: 1h }
                - { name: RATE, value: "200" } # records a second, on the Triton that live traffic uses
              resources:
                requests: { cpu: 250m, memory: 512Mi }
                limits: { memory: 2Gi }
              securityContext:
                allowPrivilegeEscalation: false
                readOnlyRootFilesystem: true
                capabilities: { drop: [ALL] }
              volumeMounts:
                - { name: policy, mountPath: /etc/modstream/policy, readOnly: true }
                - { name: certificates, mountPath: /etc/modstream/certificates, readOnly: true }
          volumes:
            - { name: policy, configMap: { name: policy } }
            - { name: certificates, secret: { secretName: certificates, optional: true } }
