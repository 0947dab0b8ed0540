# Also place the pods of default-scheduler, under kube-scheduler's own Lease. List it after the Kafka component.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources: [lease.yaml, bootstrap]
configMapGenerator:
  - name: berth-scheduler
    namespace: berth-system
    behavior: replace
    files: [scheduler.yaml]
patches:
  - target: {kind: Role, name: berth-watcher}
    patch: |
      - {op: add, path: /rules/0/resourceNames/-, value: kube-scheduler}
  - target: {kind: Deployment, labelSelector: "app.kubernetes.io/name in (berth, kafka)"}
    patch: |
      - {op: add, path: /spec/template/spec/schedulerName, value: berth-bootstrap}
