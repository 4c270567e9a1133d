apiVersion: v1
kind: Service
metadata:
  name: postgres
spec:
  selector: {app: postgres}
  ports: [{port: 5432}]
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: postgres
spec:
  serviceName: postgres
  selector: {matchLabels: {app: postgres}}
  template:
    metadata: {labels: {app: postgres}}
    spec:
      securityContext: {runAsUser: 999, runAsGroup: 999, fsGroup: 999}
      containers:
        - name: main
          image: postgres:17-bookworm
          env:
            - name: POSTGRES_PASSWORD
              valueFrom: {secretKeyRef: {name: passwords, key: POSTGRES_PASSWORD}}
            - name: DATABASE_PASSWORD
              valueFrom: {secretKeyRef: {name: passwords, key: DATABASE_PASSWORD}}
            # A volume's root is not empty, and belongs to root.
            - {name: PGDATA, value: /var/lib/postgresql/data/cluster}
          startupProbe:
            exec: {command: [pg_isready, --host, 127.0.0.1]}
            timeoutSeconds: 5
            failureThreshold: 60
          readinessProbe:
            exec: {command: [pg_isready, --host, 127.0.0.1]}
            timeoutSeconds: 5
          livenessProbe:
            exec: {command: [pg_isready, --host, 127.0.0.1]}
            timeoutSeconds: 10
            failureThreshold: 6
          resources:
            requests: {cpu: 250m, memory: 512Mi}
            limits: {cpu: "2", memory: 2Gi}
          volumeMounts:
            - {name: data, mountPath: /var/lib/postgresql/data}
            - {name: socket, mountPath: /var/run/postgresql}
            - {name: databases, mountPath: /docker-entrypoint-initdb.d}
      volumes:
        - {name: socket, emptyDir: {}}
        - {name: databases, configMap: {name: databases}}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        resources: {requests: {storage: 50Gi}}
