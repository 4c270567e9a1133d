# The project's folder. Its storage class must let several nodes mount it, and honour file locks between them.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: project
spec:
  accessModes: [ReadWriteMany]
  resources: {requests: {storage: 100Gi}}
