# From outside the namespace, only the workbench and the endpoint can be reached. Both ask who is calling.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: inside
spec:
  podSelector: {}
  policyTypes: [Ingress]
  ingress:
    - from: [{podSelector: {}}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: dashboards
spec:
  podSelector: {matchLabels: {app: dashboards}}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: 8443}, {port: 8444}, {port: 8445}, {port: 8446}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: endpoint
spec:
  podSelector: {matchLabels: {app: endpoint}}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: 3000}]
