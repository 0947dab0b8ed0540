# It runs all five stages, so it has the watcher's rights and the binder's, with a Lease of its own.
apiVersion: v1
kind: ServiceAccount
metadata: {name: bootstrap, namespace: berth-system}
automountServiceAccountToken: false
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: berth-bootstrap-watcher
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: berth-watcher}
subjects:
  - {kind: ServiceAccount, name: bootstrap, namespace: berth-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: berth-bootstrap-binder
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: berth-binder}
subjects:
  - {kind: ServiceAccount, name: bootstrap, namespace: berth-system}
---
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata: {name: berth-berth-bootstrap, namespace: kube-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: berth-bootstrap, namespace: kube-system}
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [berth-berth-bootstrap]
    verbs: [get, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: berth-bootstrap, namespace: kube-system}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: berth-bootstrap}
subjects:
  - {kind: ServiceAccount, name: bootstrap, namespace: berth-system}
