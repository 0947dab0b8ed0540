# Each schedulerName needs its Lease, and the watcher's right to it: see rbac.yaml.
apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
profiles:
  - schedulerName: berth
