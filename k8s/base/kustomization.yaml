# The five services, without a Kafka: add one of the two Kafka components.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - namespace.yaml
  - services.yaml
  - budgets.yaml
  - rbac.yaml
  - flow-schemas.yaml
components: [common]
patches:
  - path: stage.yaml
    target: {kind: Deployment}
configMapGenerator:
  - name: berth-environment
    namespace: berth-system
    literals: [BERTH_KAFKA_SASL=SCRAM-SHA-512]
  - name: berth-scheduler
    namespace: berth-system
    files: [scheduler.yaml]
