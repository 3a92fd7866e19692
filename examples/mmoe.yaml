# One model for clicks, purchases and what is spent. Make the data first:
#   shoal generate examples/shop --kind shop
apiVersion: shoal.dev/v1
kind: ShoalJob
metadata:
  name: mmoe
spec:
  data:
    train: [shop/train-*.tsv]
    eval: [shop/eval.tsv]
    features:
      - {type: categorical, columns: [history], separator: "|", table: item}
      - {type: categorical, columns: [item, user, category, country]}
      - {type: numeric, columns: [price]}
  model:
    type: mmoe
    heads:
      - {name: click, label: clicked}
      - {name: buy, label: bought, given: click}
      - {name: spend, label: spend, task: regression, weight: 0.5}
  evaluation: {groupBy: user, segments: [country], importance: true}
  training: {epochs: 2}
  output: runs/mmoe
