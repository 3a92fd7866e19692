# A job without data ends when every worker's program has exited with status 0.
apiVersion: shoal.dev/v1
kind: ShoalJob
metadata:
  name: own-reader
spec:
  model: {type: custom}
  worker:
    replicas: 2
    command: [build/own_reader]
