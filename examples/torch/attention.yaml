# Attention over a click history. Make the data first:
#   python examples/torch/attention.py examples/data
apiVersion: shoal.dev/v1
kind: ShoalJob
metadata:
  name: attention
spec:
  data:
    train: [../data/histories.jsonl]
    evalFraction: 0.1
    label: {columns: [clicked]}
    features:
      # With one table, an item has the same key in both.
      - {type: categorical, columns: [item], table: item}
      - {type: sequence, columns: [history], table: item, maxLength: 12}
  model:
    type: torch
    torch: {entrypoint: "attention.py:build"}
  training:
    epochs: 3
    batchSize: 256
    optimizer: {type: adagrad, learningRate: 0.1}
