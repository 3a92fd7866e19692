# DeepFM on click logs as they arrive in examples/arriving. The README shows how to feed and serve it.
apiVersion: shoal.dev/v1
kind: ShoalJob
metadata:
  name: stream
spec:
  data:
    stream: {folder: arriving}
    columns: [label, I1..I13, C1..C26]
    label: {columns: [label]}
    features:
      - {type: numeric, columns: [I1..I13], transform: log1p}
      - {type: categorical, columns: [C1..C26]}
  model:
    type: deepfm
    eviction: {maxRows: 5000000}
  output: runs/stream
