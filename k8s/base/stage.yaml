# What the five services have in common besides: the way to Kafka, and being scraped.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: any
spec:
  template:
    metadata:
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "8080"
    spec:
      containers:
        - name: berth
          envFrom:
            - configMapRef: {name: berth-environment}
