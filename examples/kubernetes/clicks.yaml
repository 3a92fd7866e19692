# DeepFM on a click log that the job writes for itself.
apiVersion: shoal.dev/v1
kind: ShoalJob
metadata:
  name: clicks
spec:
  data:
    train: [/data/clicks/train-*.tsv]
    eval: [/data/clicks/eval.tsv]
    columns: [label, I1..I13, C1..C26]
    label: {columns: [label]}
    features:
      - {type: numeric, columns: [I1..I13], transform: log1p}
      - {type: categorical, columns: [C1..C26]}
  model: {type: deepfm}
  output: /data/runs/clicks

  volumes:
    - name: data
      persistentVolumeClaim: {claimName: shoal-data}
  volumeMounts: &mounts
    - {name: data, mountPath: /data}
  master:
    template:
      spec:
        initContainers:
          - name: generate
            command: [shoal, generate, /data/clicks, --rows, "2000000"]
            volumeMounts: *mounts
        # Keeps the pods on one node. With a ReadWriteMany volume, leave it out.
        affinity: &together
          podAffinity:
            requiredDuringSchedulingIgnoredDuringExecution:
              - topologyKey: kubernetes.io/hostname
                labelSelector: {matchLabels: {shoal.dev/job: clicks}}
  ps:
    template: {spec: {affinity: *together}}
  worker:
    template: {spec: {affinity: *together}}
