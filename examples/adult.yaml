# Predicts income from the UCI Adult census data, exactly as it is published. Put adult.data and
# adult.test, from https://archive.ics.uci.edu/dataset/2/adult, into examples/data/adult.
apiVersion: shoal.dev/v1
kind: ShoalJob
metadata:
  name: adult
spec:
  data:
    train: [data/adult/adult.data]
    eval: [data/adult/adult.test]
    columns: [age, workclass, fnlwgt, education, education_num, marital_status, occupation,
              relationship, race, sex, capital_gain, capital_loss, hours_per_week, native_country,
              income]
    label:
      columns: [income]
      positive: [">50K", ">50K."]  # The test file ends its labels with a full stop.
    features:
      - type: numeric
        columns: [age, fnlwgt, education_num, capital_gain, capital_loss, hours_per_week]
      - type: categorical
        columns: [workclass, education, marital_status, occupation, relationship, race, sex,
                  native_country]
      # These amounts recur, and a weight for each value learns what a straight line cannot.
      - type: categorical
        columns: [age, capital_gain, capital_loss, hours_per_week]
  model: {type: linear}
  training:
    epochs: 5
    batchSize: 256
    optimizer: {type: adagrad, learningRate: 0.5}
  worker: {replicas: 2}
  ps: {replicas: 2}
