# Each pod has one placement field that Berth does not obey. The annotation `expect` names it.
metadata: {name: resource-claim, annotations: {expect: spec.resourceClaims}}
spec:
  resourceClaims: [{name: gpu, resourceClaimTemplateName: one-gpu}]
  containers: [{name: app, image: app, resources: {claims: [{name: gpu}]}}]
---
metadata:
  name: volcano-group
  annotations:
    scheduling.k8s.io/group-name: training
    expect: metadata.annotations[scheduling.k8s.io/group-name]
spec:
  containers: [{name: app, image: app}]
---
metadata:
  name: coscheduling-group
  labels: {scheduling.x-k8s.io/pod-group: training}
  annotations:
    expect: metadata.labels[scheduling.x-k8s.io/pod-group]
spec:
  containers: [{name: app, image: app}]
---
metadata: {name: workload-1-35, annotations: {expect: spec.workloadRef}}
spec:
  workloadRef: {name: training, podGroup: workers}
  containers: [{name: app, image: app}]
---
metadata: {name: greater-than-1-35, annotations: {expect: "spec.tolerations[1].operator"}}
spec:
  tolerations:
    - {key: spot, operator: Exists}
    - {key: sla, operator: Gt, value: "950", effect: NoSchedule}
  containers: [{name: app, image: app}]
---
metadata: {name: less-than-1-35, annotations: {expect: "spec.tolerations[0].operator"}}
spec:
  tolerations: [{key: failure-rate, operator: Lt, value: "5"}]
  containers: [{name: app, image: app}]
---
metadata: {name: restart-all-1-35, annotations: {expect: "spec.containers[1].restartPolicyRules"}}
spec:
  containers:
    - name: app
      image: app
      restartPolicy: Never
      restartPolicyRules: [{action: Restart, exitCodes: {operator: In, values: [1]}}]
    - name: monitor
      image: app
      restartPolicy: Never
      restartPolicyRules: [{action: RestartAllContainers, exitCodes: {operator: In, values: [88]}}]
---
metadata: {name: scheduling-group-1-36, annotations: {expect: spec.schedulingGroup}}
spec:
  schedulingGroup: {podGroupName: training}
  containers: [{name: app, image: app}]
---
metadata: {name: host-network-in-user-namespace-1-36, annotations: {expect: spec.hostUsers}}
spec:
  hostNetwork: true
  hostUsers: false
  containers: [{name: app, image: app}]
