apiVersion: apps/v1
kind: Deployment
metadata:
  name: worker
  labels: {project: mounted}
spec:
  strategy: {type: Recreate}
  selector: {matchLabels: {app: worker}}
  template:
    metadata: {labels: {app: worker}}
    spec:
      terminationGracePeriodSeconds: 60
      containers:
        - name: main
          image: spillover:0.2.0
          args: [spillover, schedule, --run, --queue, default, --health-port, "8080"]
          env:
            - name: PREFECT_PASSWORD
              valueFrom: {secretKeyRef: {name: passwords, key: PREFECT_PASSWORD}}
            - name: PREFECT_API_AUTH_STRING
              value: spillover:$(PREFECT_PASSWORD)
            - {name: PREFECT_API_URL, value: "http://prefect:4200/api"}
            - name: SPILLOVER_RAY_ADDRESS
              valueFrom: {secretKeyRef: {name: passwords, key: SPILLOVER_RAY_ADDRESS, optional: true}}
            - name: RAY_AUTH_MODE
              valueFrom: {secretKeyRef: {name: passwords, key: RAY_AUTH_MODE, optional: true}}
            - name: RAY_AUTH_TOKEN
              valueFrom: {secretKeyRef: {name: passwords, key: RAY_AUTH_TOKEN, optional: true}}
            - name: SPILLOVER_WEBHOOK
              valueFrom: {secretKeyRef: {name: passwords, key: SPILLOVER_WEBHOOK, optional: true}}
          startupProbe:
            exec: &health
              command: [python, -c, "import httpx; httpx.get('http://127.0.0.1:8080/health', trust_env=False).raise_for_status()"]
            timeoutSeconds: 10
            failureThreshold: 60
          readinessProbe: {exec: *health, periodSeconds: 30, timeoutSeconds: 10}
          livenessProbe: {exec: *health, periodSeconds: 60, timeoutSeconds: 30, failureThreshold: 5}
          resources:
            requests: {cpu: "2", memory: 8Gi}
            limits: {cpu: "4", memory: 16Gi}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: gpu-worker
  labels: {project: mounted}
spec:
  strategy: {type: Recreate}
  selector: {matchLabels: {app: gpu-worker}}
  template:
    metadata: {labels: {app: gpu-worker}}
    spec:
      terminationGracePeriodSeconds: 60
      tolerations: [{key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}]
      containers:
        - name: main
          image: spillover:0.2.0-gpu
          args: [spillover, schedule, --run, --queue, gpu, --health-port, "8080"]
          env:
            - name: PREFECT_PASSWORD
              valueFrom: {secretKeyRef: {name: passwords, key: PREFECT_PASSWORD}}
            - name: PREFECT_API_AUTH_STRING
              value: spillover:$(PREFECT_PASSWORD)
            - {name: PREFECT_API_URL, value: "http://prefect:4200/api"}
            - name: SPILLOVER_RAY_ADDRESS
              valueFrom: {secretKeyRef: {name: passwords, key: SPILLOVER_RAY_ADDRESS, optional: true}}
            - name: RAY_AUTH_MODE
              valueFrom: {secretKeyRef: {name: passwords, key: RAY_AUTH_MODE, optional: true}}
            - name: RAY_AUTH_TOKEN
              valueFrom: {secretKeyRef: {name: passwords, key: RAY_AUTH_TOKEN, optional: true}}
            - name: SPILLOVER_WEBHOOK
              valueFrom: {secretKeyRef: {name: passwords, key: SPILLOVER_WEBHOOK, optional: true}}
          startupProbe:
            exec: &health
              command: [python, -c, "import httpx; httpx.get('http://127.0.0.1:8080/health', trust_env=False).raise_for_status()"]
            timeoutSeconds: 10
            failureThreshold: 60
          readinessProbe: {exec: *health, periodSeconds: 30, timeoutSeconds: 10}
          livenessProbe: {exec: *health, periodSeconds: 60, timeoutSeconds: 30, failureThreshold: 5}
          resources:
            requests: {cpu: "2", memory: 8Gi}
            limits: {cpu: "4", memory: 16Gi, nvidia.com/gpu: 1}
