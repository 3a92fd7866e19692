# Attention over each user's history, judged on the last days and user by user. Make the data first:
#   shoal generate examples/shop --kind shop
apiVersion: shoal.dev/v1
kind: ShoalJob
metadata:
  name: din
spec:
  data:
    train: [shop/train-*.tsv]
    holdout: {column: day, from: "2024-03-26"}
    label: {columns: [clicked]}
    features:
      - {type: sequence, columns: [history], separator: "|", maxLength: 12, table: item}
      - {type: categorical, columns: [item, user, category, country]}
      - {type: numeric, columns: [price], transform: log1p}
  model:
    type: din
    hidden: [64, 32]
    tables: [{name: item, width: 32}]
  evaluation: {groupBy: user, k: [5]}
  training:
    epochs: 4
    reduceOnPlateau: {metric: gauc}
    earlyStopping: {metric: gauc, patience: 2}
  output: runs/din
