# shoal generate examples/data && shoal run examples/python/dot_product.yaml
apiVersion: shoal.dev/v1
kind: ShoalJob
metadata:
  name: dot-product-in-python
spec:
  data:
    train: [../data/train-*.tsv]
    eval: [../data/eval.tsv]
    columns: [label, I1..I13, C1..C26]
    label: {columns: [label]}
    features:
      - {type: categorical, columns: [C1..C26]}
  model: {type: custom, embeddingDim: 4}
  training: {mode: sync}
  worker:
    command: [python3, dot_product.py]
