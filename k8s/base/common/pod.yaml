# What every Deployment that runs Berth has in common.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: any
spec:
  replicas: 2
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  template:
    spec:
      priorityClassName: berth
      # Berth reads its options from BERTH_* variables, and a Service named berth-… would inject some.
      enableServiceLinks: false
      nodeSelector: {kubernetes.io/os: linux}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchExpressions: [{key: app.kubernetes.io/name, operator: Exists}]
          matchLabelKeys: [app.kubernetes.io/component, pod-template-hash]
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: berth
          image: berth:0.1.0
          env:
            - name: BERTH_HTTP_HOST
              valueFrom: {fieldRef: {fieldPath: status.podIP}}
            - {name: BERTH_HTTP_PORT, value: "8080"}
          ports:
            - {name: http, containerPort: 8080}
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 3
          # A standby replaces a hung copy within seconds, so a restart can wait. Ten minutes between
          # restarts keep the kubelet from backing off, which would prolong an outage of Kafka.
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 30
            timeoutSeconds: 10
            failureThreshold: 21
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
