# Where kube-scheduler has made it already, applying this does not disturb its holder.
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata: {name: kube-scheduler, namespace: kube-system}
