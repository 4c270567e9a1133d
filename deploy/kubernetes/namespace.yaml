apiVersion: v1
kind: Namespace
metadata:
  name: spillover
  labels:
    pod-security.kubernetes.io/enforce: restricted
