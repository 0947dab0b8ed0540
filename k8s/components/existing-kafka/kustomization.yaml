# TLS and SCRAM to a Kafka of yours. The Secret berth-kafka holds `servers`, `ca.crt` and each service's password.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - path: connection.yaml
    target: {kind: Deployment, labelSelector: app.kubernetes.io/name=berth}
