# The whole stack with a broker of its own, standing in for kube-scheduler. Read docs/operations.md first.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [../../base]
components:
  - ../../components/bundled-kafka
  - ../../components/default-scheduler
