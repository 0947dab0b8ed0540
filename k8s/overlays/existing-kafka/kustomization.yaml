# The whole stack on a Kafka of yours. It needs the Secret berth-kafka: see docs/deployment.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [../../base]
components: [../../components/existing-kafka]
