# In sync mode the model is the same, bit for bit, whatever is killed, paused or rescaled. Run it
# twice, with different --output and some mischief, and compare the digests of `shoal inspect`.
# Make the data first:
#   shoal generate examples/data
apiVersion: shoal.dev/v1
kind: ShoalJob
metadata:
  name: same-bits
spec:
  data:
    train: [data/train-*.tsv]
    evalFraction: 0.05
    columns: [label, I1..I13, C1..C26]
    label: {columns: [label]}
    features:
      - {type: numeric, columns: [I1..I13], transform: log1p}
      - {type: categorical, columns: [C1..C26]}
  model: {type: fm, embeddingDim: 8}
  training: {mode: sync, batchSize: 256, batchesPerStep: 4}
  checkpoint: {everySeconds: 2}
