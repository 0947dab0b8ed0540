# One broker, for trying Berth. Passwords keep others out even where NetworkPolicy is not enforced.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources: [broker.yaml, access.yaml]
configMapGenerator:
  - name: kafka
    namespace: berth-system
    files: [server.properties, start.sh, passwords.py]
  - name: berth-environment
    namespace: berth-system
    behavior: merge
    literals:
      - BERTH_KAFKA=kafka.berth-system.svc:9092
      - BERTH_KAFKA_RETENTION_HOURS=6
