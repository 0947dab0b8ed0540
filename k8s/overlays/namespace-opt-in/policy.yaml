# New pods in a namespace labelled berth.dev/schedule=true go to Berth, unless they name another scheduler.
apiVersion: admissionregistration.k8s.io/v1beta1
kind: MutatingAdmissionPolicy
metadata:
  name: berth-namespace-opt-in
spec:
  failurePolicy: Ignore
  reinvocationPolicy: Never
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}
    namespaceSelector:
      matchLabels: {berth.dev/schedule: "true"}
      matchExpressions:
        # Berth cannot start without the pods of these two.
        - {key: kubernetes.io/metadata.name, operator: NotIn, values: [kube-system, berth-system]}
  matchConditions:
    # Defaults are filled in before admission, so naming no scheduler looks like this too.
    - name: default-scheduler
      expression: object.spec.schedulerName == 'default-scheduler'
    - name: not-yet-placed
      expression: "!has(object.spec.nodeName)"
  mutations:
    - patchType: JSONPatch
      jsonPatch:
        expression: "[JSONPatch{op: 'replace', path: '/spec/schedulerName', value: 'berth'}]"
---
apiVersion: admissionregistration.k8s.io/v1beta1
kind: MutatingAdmissionPolicyBinding
metadata:
  name: berth-namespace-opt-in
spec:
  policyName: berth-namespace-opt-in
