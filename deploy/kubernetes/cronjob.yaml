# Runs a batch every night on the cluster of cluster.yaml. Inputs, the TOML file and results are on S3.
apiVersion: batch/v1
kind: CronJob
metadata:
  name: kgica
spec:
  schedule: "0 2 * * *"
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      # A retry resumes. Status 2 means bad input, which no retry will mend.
      backoffLimit: 3
      podFailurePolicy:
        rules:
          - action: FailJob
            onExitCodes: {containerName: kgica, operator: In, values: [2]}
      template:
        metadata:
          labels: {app.kubernetes.io/name: kgica}
        spec:
          restartPolicy: Never
          automountServiceAccountToken: false
          securityContext: {runAsNonRoot: true}
          containers:
            - name: kgica
              image: registry.example.org/kgica:2.0.0
              args: [kgica, run, "s3://lab/study/analysis.toml", --scheduler, "tcp://kgica-scheduler:8786"]
              envFrom:
                - secretRef: {name: kgica-s3}
              resources:
                requests: {cpu: "1", memory: 4Gi}
                limits: {memory: 4Gi}
