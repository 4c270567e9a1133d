# What every pod that runs `spillover` has in common: the project's folder and the services.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: every
spec:
  template:
    spec:
      # Only its owner can read a project's state.
      securityContext: {runAsUser: 10001, runAsGroup: 10001, fsGroup: 10001}
      containers:
        - name: main
          env:
            - name: DATABASE_PASSWORD
              valueFrom: {secretKeyRef: {name: passwords, key: DATABASE_PASSWORD}}
            - name: REDIS_PASSWORD
              valueFrom: {secretKeyRef: {name: passwords, key: REDIS_PASSWORD}}
            - name: SPILLOVER_POSTGRES_URL
              value: postgresql://spillover:$(DATABASE_PASSWORD)@postgres:5432/spillover
            - name: SPILLOVER_REDIS_URL
              value: redis://:$(REDIS_PASSWORD)@redis:6379/0
            - name: SPILLOVER_MLFLOW_URL
              value: http://mlflow:5000
          volumeMounts:
            - {name: project, mountPath: /project}
      volumes:
        - name: project
          persistentVolumeClaim: {claimName: project}
