# kubectl apply -k deploy. See docs/operations/deployment.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: spillover

resources:
  - kubernetes/namespace.yaml
  - kubernetes/network.yaml
  - kubernetes/project.yaml
  - kubernetes/postgres.yaml
  - kubernetes/redis.yaml
  - kubernetes/prefect.yaml
  - kubernetes/mlflow.yaml
  - kubernetes/workers.yaml
  - kubernetes/endpoint.yaml
  - kubernetes/dashboards.yaml

# Put the name under which you pushed the image here.
images:
  - name: spillover
    newName: spillover

# Make this 1 once spillover.toml has `gpu = true` under [schedule].
replicas:
  - name: gpu-worker
    count: 0

configMapGenerator:
  - name: proxy
    files: [nginx.conf]
  - name: databases
    files: [databases.sql]

# deploy/make-secrets writes these files.
secretGenerator:
  - name: passwords
    envs: [.env]
  - name: proxy
    files: [secrets/tls.crt, secrets/tls.key]

patches:
  - path: kubernetes/patches/confined.yaml
    target: {kind: Deployment|StatefulSet}
  - path: kubernetes/patches/project.yaml
    target: {kind: Deployment, labelSelector: project=mounted}
