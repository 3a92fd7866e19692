apiVersion: shoal.dev/v1
kind: ShoalJob
metadata:
  name: model-server
spec:
  model: {type: custom}
  worker:
    replicas: 2
    command: [build/model_server, "100"]
  modelServers:
    - {name: table, replicas: 2, command: [build/model_server, serve]}
