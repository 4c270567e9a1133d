apiVersion: v1
kind: Service
metadata:
  name: prefect
spec:
  selector: {app: prefect}
  ports: [{port: 4200}]
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: prefect
spec:
  # A second server would need Redis to agree with the first.
  strategy: {type: Recreate}
  selector: {matchLabels: {app: prefect}}
  template:
    metadata: {labels: {app: prefect}}
    spec:
      containers:
        - name: main
          image: spillover:0.2.0
          args: [prefect, server, start, --host, 0.0.0.0, --port, "4200"]
          env:
            - name: DATABASE_PASSWORD
              valueFrom: {secretKeyRef: {name: passwords, key: DATABASE_PASSWORD}}
            - name: PREFECT_PASSWORD
              valueFrom: {secretKeyRef: {name: passwords, key: PREFECT_PASSWORD}}
            - name: PREFECT_SERVER_API_AUTH_STRING
              value: spillover:$(PREFECT_PASSWORD)
            - name: PREFECT_SERVER_DATABASE_CONNECTION_URL
              value: postgresql+asyncpg://spillover:$(DATABASE_PASSWORD)@postgres:5432/prefect
            - {name: PREFECT_SERVER_UI_API_URL, value: /api}
            - {name: PREFECT_SERVER_UI_STATIC_DIRECTORY, value: /tmp/prefect-ui}
          startupProbe:
            httpGet: {path: /api/ready, port: 4200}
            timeoutSeconds: 5
            failureThreshold: 60
          readinessProbe:
            httpGet: {path: /api/ready, port: 4200}
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /api/health, port: 4200}
            timeoutSeconds: 10
            failureThreshold: 6
          resources:
            requests: {cpu: 250m, memory: 512Mi}
            limits: {cpu: "1", memory: 2Gi}
