# What differs between the five services. common/pod.yaml and stage.yaml add the rest.
apiVersion: v1
kind: ServiceAccount
metadata: {name: watcher, namespace: berth-system}
automountServiceAccountToken: false
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: watcher
  namespace: berth-system
  labels: {app.kubernetes.io/name: berth, app.kubernetes.io/component: watcher}
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: berth, app.kubernetes.io/component: watcher}
  template:
    metadata:
      labels: {app.kubernetes.io/name: berth, app.kubernetes.io/component: watcher}
    spec:
      serviceAccountName: watcher
      automountServiceAccountToken: true
      containers:
        - name: berth
          args: [serve, watcher, --config=/etc/berth/scheduler.yaml]
          env:
            - {name: BERTH_KAFKA_USER, value: berth-watcher}
            - name: BERTH_KAFKA_PASSWORD
              valueFrom: {secretKeyRef: {name: berth-kafka, key: watcher}}
          resources:
            requests: {cpu: 250m, memory: 512Mi}
          volumeMounts:
            - {name: scheduler, mountPath: /etc/berth, readOnly: true}
      volumes:
        - name: scheduler
          configMap: {name: berth-scheduler}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: queue-sorter, namespace: berth-system}
automountServiceAccountToken: false
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: queue-sorter
  namespace: berth-system
  labels: {app.kubernetes.io/name: berth, app.kubernetes.io/component: queue-sorter}
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: berth, app.kubernetes.io/component: queue-sorter}
  template:
    metadata:
      labels: {app.kubernetes.io/name: berth, app.kubernetes.io/component: queue-sorter}
    spec:
      serviceAccountName: queue-sorter
      automountServiceAccountToken: false
      containers:
        - name: berth
          args: [serve, queue-sorter]
          env:
            - {name: BERTH_KAFKA_USER, value: berth-queue-sorter}
            - name: BERTH_KAFKA_PASSWORD
              valueFrom: {secretKeyRef: {name: berth-kafka, key: queue-sorter}}
          resources:
            requests: {cpu: 100m, memory: 384Mi}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: filter-scorer, namespace: berth-system}
automountServiceAccountToken: false
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: filter-scorer
  namespace: berth-system
  labels: {app.kubernetes.io/name: berth, app.kubernetes.io/component: filter-scorer}
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: berth, app.kubernetes.io/component: filter-scorer}
  template:
    metadata:
      labels: {app.kubernetes.io/name: berth, app.kubernetes.io/component: filter-scorer}
    spec:
      serviceAccountName: filter-scorer
      automountServiceAccountToken: false
      containers:
        - name: berth
          args: [serve, filter-scorer]
          env:
            - {name: BERTH_KAFKA_USER, value: berth-filter-scorer}
            - name: BERTH_KAFKA_PASSWORD
              valueFrom: {secretKeyRef: {name: berth-kafka, key: filter-scorer}}
          resources:
            requests: {cpu: 100m, memory: 384Mi}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: replica-assigner, namespace: berth-system}
automountServiceAccountToken: false
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: replica-assigner
  namespace: berth-system
  labels: {app.kubernetes.io/name: berth, app.kubernetes.io/component: replica-assigner}
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: berth, app.kubernetes.io/component: replica-assigner}
  template:
    metadata:
      labels: {app.kubernetes.io/name: berth, app.kubernetes.io/component: replica-assigner}
    spec:
      serviceAccountName: replica-assigner
      automountServiceAccountToken: false
      containers:
        - name: berth
          args: [serve, replica-assigner]
          env:
            - {name: BERTH_KAFKA_USER, value: berth-replica-assigner}
            - name: BERTH_KAFKA_PASSWORD
              valueFrom: {secretKeyRef: {name: berth-kafka, key: replica-assigner}}
          resources:
            requests: {cpu: 250m, memory: 512Mi}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: binder, namespace: berth-system}
automountServiceAccountToken: false
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: binder
  namespace: berth-system
  labels: {app.kubernetes.io/name: berth, app.kubernetes.io/component: binder}
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: berth, app.kubernetes.io/component: binder}
  template:
    metadata:
      labels: {app.kubernetes.io/name: berth, app.kubernetes.io/component: binder}
    spec:
      serviceAccountName: binder
      automountServiceAccountToken: true
      containers:
        - name: berth
          args: [serve, binder]
          env:
            - {name: BERTH_KAFKA_USER, value: berth-binder}
            - name: BERTH_KAFKA_PASSWORD
              valueFrom: {secretKeyRef: {name: berth-kafka, key: binder}}
          resources:
            requests: {cpu: 250m, memory: 256Mi}
