# DeepFM on clicks from Kafka, without end. Each message is a JSON object, such as
#   {"clicked": 1, "user": "u17", "item": "i4", "country": "DE", "price": 9.5}
#
# Put in your own brokers and topic. Then make the volume, and a Secret with the password and the
# authority that signed the brokers' certificates:
#   kubectl apply -f examples/kubernetes/volume.yaml
#   kubectl create secret generic kafka --from-file=password --from-file=ca.crt
#
# To serve what it publishes, give the chart these values. The server needs nothing of Kafka.
#   servers:
#     live-clicks:
#       run: /data/runs/live-clicks
#       follow: true
#       namespace: default
#       volumes: [{name: data, persistentVolumeClaim: {claimName: shoal-data}}]
#       volumeMounts: [{name: data, mountPath: /data, readOnly: true}]
#
# On several nodes, the job and its servers need a ReadWriteMany volume or an s3:// output.
apiVersion: shoal.dev/v1
kind: ShoalJob
metadata:
  name: live-clicks
spec:
  data:
    stream:
      kafka:
        brokers: ["kafka.kafka.svc:9093"]
        topics: [clicks]
        tls: {caFile: /kafka/ca.crt}
        sasl: {mechanism: SCRAM-SHA-512, username: shoal, passwordEnv: KAFKA_PASSWORD}
    label: {columns: [clicked]}
    features:
      - {type: categorical, columns: [user, item, country]}
      - {type: numeric, columns: [price], transform: log1p}
    maxBadRecords: 100  # In each million.
  model:
    type: deepfm
    # New users and items never stop coming, so those that have been idle longest make room.
    eviction: {maxRows: 1000000}
  # With these, `shoal rollback` can go back to any hour of the last six.
  checkpoint: {keepSeconds: 21600}
  output: /data/runs/live-clicks

  # Workers are added while the job falls behind, and given back once it keeps up.
  worker:
    autoscale: {minReplicas: 1, maxReplicas: 8}

  env:
    - name: KAFKA_PASSWORD
      valueFrom: {secretKeyRef: {name: kafka, key: password}}
  volumes:
    - name: data
      persistentVolumeClaim: {claimName: shoal-data}
    - name: kafka
      secret: {secretName: kafka, items: [{key: ca.crt, path: ca.crt}]}
  volumeMounts:
    - {name: data, mountPath: /data}
    - {name: kafka, mountPath: /kafka, readOnly: true}
