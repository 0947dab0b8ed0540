# Filled in by the broker's pod as it first starts. Applying this again leaves the passwords as they are.
apiVersion: v1
kind: Secret
metadata: {name: berth-kafka, namespace: berth-system}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: kafka, namespace: berth-system}
automountServiceAccountToken: false
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: kafka, namespace: berth-system}
rules:
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [berth-kafka]
    verbs: [get, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: kafka, namespace: berth-system}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: kafka}
subjects:
  - {kind: ServiceAccount, name: kafka, namespace: berth-system}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: kafka, namespace: berth-system}
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: kafka}
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchLabels: {app.kubernetes.io/name: berth}
      ports: [{port: 9092}]
