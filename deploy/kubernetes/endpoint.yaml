apiVersion: v1
kind: Service
metadata:
  name: endpoint
spec:
  selector: {app: endpoint}
  ports: [{port: 3000}]
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: endpoint
  labels: {project: mounted}
spec:
  replicas: 2
  strategy: {rollingUpdate: {maxUnavailable: 0}}
  selector: {matchLabels: {app: endpoint}}
  template:
    metadata: {labels: {app: endpoint}}
    spec:
      containers:
        - name: main
          image: spillover:0.2.0
          args: [spillover, serve, --host, 0.0.0.0, --port, "3000"]
          env:
            - name: SPILLOVER_API_TOKEN
              valueFrom: {secretKeyRef: {name: passwords, key: SPILLOVER_API_TOKEN}}
            - name: SPILLOVER_EXPLAIN_TOKEN
              valueFrom: {secretKeyRef: {name: passwords, key: SPILLOVER_EXPLAIN_TOKEN}}
          startupProbe:
            httpGet: {path: /readyz, port: 3000}
            timeoutSeconds: 5
            failureThreshold: 60
          readinessProbe:
            httpGet: {path: /readyz, port: 3000}
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /livez, port: 3000}
            timeoutSeconds: 10
            failureThreshold: 6
          # Requests keep arriving until every node has heard that the pod is going.
          lifecycle: {preStop: {exec: {command: [sleep, "5"]}}}
          resources:
            requests: {cpu: "1", memory: 2Gi}
            limits: {cpu: "2", memory: 6Gi}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: endpoint
spec:
  selector: {matchLabels: {app: endpoint}}
  maxUnavailable: 1
