# A Dask cluster that has no workers while it has no work. It needs the Dask Kubernetes operator.
# Build the image from deploy/Dockerfile, and name it here and in cronjob.yaml.
# The secret kgica-s3 holds AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY and, if needed, AWS_ENDPOINT_URL.
apiVersion: kubernetes.dask.org/v1
kind: DaskCluster
metadata:
  name: kgica
spec:
  worker:
    replicas: 0
    spec:
      containers:
        - name: worker
          image: registry.example.org/kgica:2.0.0
          args: [dask, worker, --name, $(DASK_WORKER_NAME), --nthreads, "2", --memory-limit, 4GiB]
          envFrom:
            - secretRef: {name: kgica-s3}
          resources:
            requests: {cpu: "2", memory: 4Gi}
            limits: {memory: 4Gi}
  scheduler:
    spec:
      containers:
        - name: scheduler
          image: registry.example.org/kgica:2.0.0
          args: [dask, scheduler]
          env:
            # The operator scales the cluster through the scheduler's HTTP API, which is off by default.
            - name: DASK_DISTRIBUTED__SCHEDULER__HTTP__ROUTES
              value: >-
                ["distributed.http.scheduler.api", "distributed.http.health",
                "distributed.http.scheduler.prometheus", "distributed.http.statics"]
          ports:
            - {name: tcp-comm, containerPort: 8786}
            - {name: http-dashboard, containerPort: 8787}
          readinessProbe:
            httpGet: {port: http-dashboard, path: /health}
          resources:
            requests: {cpu: "1", memory: 2Gi}
            limits: {memory: 2Gi}
    service:
      type: ClusterIP
      selector:
        dask.org/cluster-name: kgica
        dask.org/component: scheduler
      ports:
        - {name: tcp-comm, port: 8786, targetPort: tcp-comm}
        - {name: http-dashboard, port: 8787, targetPort: http-dashboard}
---
apiVersion: kubernetes.dask.org/v1
kind: DaskAutoscaler
metadata:
  name: kgica
spec:
  cluster: kgica
  minimum: 0
  maximum: 16
---
# Whoever reaches a Dask scheduler or worker can run code on it. Let in the cluster, our job and the operator only.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: kgica
spec:
  podSelector:
    matchLabels: {dask.org/cluster-name: kgica}
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchLabels: {dask.org/cluster-name: kgica}
        - podSelector:
            matchLabels: {app.kubernetes.io/name: kgica}
        - namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: dask-operator}
