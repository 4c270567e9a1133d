# It asks for no password, so network.yaml keeps other namespaces out.
apiVersion: v1
kind: Service
metadata:
  name: mlflow
spec:
  selector: {app: mlflow}
  ports: [{port: 5000}]
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: mlflow
spec:
  serviceName: mlflow
  selector: {matchLabels: {app: mlflow}}
  template:
    metadata: {labels: {app: mlflow}}
    spec:
      securityContext: {fsGroup: 10001}
      containers:
        - name: main
          image: spillover:0.2.0
          args: [mlflow, server, --host, 0.0.0.0, --port, "5000", --workers, "1", --artifacts-destination, /artifacts]
          env:
            - name: DATABASE_PASSWORD
              valueFrom: {secretKeyRef: {name: passwords, key: DATABASE_PASSWORD}}
            - name: MLFLOW_BACKEND_STORE_URI
              value: postgresql+psycopg://spillover:$(DATABASE_PASSWORD)@postgres:5432/mlflow
            - {name: MLFLOW_SERVER_ALLOWED_HOSTS, value: "mlflow:5000"}
            - {name: MLFLOW_SERVER_ENABLE_JOB_EXECUTION, value: "false"}
          startupProbe:
            httpGet: {path: /health, port: 5000}
            timeoutSeconds: 5
            failureThreshold: 60
          readinessProbe:
            httpGet: {path: /health, port: 5000}
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /health, port: 5000}
            timeoutSeconds: 10
            failureThreshold: 6
          resources:
            requests: {cpu: 250m, memory: 1Gi}
            limits: {cpu: "1", memory: 2Gi}
          volumeMounts:
            - {name: data, mountPath: /artifacts}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        resources: {requests: {storage: 20Gi}}
