# DLRM on a click log, with dropout and layer normalization. Make the data first:
#   shoal generate examples/data
apiVersion: shoal.dev/v1
kind: ShoalJob
metadata:
  name: dlrm
spec:
  data:
    train: [data/train-*.tsv]
    eval: [data/eval.tsv]
    columns: [label, I1..I13, C1..C26]
    label: {columns: [label]}
    features:
      - {type: numeric, columns: [I1..I13], transform: log1p}
      - {type: categorical, columns: [C1..C26]}
  model: {type: dlrm, dropout: 0.1, layerNorm: true}
  output: runs/dlrm
