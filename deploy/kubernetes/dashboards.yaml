apiVersion: v1
kind: Service
metadata:
  name: dashboards
spec:
  selector: {app: dashboards}
  ports:
    - {name: workbench, port: 8443}
    - {name: evidently, port: 8444}
    - {name: mlflow, port: 8445}
    - {name: prefect, port: 8446}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: dashboards
  labels: {project: mounted}
spec:
  # Sessions are kept in memory, so a second pod would not know the first one's users.
  strategy: {rollingUpdate: {maxSurge: 0, maxUnavailable: 1}}
  selector: {matchLabels: {app: dashboards}}
  template:
    metadata: {labels: {app: dashboards}}
    spec:
      containers:
        - name: main
          image: spillover:0.2.0
          args: [spillover, ui, --port, "8400"]
          env:
            - name: SPILLOVER_UI_TOKEN
              valueFrom: {secretKeyRef: {name: passwords, key: SPILLOVER_UI_TOKEN}}
            - name: SPILLOVER_UI_URL
              valueFrom: {secretKeyRef: {name: passwords, key: SPILLOVER_UI_URL}}
            - name: SPILLOVER_OIDC_CLIENT_SECRET
              valueFrom: {secretKeyRef: {name: passwords, key: SPILLOVER_OIDC_CLIENT_SECRET, optional: true}}
            - name: PREFECT_PASSWORD
              valueFrom: {secretKeyRef: {name: passwords, key: PREFECT_PASSWORD}}
            - name: PREFECT_API_AUTH_STRING
              value: spillover:$(PREFECT_PASSWORD)
            - {name: PREFECT_API_URL, value: "http://prefect:4200/api"}
          startupProbe:
            exec: &health
              command: [python, -c, "import httpx; httpx.get('http://127.0.0.1:8400/healthz', trust_env=False).raise_for_status()"]
            timeoutSeconds: 10
            failureThreshold: 60
          readinessProbe: {exec: *health, periodSeconds: 30, timeoutSeconds: 10}
          livenessProbe: {exec: *health, periodSeconds: 60, timeoutSeconds: 30, failureThreshold: 5}
          resources:
            requests: {cpu: 250m, memory: 1Gi}
            limits: {cpu: "2", memory: 4Gi}
        - name: proxy
          image: nginx:1.28-bookworm
          command: [nginx, -e, stderr, -c, /etc/spillover/nginx.conf]
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          readinessProbe: {tcpSocket: {port: 8443}}
          livenessProbe: {tcpSocket: {port: 8443}, failureThreshold: 6}
          resources:
            requests: {cpu: 50m, memory: 32Mi}
            limits: {cpu: 500m, memory: 256Mi}
          volumeMounts:
            - {name: proxy-tmp, mountPath: /tmp}
            - {name: proxy-settings, mountPath: /etc/spillover}
            - {name: proxy-secrets, mountPath: /run/secrets}
      volumes:
        - {name: proxy-tmp, emptyDir: {}}
        - {name: proxy-settings, configMap: {name: proxy}}
        - {name: proxy-secrets, secret: {secretName: proxy}}
