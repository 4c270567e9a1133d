apiVersion: v1
kind: Service
metadata:
  name: dashboards
spec:
  selector: {app: dashboards}
  ports:
    - {name: reports, port: 8443}
    - {name: evidently, port: 8444}
    - {name: mlflow, port: 8445}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: dashboards
  labels: {project: mounted}
spec:
  selector: {matchLabels: {app: dashboards}}
  template:
    metadata: {labels: {app: dashboards}}
    spec:
      containers:
        - name: main
          image: spillover:0.1.0
          args: [spillover, ui, --port, "8400"]
          env:
            - name: SPILLOVER_UI_TOKEN
              valueFrom: {secretKeyRef: {name: passwords, key: SPILLOVER_UI_TOKEN}}
          startupProbe:
            exec: &health
              command: [python, -c, "import httpx; httpx.get('http://127.0.0.1:8401/healthz', trust_env=False).raise_for_status()"]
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
