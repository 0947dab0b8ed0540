apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: watcher, namespace: berth-system}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app.kubernetes.io/name: berth, app.kubernetes.io/component: watcher}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: queue-sorter, namespace: berth-system}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app.kubernetes.io/name: berth, app.kubernetes.io/component: queue-sorter}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: filter-scorer, namespace: berth-system}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app.kubernetes.io/name: berth, app.kubernetes.io/component: filter-scorer}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: replica-assigner, namespace: berth-system}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app.kubernetes.io/name: berth, app.kubernetes.io/component: replica-assigner}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: binder, namespace: berth-system}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app.kubernetes.io/name: berth, app.kubernetes.io/component: binder}
