# DCN V2 on a click log, trained on every click and a third of the rest. Make the data first:
#   shoal generate examples/data
apiVersion: shoal.dev/v1
kind: ShoalJob
metadata:
  name: dcn-v2
spec:
  data:
    train: [data/train-*.tsv]
    eval: [data/eval.tsv]
    columns: [label, I1..I13, C1..C26]
    label: {columns: [label]}
    features:
      - {type: numeric, columns: [I1..I13], transform: log1p}
      - {type: categorical, columns: [C1..C26]}
    negativeSampling: 0.33
  model: {type: dcnV2}
  output: runs/dcn-v2
