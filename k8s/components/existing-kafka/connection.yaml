apiVersion: apps/v1
kind: Deployment
metadata:
  name: any
spec:
  template:
    spec:
      containers:
        - name: berth
          env:
            - name: BERTH_KAFKA
              valueFrom: {secretKeyRef: {name: berth-kafka, key: servers}}
            - {name: BERTH_KAFKA_CA, value: /etc/kafka/ca.crt}
          volumeMounts:
            - {name: kafka-ca, mountPath: /etc/kafka, readOnly: true}
      volumes:
        - name: kafka-ca
          secret:
            secretName: berth-kafka
            # Not the other services' passwords.
            items: [{key: ca.crt, path: ca.crt}]
