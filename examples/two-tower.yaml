# Finds the items that go with a history. Make the data first:
#   shoal generate examples/pairs --kind pairs
apiVersion: shoal.dev/v1
kind: ShoalJob
metadata:
  name: two-tower
spec:
  data:
    train: [pairs/train-*.tsv]
    eval: [pairs/eval.tsv]
    features:
      - {type: categorical, columns: [history], separator: "|"}
      - {type: categorical, columns: [item, category]}
  model:
    type: twoTower
    task: retrieval
    query: [history]
    candidate: [item, category]
    embeddingDim: 32
  evaluation: {k: [10, 100]}
  output: runs/two-tower
