apiVersion: v1
kind: Service
metadata: {name: kafka, namespace: berth-system}
spec:
  selector: {app.kubernetes.io/name: kafka}
  ports: [{name: kafka, port: 9092}]
---
# The log lasts as long as the pod: Berth rebuilds a lost one from the API server. There is no disruption
# budget, since one for a single pod would block every drain.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: kafka
  namespace: berth-system
  labels: {app.kubernetes.io/name: kafka}
spec:
  replicas: 1
  strategy: {type: Recreate}
  selector:
    matchLabels: {app.kubernetes.io/name: kafka}
  template:
    metadata:
      labels: {app.kubernetes.io/name: kafka}
    spec:
      serviceAccountName: kafka
      automountServiceAccountToken: false
      enableServiceLinks: false
      priorityClassName: berth
      nodeSelector: {kubernetes.io/os: linux}
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        runAsGroup: 1000
        fsGroup: 1000
        seccompProfile: {type: RuntimeDefault}
      initContainers:
        - name: passwords
          image: berth:0.1.0
          command: [python, /etc/berth-kafka/passwords.py, /run/kafka/users]
          args: [watcher, queue-sorter, filter-scorer, replica-assigner, binder]
          resources:
            requests: {cpu: 100m, memory: 128Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: settings, mountPath: /etc/berth-kafka, readOnly: true}
            - {name: users, mountPath: /run/kafka}
            - {name: token, mountPath: /var/run/secrets/kubernetes.io/serviceaccount, readOnly: true}
      containers:
        - name: kafka
          image: apache/kafka:4.1.1
          command: [sh, /etc/berth-kafka/start.sh]
          env:
            - {name: CLASSPATH, value: /opt/kafka/libs/*}
          ports:
            - {name: kafka, containerPort: 9092}
          startupProbe:
            tcpSocket: {port: kafka}
            periodSeconds: 2
            failureThreshold: 150
          livenessProbe:
            tcpSocket: {port: kafka}
            failureThreshold: 6
          resources:
            requests: {cpu: 250m, memory: 1Gi, ephemeral-storage: 2Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: settings, mountPath: /etc/berth-kafka, readOnly: true}
            - {name: users, mountPath: /run/kafka}
            - {name: data, mountPath: /var/lib/kafka/data}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: settings
          configMap: {name: kafka}
        - name: users
          emptyDir: {medium: Memory}
        - name: data
          emptyDir: {}
        - name: tmp
          emptyDir: {}
        # Mounted in the init container alone.
        - name: token
          projected:
            sources:
              - serviceAccountToken: {path: token}
              - configMap: {name: kube-root-ca.crt}
