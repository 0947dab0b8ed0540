apiVersion: v1
kind: Namespace
metadata:
  name: berth-system
  labels:
    pod-security.kubernetes.io/enforce: restricted
    pod-security.kubernetes.io/warn: restricted
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: berth
# The highest below the system classes, which some providers reserve for kube-system.
value: 1000000000
description: Berth's own pods, which no workload should displace.
