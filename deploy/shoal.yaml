# Made by `make manifests` from deploy/helm/shoal. Do not edit.
apiVersion: v1
kind: Namespace
metadata:
  name: shoal-system
