# The whole stack with a broker of its own, for pods with `schedulerName: berth`.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [base]
components: [components/bundled-kafka]
