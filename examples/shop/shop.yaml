# The storefront: the same number of replicas in every zone.
apiVersion: apps/v1
kind: Deployment
metadata: {name: web, namespace: shop}
spec:
  replicas: 9
  selector:
    matchLabels: {app: web}
  template:
    metadata:
      labels: {app: web}
    spec:
      topologySpreadConstraints:
        - topologyKey: topology.kubernetes.io/zone
          maxSkew: 1
          whenUnsatisfiable: DoNotSchedule
          labelSelector:
            matchLabels: {app: web}
      containers:
        - name: web
          image: example.com/shop/web:1.4
          resources:
            requests: {cpu: 500m, memory: 1Gi}
---
# The database: never two replicas in one zone.
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: db, namespace: shop}
spec:
  replicas: 3
  selector:
    matchLabels: {app: db}
  template:
    metadata:
      labels: {app: db}
    spec:
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - topologyKey: topology.kubernetes.io/zone
              labelSelector:
                matchLabels: {app: db}
      containers:
        - name: postgres
          image: postgres:17
          resources:
            requests: {cpu: "2", memory: 8Gi}
---
# The cache: only on nodes that run the storefront, and one to a node.
apiVersion: apps/v1
kind: Deployment
metadata: {name: cache, namespace: shop}
spec:
  replicas: 4
  selector:
    matchLabels: {app: cache}
  template:
    metadata:
      labels: {app: cache}
    spec:
      affinity:
        podAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - topologyKey: kubernetes.io/hostname
              labelSelector:
                matchLabels: {app: web}
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - topologyKey: kubernetes.io/hostname
              labelSelector:
                matchLabels: {app: cache}
      containers:
        - name: valkey
          image: valkey/valkey:8
          resources:
            limits: {cpu: 250m, memory: 2Gi}
---
# Nightly reports, on the node set aside for them.
apiVersion: batch/v1
kind: Job
metadata: {name: reports, namespace: shop}
spec:
  parallelism: 3
  completions: 12
  template:
    spec:
      restartPolicy: Never
      nodeSelector: {kubernetes.io/hostname: node-c2}
      tolerations: [{key: dedicated, value: batch, effect: NoSchedule}]
      containers:
        - name: report
          image: example.com/shop/reports:1.4
          resources:
            requests: {cpu: "2", memory: 4Gi}
---
# A log collector on every node, tainted or not.
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: logs, namespace: shop}
spec:
  selector:
    matchLabels: {app: logs}
  template:
    metadata:
      labels: {app: logs}
    spec:
      tolerations: [{operator: Exists}]
      containers:
        - name: collector
          image: fluent/fluent-bit:4.0
          resources:
            requests: {cpu: 100m, memory: 128Mi}
---
# This one stays pending: no node has a GPU.
apiVersion: v1
kind: Pod
metadata: {name: recommender, namespace: shop}
spec:
  containers:
    - name: model
      image: example.com/shop/recommender:0.9
      resources:
        limits: {cpu: "1", memory: 4Gi, nvidia.com/gpu: "1"}
