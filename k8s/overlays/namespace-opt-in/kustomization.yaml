# Applied beside a running stack. Needs MutatingAdmissionPolicy, which Kubernetes 1.34 has but leaves off.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [policy.yaml]
