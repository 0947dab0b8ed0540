# A stack cannot place its own pods while it is down. This second scheduler, which needs neither Kafka nor DNS,
# places them and the broker. The stack in turn places these two.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: bootstrap
  namespace: berth-system
  labels: {app.kubernetes.io/name: berth-bootstrap}
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: berth-bootstrap}
  template:
    metadata:
      labels: {app.kubernetes.io/name: berth-bootstrap}
    spec:
      serviceAccountName: bootstrap
      automountServiceAccountToken: true
      containers:
        - name: berth
          args: [run, --name=berth-bootstrap, --log=/var/lib/berth/log.db]
          resources:
            requests: {cpu: 100m, memory: 768Mi}
          volumeMounts:
            - {name: log, mountPath: /var/lib/berth}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: log
          emptyDir: {}
        - name: tmp
          emptyDir: {}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: bootstrap, namespace: berth-system}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app.kubernetes.io/name: berth-bootstrap}
