# Made by `make manifests` from deploy/helm/shoal. Do not edit.
apiVersion: v1
kind: Namespace
metadata:
  name: shoal-system
---
# Source: shoal/templates/operator-rbac.yaml
apiVersion: v1
kind: ServiceAccount
metadata:
  name: shoal-operator
  namespace: "shoal-system"
  labels:
    app.kubernetes.io/name: shoal
    app.kubernetes.io/instance: "shoal"
    app.kubernetes.io/version: "0.1.0"
---
# Source: shoal/templates/crd.yaml
# Made by `make manifests` from proto/. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: shoaljobs.shoal.dev
  annotations:
    helm.sh/resource-policy: keep
spec:
  group: shoal.dev
  scope: Namespaced
  names:
    kind: ShoalJob
    plural: shoaljobs
    singular: shoaljob
  versions:
  - name: v1
    served: true
    storage: true
    subresources:
      status: {}
      scale:
        specReplicasPath: .spec.worker.replicas
        statusReplicasPath: .status.workers.replicas
        labelSelectorPath: .status.selector
    additionalPrinterColumns:
    - name: Phase
      type: string
      jsonPath: .status.phase
    - name: Workers
      type: integer
      jsonPath: .status.workers.replicas
    - name: PS
      type: integer
      jsonPath: .status.ps.replicas
    - name: Progress
      type: string
      jsonPath: .status.progress
    - name: Version
      type: integer
      jsonPath: .status.modelVersion
    - name: Loss
      type: number
      jsonPath: .status.loss
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    - name: Lag-Records
      type: integer
      jsonPath: .status.stream.lagRecords
      priority: 1
    - name: Published
      type: integer
      jsonPath: .status.stream.published.number
      priority: 1
    schema:
      openAPIV3Schema:
        description: 'A training job: a master, parameter servers (ps) and workers, in pods.'
        type: object
        required:
        - spec
        x-kubernetes-validations:
        - rule: self.metadata.name.matches('^[a-z]([-a-z0-9]{0,48}[a-z0-9])?$')
          message: metadata.name must be at most 50 lower-case letters, digits and hyphens,
            begin with a letter and not end with a hyphen
        - rule: '!has(self.spec.ps.partitions) || self.spec.ps.replicas <= self.spec.ps.partitions'
          fieldPath: .spec.ps.replicas
          message: must be at most spec.ps.partitions
        - rule: '!has(self.spec.ps.autoscale) || self.spec.ps.autoscale.maxReplicas <= self.spec.ps.?partitions.orValue(4096)
            && self.spec.ps.autoscale.maxReplicas <= 4096'
          fieldPath: .spec.ps.autoscale.maxReplicas
          message: must be at most spec.ps.partitions, and at most 4096
        - rule: '!has(self.spec.worker.autoscale) || self.spec.worker.autoscale.?minReplicas.orValue(1)
            <= self.spec.worker.autoscale.maxReplicas'
          fieldPath: .spec.worker.autoscale.minReplicas
          message: must be at most maxReplicas
        - rule: '!has(self.spec.ps.autoscale) || self.spec.ps.autoscale.?minReplicas.orValue(1)
            <= self.spec.ps.autoscale.maxReplicas'
          fieldPath: .spec.ps.autoscale.minReplicas
          message: must be at most maxReplicas
        - rule: '!has(self.spec.worker.autoscale) || has(self.spec.data)'
          fieldPath: .spec.worker.autoscale
          message: goes by the records trained, and so needs spec.data
        - rule: '!has(self.spec.data) || has(self.spec.data.stream) != (size(self.spec.data.?train.orValue([]))
            > 0)'
          fieldPath: .spec.data.train
          message: give either files here, or spec.data.stream
        - rule: '!self.spec.?data.?stream.hasValue() || has(self.spec.data.stream.folder) !=
            has(self.spec.data.stream.kafka)'
          fieldPath: .spec.data.stream
          message: needs either folder or kafka
        - rule: '!self.spec.?data.?stream.hasValue() || self.spec.training.epochs == 1'
          fieldPath: .spec.training.epochs
          message: a stream trains on each record once
        - rule: self.spec.training.epochs == oldSelf.spec.training.epochs || !has(oldSelf.status)
            || !has(oldSelf.status.completionTime) && (oldSelf.spec.suspend || oldSelf.status.?activity.orValue('')
            != 'stopping')
          fieldPath: .spec.training.epochs
          message: the job has finished; delete it and apply it again, and it trains on from
            its output
        properties:
          apiVersion:
            description: shoal.dev/v1
            type: string
          kind:
            description: ShoalJob
            type: string
          metadata:
            type: object
          spec:
            description: What to train, and with what.
            type: object
            properties:
              data:
                description: The records, and how their columns become features. Only a custom
                  model can do without.
                type: object
                properties:
                  train:
                    description: Files, folders, globs or URLs of object stores to train on.
                    type: array
                    items:
                      type: string
                  stream:
                    description: 'Instead of `train`: records that keep coming, each of which
                      is trained on once.'
                    type: object
                    properties:
                      folder:
                        description: A folder or an object store's URL, whose files are trained
                          on as they appear.
                        type: string
                      kafka:
                        description: 'Instead: topics whose messages are one record each.'
                        type: object
                        required:
                        - brokers
                        - topics
                        properties:
                          brokers:
                            description: Some of the cluster's brokers, as HOST:PORT.
                            type: array
                            minItems: 1
                            items:
                              type: string
                          topics:
                            description: All their partitions are read, and any that are added
                              later.
                            type: array
                            minItems: 1
                            items:
                              type: string
                          start:
                            description: 'Where a new job begins: earliest (if unset), latest,
                              or a time such as 2024-03-01T12:00:00Z.'
                            type: string
                          group:
                            description: The consumer group under which lag monitors find the
                              job's offsets. Unset, shoal-NAME.
                            type: string
                          tls:
                            description: Encrypts the connections. An empty map trusts the system's
                              authorities.
                            type: object
                            properties:
                              caFile:
                                description: The authority to trust, in PEM. Unset, the system's.
                                type: string
                              certificateFile:
                                description: The certificate to show the brokers, in PEM.
                                type: string
                              keyFile:
                                description: Its key, in PEM.
                                type: string
                              keyPasswordEnv:
                                description: The environment variable that holds the key's password,
                                  if it has one.
                                type: string
                          sasl:
                            description: Logs in to the brokers.
                            type: object
                            required:
                            - username
                            - passwordEnv
                            properties:
                              mechanism:
                                description: PLAIN (if unset), SCRAM-SHA-256 or SCRAM-SHA-512.
                                type: string
                              username:
                                description: Who logs in.
                                type: string
                              passwordEnv:
                                description: The environment variable that holds the password.
                                type: string
                          schemaRegistry:
                            description: 'For Avro: where the schemas of the messages are.'
                            type: object
                            required:
                            - url
                            properties:
                              url:
                                description: Such as http://registry:8081.
                                type: string
                              username:
                                description: Who logs in, if it asks for that.
                                type: string
                              passwordEnv:
                                description: The environment variable that holds the password.
                                type: string
                              caFile:
                                description: 'With https: the authority to trust, in PEM. Unset,
                                  the system''s.'
                                type: string
                      until:
                        description: caughtUp ends the job once all that was there at its start
                          is trained. Unset, forever.
                        type: string
                        enum:
                        - forever
                        - caughtUp
                      settleSeconds:
                        description: 'folder: a file that may still be growing is read once
                          it has not changed for so long. Unset, 5.'
                        type: number
                        minimum: 0
                        maximum: 86400
                      windowRecords:
                        description: The metrics are of about so many of the newest records.
                          Unset, 100,000.
                        type: integer
                        format: int64
                        minimum: 100
                        maximum: 1000000000000
                  eval:
                    description: The same, to evaluate on after each epoch.
                    type: array
                    items:
                      type: string
                  evalFraction:
                    description: 'Instead of `eval`: the share of `train` to hold out.'
                    type: number
                    minimum: 0
                    exclusiveMinimum: true
                    maximum: 1
                    exclusiveMaximum: true
                  format:
                    description: Unset, each file's name says, or else its content. Compression
                      and archives are seen through.
                    type: string
                    enum:
                    - csv
                    - tsv
                    - jsonl
                    - libsvm
                    - libffm
                    - tfrecord
                    - parquet
                    - feather
                    - orc
                    - avro
                  separator:
                    description: What is between values, or \s+ for any number of spaces. Unset,
                      it is detected.
                    type: string
                  columns:
                    description: Names for files that have no header. C1..C26 is a range, wherever
                      columns are listed.
                    type: array
                    items:
                      type: string
                  label:
                    description: What is predicted.
                    type: object
                    properties:
                      columns:
                        description: One column, or several for a regression. libsvm and libffm
                          have none.
                        type: array
                        items:
                          type: string
                      positive:
                        description: The values that mean 1. Any other then means 0.
                        type: array
                        items:
                          type: string
                      skipMissing:
                        description: True leaves out the records that have no label, however
                          many. Otherwise each is a bad record.
                        type: boolean
                    default: {}
                  features:
                    description: What it is predicted from. libsvm and libffm have none.
                    type: array
                    items:
                      type: object
                      required:
                      - type
                      - columns
                      properties:
                        type:
                          description: Numbers; ids, with a row of weights each; one id made
                            from several columns; for din or torch, a list of ids that keeps
                            its order and is not pooled; a list of numbers; ids with a weight
                            each; or parts of a date or time.
                          type: string
                          enum:
                          - numeric
                          - categorical
                          - cross
                          - sequence
                          - vector
                          - map
                          - time
                        columns:
                          description: Each column is one feature, except in a cross.
                          type: array
                          minItems: 1
                          items:
                            type: string
                        transform:
                          description: For numbers, vectors and ages. Unset, standardize.
                          type: string
                          enum:
                          - standardize
                          - log1p
                          - none
                          - bucketize
                        boundaries:
                          description: 'bucketize: where each bucket after the first begins,
                            rising.'
                          type: array
                          items:
                            type: number
                            minimum: -300000000000000012135895401846682943488
                            maximum: 3.0e+38
                        buckets:
                          description: 'bucketize, instead of `boundaries`: this many buckets,
                            with equal shares of the training data.'
                          type: integer
                          format: int32
                          minimum: 2
                          maximum: 10000
                        separator:
                          description: 'For ids: splits a cell of text into a list.'
                          type: string
                        combiner:
                          description: 'How the rows of a list are pooled: their sum, divided
                            by their count, by 1, or by the count''s root. Unset, mean.'
                          type: string
                          enum:
                          - mean
                          - sum
                          - sqrtn
                        weightColumn:
                          description: 'For ids: the column with a weight for each id of the
                            list.'
                          type: string
                        table:
                          description: Features that name the same table share rows.
                          type: string
                        maxLength:
                          description: 'sequence: a longer list keeps only this many ids, from
                            its end.'
                          type: integer
                          format: int32
                          minimum: 1
                          maximum: 100000
                        missing:
                          description: More values that mean there is none, such as "-" or "-999".
                          type: array
                          items:
                            type: string
                        size:
                          description: 'vector: how many numbers it has.'
                          type: integer
                          format: int32
                          minimum: 1
                          maximum: 100000
                        parts:
                          description: 'time: what is made of it. An age is a number of days,
                            and the rest are ids. Unset, hour and weekday.'
                          type: array
                          items:
                            type: string
                            enum:
                            - hour
                            - weekday
                            - day
                            - month
                            - age
                        asOf:
                          description: 'time: the column with the time at which the age is taken.
                            Unset, the same for every record.'
                          type: string
                        keepIds:
                          description: 'For ids: checkpoints hold them as text too, so that
                            exports have them once the data is gone.'
                          type: boolean
                  shuffle:
                    description: False keeps the files' order.
                    type: boolean
                    default: true
                  weightColumn:
                    description: The column by which each record's loss is multiplied.
                    type: string
                  maxBadRecords:
                    description: 'This many bad records are skipped, counted and logged. One
                      more fails the job. In a stream it is a rate: this many in a million.'
                    type: integer
                    format: int64
                    minimum: 0
                    maximum: 1000000000000000
                    default: 0
                  decimalMark:
                    description: 'Of numbers that are text: 1.5 or 1,5. Unset, the first numbers
                      of each CSV or TSV file say.'
                    type: string
                    enum:
                    - point
                    - comma
                  encoding:
                    description: Of the text files that have no byte-order mark, such as windows-1252
                      or shift_jis. Unset, UTF-8.
                    type: string
                  valueRules:
                    description: Which rules turn values into ids. Unset, a job keeps those
                      of its output or its warm start, and otherwise takes the latest.
                    type: integer
                    format: int32
                    minimum: 1
                    maximum: 2
                  holdout:
                    description: 'Instead of `eval`: holds records of `train` out by their time
                      or their group.'
                    type: object
                    required:
                    - column
                    properties:
                      column:
                        description: The column that decides.
                        type: string
                      from:
                        description: Holds out the records whose time is this or later, such
                          as 2024-03-01.
                        type: string
                      fraction:
                        description: 'Instead: holds out all records of this share of the column''s
                          values.'
                        type: number
                        minimum: 0
                        exclusiveMinimum: true
                        maximum: 1
                        exclusiveMaximum: true
                  negativeSampling:
                    description: The share of negative records that each epoch trains on. They
                      weigh more to make up for it.
                    type: number
                    minimum: 0.0001
                    maximum: 1
              model:
                description: What is trained.
                type: object
                properties:
                  type:
                    description: The architecture. A custom one is the program in spec.worker.command.
                    type: string
                    enum:
                    - linear
                    - fm
                    - wideDeep
                    - deepfm
                    - mf
                    - mlp
                    - dcn
                    - custom
                    - torch
                    - dcnV2
                    - dlrm
                    - din
                    - mmoe
                    - twoTower
                    default: wideDeep
                  task:
                    description: binary and multiclass minimise log loss, and regression half
                      the squared error. retrieval has no label, and learns which candidate
                      goes with a query.
                    type: string
                    enum:
                    - binary
                    - regression
                    - multiclass
                    - retrieval
                    default: binary
                  embeddingDim:
                    description: Values in each id's embedding.
                    type: integer
                    format: int32
                    minimum: 1
                    maximum: 1024
                    default: 16
                  hidden:
                    description: The widths of the hidden layers. Unset, 256 and 128; 64 in
                      mmoe, and none in twoTower.
                    type: array
                    items:
                      type: integer
                      format: int32
                      minimum: 1
                      maximum: 16384
                  bias:
                    description: Whether the score has a constant term.
                    type: boolean
                    default: true
                  classes:
                    description: 'multiclass: the labels. Unset, those found in the data.'
                    type: array
                    items:
                      type: string
                  crossLayers:
                    description: 'dcn and dcnV2: how many cross layers there are. Unset, 2.'
                    type: integer
                    format: int32
                    minimum: 1
                    maximum: 64
                  admission:
                    description: Which ids get a row. Unset, all do.
                    type: object
                    properties:
                      minCount:
                        description: An id gets its row once it has occurred this often.
                        type: integer
                        format: int32
                        minimum: 1
                        maximum: 1000000
                      probability:
                        description: 'Instead: the chance that each occurrence gives it one.'
                        type: number
                        minimum: 0
                        exclusiveMinimum: true
                        maximum: 1
                  eviction:
                    description: Which rows are deleted. Unset, none are.
                    type: object
                    properties:
                      idleVersions:
                        description: A row goes once it has not been trained for more versions
                          than this.
                        type: integer
                        format: int32
                        minimum: 1
                        maximum: 1000000000
                      maxRows:
                        description: The most rows in a table. Those that have been idle longest
                          go first.
                        type: integer
                        format: int64
                        minimum: 1
                        maximum: 1000000000000000
                  torch:
                    description: 'For the type torch: where the PyTorch module comes from.'
                    type: object
                    required:
                    - entrypoint
                    properties:
                      entrypoint:
                        description: 'The function that returns the module and its loss: FILE.py:FUNCTION
                          or MODULE:FUNCTION.'
                        type: string
                      args:
                        description: Its keyword arguments.
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                  dropout:
                    description: The share of the hidden layers' values that training drops
                      at random, and in twoTower of the embeddings' too. Unset, 0, or 0.3 in
                      twoTower.
                    type: number
                    minimum: 0
                    maximum: 1
                    exclusiveMaximum: true
                  layerNorm:
                    description: Whether each hidden layer is normalized before its ReLU. Unset,
                      false.
                    type: boolean
                  heads:
                    description: 'Instead of spec.data.label and `task`: several labels, which
                      one model predicts together.'
                    type: array
                    items:
                      type: object
                      required:
                      - name
                      - label
                      properties:
                        name:
                          description: 'What metrics and predictions call it: letters, digits
                            and underscores.'
                          type: string
                        label:
                          description: Its column. A record that has no value there does not
                            count for this head.
                          type: string
                        task:
                          description: binary (if unset), regression or multiclass.
                          type: string
                          enum:
                          - binary
                          - regression
                          - multiclass
                          - retrieval
                        positive:
                          description: 'binary: the values that mean 1. Any other then means
                            0.'
                          type: array
                          items:
                            type: string
                        classes:
                          description: 'multiclass: the labels. Unset, those found in the data.'
                          type: array
                          items:
                            type: string
                        weight:
                          description: What its loss is multiplied by. Unset, 1.
                          type: number
                          minimum: 0
                          exclusiveMinimum: true
                          maximum: 1000000
                        given:
                          description: 'binary: an earlier binary head that must be 1 for this
                            one to be. The chance is then that head''s times its own.'
                          type: string
                  tables:
                    description: Settings for some of the tables of ids.
                    type: array
                    items:
                      type: object
                      required:
                      - name
                      properties:
                        name:
                          description: A feature's `table`, or else its column.
                          type: string
                        width:
                          description: Values in each embedding. Unset, embeddingDim.
                          type: integer
                          format: int32
                          minimum: 1
                          maximum: 8192
                        from:
                          description: 'A file of pretrained vectors to start from: Parquet
                            or another table, .npy or .npz.'
                          type: string
                        idColumn:
                          description: The column or array of that file that holds the ids.
                            Unset, id.
                          type: string
                        vectorColumn:
                          description: The one that holds the vectors. Unset, vector.
                          type: string
                        frozen:
                          description: Training leaves the embeddings as they start. Unset,
                            false.
                          type: boolean
                  query:
                    description: 'retrieval: the columns that describe the query. Unset, all
                      but the candidate''s.'
                    type: array
                    items:
                      type: string
                  candidate:
                    description: 'retrieval: the columns that describe the candidate, with its
                      id first. din: the ids that the sequences are compared with; unset, those
                      that share a sequence''s table.'
                    type: array
                    items:
                      type: string
                  experts:
                    description: 'mmoe: how many experts there are, each with the `hidden` layers.
                      Unset, 4.'
                    type: integer
                    format: int32
                    minimum: 2
                    maximum: 64
                  headHidden:
                    description: 'mmoe: the widths of each head''s own layers. Unset, 32.'
                    type: array
                    items:
                      type: integer
                      format: int32
                      minimum: 1
                      maximum: 8192
                  crossRank:
                    description: 'dcnV2: the rank of each cross layer''s matrix. Unset, 32.'
                    type: integer
                    format: int32
                    minimum: 1
                    maximum: 1024
                  temperature:
                    description: 'twoTower: what the cosine of a query and a candidate is divided
                      by. Unset, 0.1.'
                    type: number
                    minimum: 0.001
                    maximum: 100
                default: {}
              training:
                description: How it is trained.
                type: object
                properties:
                  mode:
                    description: sync gives the same bits whatever is killed or rescaled. async
                      never waits for a slow worker.
                    type: string
                    enum:
                    - async
                    - sync
                    default: async
                  epochs:
                    description: Passes over the data.
                    type: integer
                    format: int32
                    minimum: 1
                    maximum: 1000000
                    default: 1
                  batchSize:
                    description: Records in a batch.
                    type: integer
                    format: int32
                    minimum: 1
                    maximum: 1048576
                    default: 512
                  seed:
                    description: Decides the shuffling, the held-out share and the first weights.
                    type: integer
                    format: int64
                    minimum: 0
                    maximum: 9007199254740991
                    default: 0
                  lossReduction:
                    description: How the records of a batch make one gradient.
                    type: string
                    enum:
                    - sum
                    - mean
                    default: sum
                  maxStaleness:
                    description: 'async: how many versions a gradient may lag. Unset, 8 for
                      each batch in flight.'
                    type: integer
                    format: int32
                    minimum: 0
                  batchesPerStep:
                    description: 'sync: the batches that are summed into one step. More workers
                      than that stay idle.'
                    type: integer
                    format: int32
                    minimum: 1
                    maximum: 4096
                    default: 4
                  optimizer:
                    description: How gradients change the weights.
                    type: object
                    properties:
                      type:
                        description: The update rule.
                        type: string
                        enum:
                        - sgd
                        - adagrad
                        - momentum
                        - adam
                        - rmsprop
                        - ftrl
                        default: adagrad
                      learningRate:
                        description: Unset, one that suits the type.
                        type: number
                        minimum: 0
                        exclusiveMinimum: true
                        maximum: 3.0e+38
                      initialAccumulator:
                        description: 'adagrad and ftrl: where each sum of squared gradients
                          starts. Unset, 0.1.'
                        type: number
                        minimum: 0
                        maximum: 3.0e+38
                      momentum:
                        description: 'momentum and rmsprop: the share of the last step that
                          is kept. Unset, 0.9 and 0.'
                        type: number
                        minimum: 0
                        maximum: 1
                        exclusiveMaximum: true
                      nesterov:
                        description: 'momentum: whether to look a step ahead. Unset, false.'
                        type: boolean
                      beta1:
                        description: 'adam: how slowly the mean gradient moves. Unset, 0.9.'
                        type: number
                        minimum: 0
                        maximum: 1
                        exclusiveMaximum: true
                      beta2:
                        description: 'adam: how slowly the mean squared gradient moves. Unset,
                          0.999.'
                        type: number
                        minimum: 0
                        maximum: 1
                        exclusiveMaximum: true
                      biasCorrection:
                        description: 'adam: whether to make up for those means starting at 0.
                          Unset, true.'
                        type: boolean
                      epsilon:
                        description: 'adam and rmsprop: keeps a divisor from 0. Unset, 1e-8
                          and 1e-10.'
                        type: number
                        minimum: 1.0e-30
                        maximum: 3.0e+38
                      rho:
                        description: 'rmsprop: how slowly the mean squared gradient moves. Unset,
                          0.9.'
                        type: number
                        minimum: 0
                        maximum: 1
                        exclusiveMaximum: true
                      learningRatePower:
                        description: 'ftrl: the rate follows this power of the sum of squared
                          gradients. Unset, -0.5.'
                        type: number
                        minimum: -1
                        maximum: 0
                      l1Strength:
                        description: 'ftrl: the L1 penalty, which holds weights at exactly 0.
                          Unset, 0.'
                        type: number
                        minimum: 0
                        maximum: 3.0e+38
                      l2Strength:
                        description: 'ftrl: the L2 penalty, charged once for all of training.
                          Unset, 0.'
                        type: number
                        minimum: 0
                        maximum: 3.0e+38
                      l2:
                        description: Each record adds this times a weight to the gradient of
                          each weight that it uses. Unset, 0.
                        type: number
                        minimum: 0
                        maximum: 3.0e+38
                      schedule:
                        description: How the learning rate changes with the version. Unset,
                          it does not.
                        type: object
                        required:
                        - type
                        properties:
                          type:
                            description: The shape of the decay, which follows the warm-up.
                            type: string
                            enum:
                            - constant
                            - linear
                            - cosine
                            - exponential
                            - step
                            - inverseSqrt
                          warmupSteps:
                            description: The rate first rises evenly over this many versions.
                              Unset, 0.
                            type: integer
                            format: int64
                            minimum: 0
                            maximum: 1000000000000000
                          decaySteps:
                            description: The versions that the decay takes, or that one decayRate
                              takes.
                            type: integer
                            format: int64
                            minimum: 1
                            maximum: 1000000000000000
                          decayRate:
                            description: 'exponential and step: what the rate is multiplied
                              by in each decaySteps.'
                            type: number
                            minimum: 0
                            exclusiveMinimum: true
                            maximum: 1
                          finalFraction:
                            description: The share of the learning rate below which it does
                              not decay. Unset, 0.
                            type: number
                            minimum: 0
                            maximum: 1
                      overrides:
                        description: Other settings for parts of the model.
                        type: object
                        properties:
                          wide:
                            description: For first-order weights and the bias.
                            type: object
                            properties:
                              type:
                                description: The update rule.
                                type: string
                                enum:
                                - sgd
                                - adagrad
                                - momentum
                                - adam
                                - rmsprop
                                - ftrl
                              learningRate:
                                description: Unset, one that suits the type.
                                type: number
                                minimum: 0
                                exclusiveMinimum: true
                                maximum: 3.0e+38
                              initialAccumulator:
                                description: 'adagrad and ftrl: where each sum of squared gradients
                                  starts. Unset, 0.1.'
                                type: number
                                minimum: 0
                                maximum: 3.0e+38
                              momentum:
                                description: 'momentum and rmsprop: the share of the last step
                                  that is kept. Unset, 0.9 and 0.'
                                type: number
                                minimum: 0
                                maximum: 1
                                exclusiveMaximum: true
                              nesterov:
                                description: 'momentum: whether to look a step ahead. Unset,
                                  false.'
                                type: boolean
                              beta1:
                                description: 'adam: how slowly the mean gradient moves. Unset,
                                  0.9.'
                                type: number
                                minimum: 0
                                maximum: 1
                                exclusiveMaximum: true
                              beta2:
                                description: 'adam: how slowly the mean squared gradient moves.
                                  Unset, 0.999.'
                                type: number
                                minimum: 0
                                maximum: 1
                                exclusiveMaximum: true
                              biasCorrection:
                                description: 'adam: whether to make up for those means starting
                                  at 0. Unset, true.'
                                type: boolean
                              epsilon:
                                description: 'adam and rmsprop: keeps a divisor from 0. Unset,
                                  1e-8 and 1e-10.'
                                type: number
                                minimum: 1.0e-30
                                maximum: 3.0e+38
                              rho:
                                description: 'rmsprop: how slowly the mean squared gradient
                                  moves. Unset, 0.9.'
                                type: number
                                minimum: 0
                                maximum: 1
                                exclusiveMaximum: true
                              learningRatePower:
                                description: 'ftrl: the rate follows this power of the sum of
                                  squared gradients. Unset, -0.5.'
                                type: number
                                minimum: -1
                                maximum: 0
                              l1Strength:
                                description: 'ftrl: the L1 penalty, which holds weights at exactly
                                  0. Unset, 0.'
                                type: number
                                minimum: 0
                                maximum: 3.0e+38
                              l2Strength:
                                description: 'ftrl: the L2 penalty, charged once for all of
                                  training. Unset, 0.'
                                type: number
                                minimum: 0
                                maximum: 3.0e+38
                              l2:
                                description: Each record adds this times a weight to the gradient
                                  of each weight that it uses. Unset, 0.
                                type: number
                                minimum: 0
                                maximum: 3.0e+38
                              schedule:
                                description: How the learning rate changes with the version.
                                  Unset, it does not.
                                type: object
                                required:
                                - type
                                properties:
                                  type:
                                    description: The shape of the decay, which follows the warm-up.
                                    type: string
                                    enum:
                                    - constant
                                    - linear
                                    - cosine
                                    - exponential
                                    - step
                                    - inverseSqrt
                                  warmupSteps:
                                    description: The rate first rises evenly over this many
                                      versions. Unset, 0.
                                    type: integer
                                    format: int64
                                    minimum: 0
                                    maximum: 1000000000000000
                                  decaySteps:
                                    description: The versions that the decay takes, or that
                                      one decayRate takes.
                                    type: integer
                                    format: int64
                                    minimum: 1
                                    maximum: 1000000000000000
                                  decayRate:
                                    description: 'exponential and step: what the rate is multiplied
                                      by in each decaySteps.'
                                    type: number
                                    minimum: 0
                                    exclusiveMinimum: true
                                    maximum: 1
                                  finalFraction:
                                    description: The share of the learning rate below which
                                      it does not decay. Unset, 0.
                                    type: number
                                    minimum: 0
                                    maximum: 1
                          embeddings:
                            description: For embeddings.
                            type: object
                            properties:
                              type:
                                description: The update rule.
                                type: string
                                enum:
                                - sgd
                                - adagrad
                                - momentum
                                - adam
                                - rmsprop
                                - ftrl
                              learningRate:
                                description: Unset, one that suits the type.
                                type: number
                                minimum: 0
                                exclusiveMinimum: true
                                maximum: 3.0e+38
                              initialAccumulator:
                                description: 'adagrad and ftrl: where each sum of squared gradients
                                  starts. Unset, 0.1.'
                                type: number
                                minimum: 0
                                maximum: 3.0e+38
                              momentum:
                                description: 'momentum and rmsprop: the share of the last step
                                  that is kept. Unset, 0.9 and 0.'
                                type: number
                                minimum: 0
                                maximum: 1
                                exclusiveMaximum: true
                              nesterov:
                                description: 'momentum: whether to look a step ahead. Unset,
                                  false.'
                                type: boolean
                              beta1:
                                description: 'adam: how slowly the mean gradient moves. Unset,
                                  0.9.'
                                type: number
                                minimum: 0
                                maximum: 1
                                exclusiveMaximum: true
                              beta2:
                                description: 'adam: how slowly the mean squared gradient moves.
                                  Unset, 0.999.'
                                type: number
                                minimum: 0
                                maximum: 1
                                exclusiveMaximum: true
                              biasCorrection:
                                description: 'adam: whether to make up for those means starting
                                  at 0. Unset, true.'
                                type: boolean
                              epsilon:
                                description: 'adam and rmsprop: keeps a divisor from 0. Unset,
                                  1e-8 and 1e-10.'
                                type: number
                                minimum: 1.0e-30
                                maximum: 3.0e+38
                              rho:
                                description: 'rmsprop: how slowly the mean squared gradient
                                  moves. Unset, 0.9.'
                                type: number
                                minimum: 0
                                maximum: 1
                                exclusiveMaximum: true
                              learningRatePower:
                                description: 'ftrl: the rate follows this power of the sum of
                                  squared gradients. Unset, -0.5.'
                                type: number
                                minimum: -1
                                maximum: 0
                              l1Strength:
                                description: 'ftrl: the L1 penalty, which holds weights at exactly
                                  0. Unset, 0.'
                                type: number
                                minimum: 0
                                maximum: 3.0e+38
                              l2Strength:
                                description: 'ftrl: the L2 penalty, charged once for all of
                                  training. Unset, 0.'
                                type: number
                                minimum: 0
                                maximum: 3.0e+38
                              l2:
                                description: Each record adds this times a weight to the gradient
                                  of each weight that it uses. Unset, 0.
                                type: number
                                minimum: 0
                                maximum: 3.0e+38
                              schedule:
                                description: How the learning rate changes with the version.
                                  Unset, it does not.
                                type: object
                                required:
                                - type
                                properties:
                                  type:
                                    description: The shape of the decay, which follows the warm-up.
                                    type: string
                                    enum:
                                    - constant
                                    - linear
                                    - cosine
                                    - exponential
                                    - step
                                    - inverseSqrt
                                  warmupSteps:
                                    description: The rate first rises evenly over this many
                                      versions. Unset, 0.
                                    type: integer
                                    format: int64
                                    minimum: 0
                                    maximum: 1000000000000000
                                  decaySteps:
                                    description: The versions that the decay takes, or that
                                      one decayRate takes.
                                    type: integer
                                    format: int64
                                    minimum: 1
                                    maximum: 1000000000000000
                                  decayRate:
                                    description: 'exponential and step: what the rate is multiplied
                                      by in each decaySteps.'
                                    type: number
                                    minimum: 0
                                    exclusiveMinimum: true
                                    maximum: 1
                                  finalFraction:
                                    description: The share of the learning rate below which
                                      it does not decay. Unset, 0.
                                    type: number
                                    minimum: 0
                                    maximum: 1
                          dense:
                            description: For layers.
                            type: object
                            properties:
                              type:
                                description: The update rule.
                                type: string
                                enum:
                                - sgd
                                - adagrad
                                - momentum
                                - adam
                                - rmsprop
                                - ftrl
                              learningRate:
                                description: Unset, one that suits the type.
                                type: number
                                minimum: 0
                                exclusiveMinimum: true
                                maximum: 3.0e+38
                              initialAccumulator:
                                description: 'adagrad and ftrl: where each sum of squared gradients
                                  starts. Unset, 0.1.'
                                type: number
                                minimum: 0
                                maximum: 3.0e+38
                              momentum:
                                description: 'momentum and rmsprop: the share of the last step
                                  that is kept. Unset, 0.9 and 0.'
                                type: number
                                minimum: 0
                                maximum: 1
                                exclusiveMaximum: true
                              nesterov:
                                description: 'momentum: whether to look a step ahead. Unset,
                                  false.'
                                type: boolean
                              beta1:
                                description: 'adam: how slowly the mean gradient moves. Unset,
                                  0.9.'
                                type: number
                                minimum: 0
                                maximum: 1
                                exclusiveMaximum: true
                              beta2:
                                description: 'adam: how slowly the mean squared gradient moves.
                                  Unset, 0.999.'
                                type: number
                                minimum: 0
                                maximum: 1
                                exclusiveMaximum: true
                              biasCorrection:
                                description: 'adam: whether to make up for those means starting
                                  at 0. Unset, true.'
                                type: boolean
                              epsilon:
                                description: 'adam and rmsprop: keeps a divisor from 0. Unset,
                                  1e-8 and 1e-10.'
                                type: number
                                minimum: 1.0e-30
                                maximum: 3.0e+38
                              rho:
                                description: 'rmsprop: how slowly the mean squared gradient
                                  moves. Unset, 0.9.'
                                type: number
                                minimum: 0
                                maximum: 1
                                exclusiveMaximum: true
                              learningRatePower:
                                description: 'ftrl: the rate follows this power of the sum of
                                  squared gradients. Unset, -0.5.'
                                type: number
                                minimum: -1
                                maximum: 0
                              l1Strength:
                                description: 'ftrl: the L1 penalty, which holds weights at exactly
                                  0. Unset, 0.'
                                type: number
                                minimum: 0
                                maximum: 3.0e+38
                              l2Strength:
                                description: 'ftrl: the L2 penalty, charged once for all of
                                  training. Unset, 0.'
                                type: number
                                minimum: 0
                                maximum: 3.0e+38
                              l2:
                                description: Each record adds this times a weight to the gradient
                                  of each weight that it uses. Unset, 0.
                                type: number
                                minimum: 0
                                maximum: 3.0e+38
                              schedule:
                                description: How the learning rate changes with the version.
                                  Unset, it does not.
                                type: object
                                required:
                                - type
                                properties:
                                  type:
                                    description: The shape of the decay, which follows the warm-up.
                                    type: string
                                    enum:
                                    - constant
                                    - linear
                                    - cosine
                                    - exponential
                                    - step
                                    - inverseSqrt
                                  warmupSteps:
                                    description: The rate first rises evenly over this many
                                      versions. Unset, 0.
                                    type: integer
                                    format: int64
                                    minimum: 0
                                    maximum: 1000000000000000
                                  decaySteps:
                                    description: The versions that the decay takes, or that
                                      one decayRate takes.
                                    type: integer
                                    format: int64
                                    minimum: 1
                                    maximum: 1000000000000000
                                  decayRate:
                                    description: 'exponential and step: what the rate is multiplied
                                      by in each decaySteps.'
                                    type: number
                                    minimum: 0
                                    exclusiveMinimum: true
                                    maximum: 1
                                  finalFraction:
                                    description: The share of the learning rate below which
                                      it does not decay. Unset, 0.
                                    type: number
                                    minimum: 0
                                    maximum: 1
                    default: {}
                  maxSteps:
                    description: Training stops at this version, unless its epochs end first.
                    type: integer
                    format: int64
                    minimum: 1
                    maximum: 1000000000000000
                  evalEverySteps:
                    description: The model is saved and evaluated at each multiple of this version,
                      as well as after each epoch.
                    type: integer
                    format: int64
                    minimum: 1
                    maximum: 1000000000000000
                  earlyStopping:
                    description: Stops once evaluations no longer improve, and keeps the best
                      model.
                    type: object
                    properties:
                      metric:
                        description: What is to improve, such as auc or recallAt10. Unset, logLoss,
                          or rmse for a regression, or the first ndcgAtK for retrieval.
                        type: string
                      head:
                        description: The head whose metric it is. Unset, the first.
                        type: string
                      patience:
                        description: The job stops after this many evaluations in a row that
                          are no better than the best. Unset, 3.
                        type: integer
                        format: int32
                        minimum: 1
                        maximum: 1000000
                  warmStart:
                    description: Starts from the model of another job.
                    type: object
                    required:
                    - from
                    properties:
                      from:
                        description: 'The output of a job that has finished: a folder or an
                          s3:// URL.'
                        type: string
                      optimizerState:
                        description: Whether the optimizer goes on from where that job's stood.
                          Unset, true.
                        type: boolean
                  clipValue:
                    description: Each element of a batch's gradient is cut down to this size.
                    type: number
                    minimum: 0
                    exclusiveMinimum: true
                    maximum: 3.0e+38
                  clipNorm:
                    description: A batch's whole gradient is scaled down to this Euclidean length.
                    type: number
                    minimum: 0
                    exclusiveMinimum: true
                    maximum: 3.0e+38
                  scaleByStaleness:
                    description: 'async: divides the learning rate by the versions that a gradient
                      lags. Unset, false.'
                    type: boolean
                  sparseReduction:
                    description: 'sync: mean divides the gradient of a row by the number of
                      batches in the step. Unset, sum.'
                    type: string
                    enum:
                    - sum
                    - mean
                  batchesPerCall:
                    description: 'async: the batches that share each call to a ps. Unset, 1,
                      rising in long jobs with many ps.'
                    type: integer
                    format: int32
                    minimum: 1
                    maximum: 64
                  precision:
                    description: Where 16-bit numbers stand in for 32-bit ones.
                    type: object
                    properties:
                      wire:
                        description: 'Weights and gradients between workers and ps: float32
                          (if unset) or bfloat16.'
                        type: string
                        enum:
                        - float32
                        - bfloat16
                        - float16
                      rows:
                        description: The rows of tables in a ps's memory. Unset, float32.
                        type: string
                        enum:
                        - float32
                        - bfloat16
                        - float16
                      arithmetic:
                        description: 'async: the hidden layers'' matrix products in training:
                          float32 (if unset) or bfloat16.'
                        type: string
                        enum:
                        - float32
                        - bfloat16
                        - float16
                  reduceOnPlateau:
                    description: Cuts the learning rate whenever evaluations stop improving.
                    type: object
                    properties:
                      metric:
                        description: As in earlyStopping.
                        type: string
                      head:
                        description: As in earlyStopping.
                        type: string
                      patience:
                        description: The rate is cut after this many evaluations in a row that
                          are no better than the best. Unset, 1.
                        type: integer
                        format: int32
                        minimum: 1
                        maximum: 1000000
                      factor:
                        description: What each cut multiplies the rate by. Unset, 0.5.
                        type: number
                        minimum: 0.001
                        maximum: 1
                        exclusiveMaximum: true
                default: {}
                x-kubernetes-validations:
                - rule: has(self.mode) == has(oldSelf.mode) && (!has(self.mode) || self.mode
                    == oldSelf.mode)
                  fieldPath: .mode
                  message: cannot be edited; delete the job and apply it again
                - rule: '!has(oldSelf.epochs) || self.epochs >= oldSelf.epochs'
                  fieldPath: .epochs
                  message: can only be raised
                - rule: has(self.batchSize) == has(oldSelf.batchSize) && (!has(self.batchSize)
                    || self.batchSize == oldSelf.batchSize)
                  fieldPath: .batchSize
                  message: cannot be edited; delete the job and apply it again
                - rule: has(self.seed) == has(oldSelf.seed) && (!has(self.seed) || self.seed
                    == oldSelf.seed)
                  fieldPath: .seed
                  message: cannot be edited; delete the job and apply it again
                - rule: has(self.lossReduction) == has(oldSelf.lossReduction) && (!has(self.lossReduction)
                    || self.lossReduction == oldSelf.lossReduction)
                  fieldPath: .lossReduction
                  message: cannot be edited; delete the job and apply it again
                - rule: has(self.maxStaleness) == has(oldSelf.maxStaleness) && (!has(self.maxStaleness)
                    || self.maxStaleness == oldSelf.maxStaleness)
                  fieldPath: .maxStaleness
                  message: cannot be edited; delete the job and apply it again
                - rule: has(self.batchesPerStep) == has(oldSelf.batchesPerStep) && (!has(self.batchesPerStep)
                    || self.batchesPerStep == oldSelf.batchesPerStep)
                  fieldPath: .batchesPerStep
                  message: cannot be edited; delete the job and apply it again
                - rule: has(self.optimizer) == has(oldSelf.optimizer) && (!has(self.optimizer)
                    || self.optimizer == oldSelf.optimizer)
                  fieldPath: .optimizer
                  message: cannot be edited; delete the job and apply it again
                - rule: has(self.maxSteps) == has(oldSelf.maxSteps) && (!has(self.maxSteps)
                    || self.maxSteps == oldSelf.maxSteps)
                  fieldPath: .maxSteps
                  message: cannot be edited; delete the job and apply it again
                - rule: has(self.evalEverySteps) == has(oldSelf.evalEverySteps) && (!has(self.evalEverySteps)
                    || self.evalEverySteps == oldSelf.evalEverySteps)
                  fieldPath: .evalEverySteps
                  message: cannot be edited; delete the job and apply it again
                - rule: has(self.earlyStopping) == has(oldSelf.earlyStopping) && (!has(self.earlyStopping)
                    || self.earlyStopping == oldSelf.earlyStopping)
                  fieldPath: .earlyStopping
                  message: cannot be edited; delete the job and apply it again
                - rule: has(self.warmStart) == has(oldSelf.warmStart) && (!has(self.warmStart)
                    || self.warmStart == oldSelf.warmStart)
                  fieldPath: .warmStart
                  message: cannot be edited; delete the job and apply it again
                - rule: has(self.clipValue) == has(oldSelf.clipValue) && (!has(self.clipValue)
                    || self.clipValue == oldSelf.clipValue)
                  fieldPath: .clipValue
                  message: cannot be edited; delete the job and apply it again
                - rule: has(self.clipNorm) == has(oldSelf.clipNorm) && (!has(self.clipNorm)
                    || self.clipNorm == oldSelf.clipNorm)
                  fieldPath: .clipNorm
                  message: cannot be edited; delete the job and apply it again
                - rule: has(self.scaleByStaleness) == has(oldSelf.scaleByStaleness) && (!has(self.scaleByStaleness)
                    || self.scaleByStaleness == oldSelf.scaleByStaleness)
                  fieldPath: .scaleByStaleness
                  message: cannot be edited; delete the job and apply it again
                - rule: has(self.sparseReduction) == has(oldSelf.sparseReduction) && (!has(self.sparseReduction)
                    || self.sparseReduction == oldSelf.sparseReduction)
                  fieldPath: .sparseReduction
                  message: cannot be edited; delete the job and apply it again
                - rule: has(self.batchesPerCall) == has(oldSelf.batchesPerCall) && (!has(self.batchesPerCall)
                    || self.batchesPerCall == oldSelf.batchesPerCall)
                  fieldPath: .batchesPerCall
                  message: cannot be edited; delete the job and apply it again
                - rule: has(self.precision) == has(oldSelf.precision) && (!has(self.precision)
                    || self.precision == oldSelf.precision)
                  fieldPath: .precision
                  message: cannot be edited; delete the job and apply it again
                - rule: has(self.reduceOnPlateau) == has(oldSelf.reduceOnPlateau) && (!has(self.reduceOnPlateau)
                    || self.reduceOnPlateau == oldSelf.reduceOnPlateau)
                  fieldPath: .reduceOnPlateau
                  message: cannot be edited; delete the job and apply it again
              evaluation:
                description: What evaluations report beside the usual metrics.
                type: object
                properties:
                  groupBy:
                    description: The column, such as a user, within whose values gauc and ndcgAtK
                      are taken.
                    type: string
                  segments:
                    description: Columns with few values. Every metric is also given for each
                      of those values.
                    type: array
                    items:
                      type: string
                  k:
                    description: The lengths of the lists that ndcgAtK and recallAtK judge.
                      Unset, 10.
                    type: array
                    items:
                      type: integer
                      format: int32
                      minimum: 1
                      maximum: 1000000
                  importance:
                    description: Also measures each feature's importance, on a sample. Unset,
                      false.
                    type: boolean
              checkpoint:
                description: How often the model is saved.
                type: object
                properties:
                  everySeconds:
                    description: There is also a checkpoint after each epoch.
                    type: number
                    minimum: 0
                    exclusiveMinimum: true
                    maximum: 31536000
                    default: 60
                  keep:
                    description: How many checkpoints are kept.
                    type: integer
                    format: int32
                    minimum: 1
                    maximum: 1000
                    default: 2
                  keepSeconds:
                    description: Also keeps up to 24 checkpoints, spread evenly over so long
                      a time before the newest.
                    type: number
                    minimum: 0
                    exclusiveMinimum: true
                    maximum: 10000000000
                default: {}
              publish:
                description: 'For a stream: how its model reaches the servers that follow it.'
                type: object
                properties:
                  everySeconds:
                    description: What has been trained is saved and published this often. Unset,
                      1.
                    type: number
                    minimum: 0.05
                    maximum: 31536000
                  gate:
                    description: Holds a model back once its loss or calibration breaks away
                      from its course. Unset, true.
                    type: boolean
              output:
                description: The folder or s3:// URL for checkpoints, the final model and status.json.
                  On Kubernetes a folder must be on a mounted volume.
                type: string
              worker:
                description: The processes that do the arithmetic.
                type: object
                properties:
                  replicas:
                    description: 0 pauses the job and keeps the ps.
                    type: integer
                    format: int32
                    minimum: 0
                    maximum: 10000
                    default: 2
                  threads:
                    description: Batches that one worker computes at once. Unset, its pod's
                      CPU limit or request, or 1 locally.
                    type: integer
                    format: int32
                    minimum: 1
                    maximum: 1024
                  resources:
                    description: Requests and limits, as in a container.
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  image:
                    description: In place of spec.image.
                    type: string
                  template:
                    description: A pod template, merged over the generated pod, whose container
                      is named `shoal`.
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  command:
                    description: 'For a custom model: the program and its arguments.'
                    type: array
                    items:
                      type: string
                  autoscale:
                    description: Lets the job find the count that trains fastest. `replicas`
                      is then only where it starts.
                    type: object
                    required:
                    - maxReplicas
                    properties:
                      minReplicas:
                        description: The fewest. Unset, 1.
                        type: integer
                        format: int32
                        minimum: 1
                        maximum: 10000
                      maxReplicas:
                        description: The most.
                        type: integer
                        format: int32
                        minimum: 1
                        maximum: 10000
                default: {}
                x-kubernetes-validations:
                - rule: has(self.threads) == has(oldSelf.threads) && (!has(self.threads) ||
                    self.threads == oldSelf.threads)
                  fieldPath: .threads
                  message: cannot be edited; delete the job and apply it again
                - rule: has(self.command) == has(oldSelf.command) && (!has(self.command) ||
                    self.command == oldSelf.command)
                  fieldPath: .command
                  message: cannot be edited; delete the job and apply it again
              ps:
                description: The parameter servers, which hold the weights.
                type: object
                properties:
                  replicas:
                    description: Partitions move between them while training goes on.
                    type: integer
                    format: int32
                    minimum: 1
                    maximum: 4096
                    default: 1
                  partitions:
                    description: The pieces that the model is cut into, fixed for its life.
                      Unset, 64, or more for many ps.
                    type: integer
                    format: int32
                    minimum: 1
                    maximum: 16384
                  resources:
                    description: Requests and limits, as in a container.
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  image:
                    description: In place of spec.image.
                    type: string
                  template:
                    description: A pod template, merged over the generated pod, whose container
                      is named `shoal`.
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  autoscale:
                    description: Adds ps before their memory runs out, or while workers wait
                      for them. `replicas` is then only where it starts.
                    type: object
                    required:
                    - maxReplicas
                    properties:
                      minReplicas:
                        description: The fewest. Unset, 1.
                        type: integer
                        format: int32
                        minimum: 1
                        maximum: 10000
                      maxReplicas:
                        description: The most.
                        type: integer
                        format: int32
                        minimum: 1
                        maximum: 10000
                  copies:
                    description: How many ps hold each partition. With 2 the model takes twice
                      the memory, and when a ps is lost the others carry on without a checkpoint.
                    type: integer
                    format: int32
                    minimum: 1
                    maximum: 2
                    default: 1
                default: {}
                x-kubernetes-validations:
                - rule: has(self.partitions) == has(oldSelf.partitions) && (!has(self.partitions)
                    || self.partitions == oldSelf.partitions)
                  fieldPath: .partitions
                  message: cannot be edited; delete the job and apply it again
              leaseSeconds:
                description: Silence after which a process counts as lost.
                type: number
                minimum: 0.1
                maximum: 86400
                default: 10
              master:
                description: The process that hands out tasks and serves REST.
                type: object
                properties:
                  resources:
                    description: Requests and limits, as in a container.
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  image:
                    description: In place of spec.image.
                    type: string
                  template:
                    description: A pod template, merged over the generated pod, whose container
                      is named `shoal`.
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                default: {}
              modelServers:
                description: 'For a custom model: groups of processes that run a part of it
                  for the workers.'
                type: array
                items:
                  type: object
                  required:
                  - name
                  - command
                  properties:
                    name:
                      description: What the workers call the group.
                      type: string
                    replicas:
                      description: How many processes it has.
                      type: integer
                      format: int32
                      minimum: 1
                      maximum: 1000
                      default: 1
                    command:
                      description: The program and its arguments. Its pods have the settings
                        of the workers'.
                      type: array
                      minItems: 1
                      items:
                        type: string
              security:
                description: Who may read the job, and how its processes know each other.
                type: object
                properties:
                  mutualTls:
                    description: The job's processes encrypt their calls and show each other
                      certificates, which are made for the job unless `tlsSecret` is set. Unset,
                      false.
                    type: boolean
                  tlsSecret:
                    description: 'With mutualTls, on Kubernetes: a Secret that holds ca.crt,
                      tls.crt and tls.key.'
                    type: string
                  tokenForReading:
                    description: The status, events, history and metrics need the job's token
                      too. Unset, false.
                    type: boolean
              suspend:
                description: Saves a checkpoint and removes the job's pods, until it is false
                  again.
                type: boolean
                default: false
              backoffLimit:
                description: Crashes that the job outlives. Being killed from outside, preempted
                  or evicted is no crash.
                type: integer
                format: int32
                minimum: 0
                default: 6
              activeDeadlineSeconds:
                description: The job saves a checkpoint and fails this long after it was started
                  or last resumed.
                type: integer
                format: int64
                minimum: 1
                maximum: 10000000000
              ttlSecondsAfterFinished:
                description: The job, but not its output, is deleted this long after it has
                  finished.
                type: integer
                format: int32
                minimum: 0
              image:
                description: For all pods. It needs `shoal` on its PATH. Unset, the operator's
                  own.
                type: string
              imagePullSecrets:
                description: For all pods, as in a pod's spec.
                type: array
                items:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
              serviceAccountName:
                description: For all pods. Its API token is not mounted.
                type: string
              volumes:
                description: For all pods, as in a pod's spec.
                type: array
                items:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
              volumeMounts:
                description: For all pods, as in a container.
                type: array
                items:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
              env:
                description: For all pods, as in a container.
                type: array
                items:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
              envFrom:
                description: For all pods, as in a container.
                type: array
                items:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
            x-kubernetes-validations:
            - rule: has(self.data) == has(oldSelf.data) && (!has(self.data) || self.data ==
                oldSelf.data)
              fieldPath: .data
              message: cannot be edited; delete the job and apply it again
            - rule: has(self.model) == has(oldSelf.model) && (!has(self.model) || self.model
                == oldSelf.model)
              fieldPath: .model
              message: cannot be edited; delete the job and apply it again
            - rule: has(self.evaluation) == has(oldSelf.evaluation) && (!has(self.evaluation)
                || self.evaluation == oldSelf.evaluation)
              fieldPath: .evaluation
              message: cannot be edited; delete the job and apply it again
            - rule: has(self.publish) == has(oldSelf.publish) && (!has(self.publish) || self.publish
                == oldSelf.publish)
              fieldPath: .publish
              message: cannot be edited; delete the job and apply it again
            - rule: has(self.output) == has(oldSelf.output) && (!has(self.output) || self.output
                == oldSelf.output)
              fieldPath: .output
              message: cannot be edited; delete the job and apply it again
            - rule: has(self.leaseSeconds) == has(oldSelf.leaseSeconds) && (!has(self.leaseSeconds)
                || self.leaseSeconds == oldSelf.leaseSeconds)
              fieldPath: .leaseSeconds
              message: cannot be edited; delete the job and apply it again
            - rule: has(self.modelServers) == has(oldSelf.modelServers) && (!has(self.modelServers)
                || self.modelServers == oldSelf.modelServers)
              fieldPath: .modelServers
              message: cannot be edited; delete the job and apply it again
            - rule: has(self.security) == has(oldSelf.security) && (!has(self.security) || self.security
                == oldSelf.security)
              fieldPath: .security
              message: cannot be edited; delete the job and apply it again
            - rule: has(self.backoffLimit) == has(oldSelf.backoffLimit) && (!has(self.backoffLimit)
                || self.backoffLimit == oldSelf.backoffLimit)
              fieldPath: .backoffLimit
              message: cannot be edited; delete the job and apply it again
          status:
            description: How it is going. This outlives the pods.
            type: object
            properties:
              name:
                description: The job's name.
                type: string
              phase:
                description: Where the job is in its life.
                type: string
                enum:
                - Pending
                - Running
                - Suspended
                - Succeeded
                - Failed
              activity:
                description: What a job that has not ended is doing.
                type: string
              reason:
                description: One word for why the job failed, such as OutputConflict.
                type: string
              message:
                description: Why the job failed, or what stands in its way.
                type: string
              modelVersion:
                description: The batches (async) or steps (sync) that every partition has absorbed.
                type: integer
                format: int64
              epoch:
                description: The current one, from 1.
                type: integer
                format: int32
              epochs:
                description: How many there will be.
                type: integer
                format: int32
              loss:
                description: A moving average for each record, by the records' weights.
                type: number
              records:
                description: Progress in records.
                type: object
                properties:
                  total:
                    description: In all epochs.
                    type: integer
                    format: int64
                  trained:
                    description: Absorbed by every partition.
                    type: integer
                    format: int64
                  skipped:
                    description: Left out as bad, as unlabelled or by negativeSampling.
                    type: integer
                    format: int64
                  perSecond:
                    description: Lately, or over the whole job once it has ended.
                    type: integer
                    format: int64
              tasks:
                description: Progress in tasks, which are runs of batches.
                type: object
                properties:
                  total:
                    description: In all epochs.
                    type: integer
                    format: int64
                  done:
                    description: Absorbed by every partition.
                    type: integer
                    format: int64
                  running:
                    description: Held by a worker.
                    type: integer
                    format: int64
                  requeued:
                    description: Taken back from workers that were lost or left.
                    type: integer
                    format: int64
              gradients:
                description: What became of the gradients.
                type: object
                properties:
                  accepted:
                    description: Absorbed by every partition.
                    type: integer
                    format: int64
                  stale:
                    description: Refused as too old, and computed again.
                    type: integer
                    format: int64
                  duplicate:
                    description: Refused as already absorbed.
                    type: integer
                    format: int64
                  staleness:
                    description: A moving average of the versions by which accepted ones lagged.
                    type: number
              evaluations:
                description: One for each epoch, and for each evalEverySteps.
                type: array
                items:
                  type: object
                  properties:
                    epoch:
                      description: The one that it follows or falls in.
                      type: integer
                      format: int32
                    modelVersion:
                      description: The version that was evaluated.
                      type: integer
                      format: int64
                    records:
                      description: How many were evaluated.
                      type: integer
                      format: int64
                    metrics:
                      description: Those that are defined.
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                      properties:
                        auc:
                          description: 'binary: the area under the ROC curve.'
                          type: number
                        logLoss:
                          description: 'binary and multiclass: the mean log loss.'
                          type: number
                        rmse:
                          description: 'regression: the root of the mean squared error.'
                          type: number
                        mae:
                          description: 'regression: the mean absolute error.'
                          type: number
                        prAuc:
                          description: 'binary: the area under the curve of precision against
                            recall, as average precision.'
                          type: number
                        calibration:
                          description: 'binary: the mean prediction divided by the mean label.
                            1 is best.'
                          type: number
                        accuracy:
                          description: 'multiclass: the share of records whose likeliest class
                            is their label.'
                          type: number
                        normalizedEntropy:
                          description: 'binary and multiclass: the log loss divided by that
                            of the best constant. Below 1 is better.'
                          type: number
                        gauc:
                          description: 'binary, with groupBy: the mean of the groups'' AUCs,
                            by their weights.'
                          type: number
                    constantLoss:
                      description: The log loss, or in a regression the mean squared error,
                        of the best constant prediction.
                      type: number
                    effectiveRecords:
                      description: 'If the records'' weights differ: how many records of equal
                        weight would tell as much.'
                      type: number
                    heads:
                      description: Each head's metrics, by its name. `metrics` are then the
                        first head's.
                      type: object
                      additionalProperties:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                        properties:
                          auc:
                            description: 'binary: the area under the ROC curve.'
                            type: number
                          logLoss:
                            description: 'binary and multiclass: the mean log loss.'
                            type: number
                          rmse:
                            description: 'regression: the root of the mean squared error.'
                            type: number
                          mae:
                            description: 'regression: the mean absolute error.'
                            type: number
                          prAuc:
                            description: 'binary: the area under the curve of precision against
                              recall, as average precision.'
                            type: number
                          calibration:
                            description: 'binary: the mean prediction divided by the mean label.
                              1 is best.'
                            type: number
                          accuracy:
                            description: 'multiclass: the share of records whose likeliest class
                              is their label.'
                            type: number
                          normalizedEntropy:
                            description: 'binary and multiclass: the log loss divided by that
                              of the best constant. Below 1 is better.'
                            type: number
                          gauc:
                            description: 'binary, with groupBy: the mean of the groups'' AUCs,
                              by their weights.'
                            type: number
                    rateShare:
                      description: 'With reduceOnPlateau: the share of the learning rate that
                        training goes on with.'
                      type: number
              checkpoint:
                description: The newest.
                type: object
                properties:
                  modelVersion:
                    description: The version that it holds.
                    type: integer
                    format: int64
                  time:
                    description: When it was saved.
                    type: string
                  number:
                    description: Counts the job's checkpoints from 1.
                    type: integer
                    format: int64
              master:
                description: The master.
                type: object
                properties:
                  restarts:
                    description: How many masters the job has had before this one.
                    type: integer
                    format: int32
              workers:
                description: The workers.
                type: object
                properties:
                  desired:
                    description: How many there should be.
                    type: integer
                    format: int32
                  replicas:
                    description: How many the master is in touch with.
                    type: integer
                    format: int32
                  autoscale:
                    description: The bounds within which the autoscaler sets `desired`, if it
                      does.
                    type: object
                    required:
                    - maxReplicas
                    properties:
                      minReplicas:
                        description: The fewest. Unset, 1.
                        type: integer
                        format: int32
                        minimum: 1
                        maximum: 10000
                      maxReplicas:
                        description: The most.
                        type: integer
                        format: int32
                        minimum: 1
                        maximum: 10000
              ps:
                description: The parameter servers.
                type: object
                properties:
                  desired:
                    description: How many there should be.
                    type: integer
                    format: int32
                  replicas:
                    description: How many the master is in touch with.
                    type: integer
                    format: int32
                  autoscale:
                    description: The bounds within which the autoscaler sets `desired`, if it
                      does.
                    type: object
                    required:
                    - maxReplicas
                    properties:
                      minReplicas:
                        description: The fewest. Unset, 1.
                        type: integer
                        format: int32
                        minimum: 1
                        maximum: 10000
                      maxReplicas:
                        description: The most.
                        type: integer
                        format: int32
                        minimum: 1
                        maximum: 10000
              modelServers:
                description: Of all groups, if the job has any.
                type: object
                properties:
                  desired:
                    description: How many there should be.
                    type: integer
                    format: int32
                  replicas:
                    description: How many the master is in touch with.
                    type: integer
                    format: int32
                  autoscale:
                    description: The bounds within which the autoscaler sets `desired`, if it
                      does.
                    type: object
                    required:
                    - maxReplicas
                    properties:
                      minReplicas:
                        description: The fewest. Unset, 1.
                        type: integer
                        format: int32
                        minimum: 1
                        maximum: 10000
                      maxReplicas:
                        description: The most.
                        type: integer
                        format: int32
                        minimum: 1
                        maximum: 10000
              bestModelVersion:
                description: 'With early stopping: the version of the best model so far, which
                  is the one that is kept.'
                type: integer
                format: int64
              stream:
                description: Of a job that trains on a stream.
                type: object
                properties:
                  lagRecords:
                    description: The records that have arrived and are not yet trained. For
                      unread files it is an estimate.
                    type: integer
                    format: int64
                  lagSeconds:
                    description: How long ago the oldest of them arrived.
                    type: number
                  windowRecords:
                    description: How many of the newest records the metrics are of.
                    type: integer
                    format: int64
                  metrics:
                    description: Each record was scored before it was learned from.
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                    properties:
                      auc:
                        description: 'binary: the area under the ROC curve.'
                        type: number
                      logLoss:
                        description: 'binary and multiclass: the mean log loss.'
                        type: number
                      rmse:
                        description: 'regression: the root of the mean squared error.'
                        type: number
                      mae:
                        description: 'regression: the mean absolute error.'
                        type: number
                      prAuc:
                        description: 'binary: the area under the curve of precision against
                          recall, as average precision.'
                        type: number
                      calibration:
                        description: 'binary: the mean prediction divided by the mean label.
                          1 is best.'
                        type: number
                      accuracy:
                        description: 'multiclass: the share of records whose likeliest class
                          is their label.'
                        type: number
                      normalizedEntropy:
                        description: 'binary and multiclass: the log loss divided by that of
                          the best constant. Below 1 is better.'
                        type: number
                      gauc:
                        description: 'binary, with groupBy: the mean of the groups'' AUCs, by
                          their weights.'
                        type: number
                  heads:
                    description: Each head's metrics, by its name. `metrics` are then the first
                      head's.
                    type: object
                    additionalProperties:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                      properties:
                        auc:
                          description: 'binary: the area under the ROC curve.'
                          type: number
                        logLoss:
                          description: 'binary and multiclass: the mean log loss.'
                          type: number
                        rmse:
                          description: 'regression: the root of the mean squared error.'
                          type: number
                        mae:
                          description: 'regression: the mean absolute error.'
                          type: number
                        prAuc:
                          description: 'binary: the area under the curve of precision against
                            recall, as average precision.'
                          type: number
                        calibration:
                          description: 'binary: the mean prediction divided by the mean label.
                            1 is best.'
                          type: number
                        accuracy:
                          description: 'multiclass: the share of records whose likeliest class
                            is their label.'
                          type: number
                        normalizedEntropy:
                          description: 'binary and multiclass: the log loss divided by that
                            of the best constant. Below 1 is better.'
                          type: number
                        gauc:
                          description: 'binary, with groupBy: the mean of the groups'' AUCs,
                            by their weights.'
                          type: number
                  published:
                    description: The checkpoint that servers follow.
                    type: object
                    properties:
                      modelVersion:
                        description: The version that it holds.
                        type: integer
                        format: int64
                      time:
                        description: When it was saved.
                        type: string
                      number:
                        description: Counts the job's checkpoints from 1.
                        type: integer
                        format: int64
                  heldBack:
                    description: Why the gate holds newer checkpoints back, while it does.
                    type: string
              copies:
                description: While a job with spec.ps.copies above 1 runs.
                type: object
                properties:
                  desired:
                    description: How many there should be of each partition.
                    type: integer
                    format: int32
                  single:
                    description: The partitions that have only one.
                    type: integer
                    format: int32
                  coming:
                    description: Those of them whose second is being made.
                    type: integer
                    format: int32
              observedGeneration:
                description: The generation of the spec that the operator has acted on.
                type: integer
                format: int64
              conditions:
                description: What holds for the job, for `kubectl wait`.
                type: array
                items:
                  type: object
                  properties:
                    type:
                      description: Complete, Failed, Finished (either), Suspended, PodsReady
                        or HeldBack. SuccessCriteriaMet and FailureTarget tell the outcome while
                        the pods are still stopping.
                      type: string
                    status:
                      description: True or False.
                      type: string
                    reason:
                      description: Why, in one word.
                      type: string
                    message:
                      description: Why, in full.
                      type: string
                    lastTransitionTime:
                      description: When `status` last changed.
                      type: string
                    observedGeneration:
                      description: The generation of the spec at the last change of this condition.
                      type: integer
                      format: int64
              image:
                description: The image of pods for which the spec names none. An upgrade of
                  the operator does not change it.
                type: string
              selector:
                description: Selects the workers' pods.
                type: string
              startTime:
                description: When the job was started or last resumed.
                type: string
              completionTime:
                description: When it succeeded or failed.
                type: string
              progress:
                description: The share of the records that is done, such as 62%, or a stream's
                  lag and first metric.
                type: string
              crashes:
                description: The newest crashes.
                type: array
                items:
                  type: object
                  properties:
                    number:
                      description: Rises with each crash of the job.
                      type: integer
                      format: int32
                    member:
                      description: Such as worker-0.
                      type: string
                    cause:
                      description: Such as OOMKilled.
                      type: string
                    uid:
                      description: Of its pod.
                      type: string
              outputLocation:
                description: The volume that holds the output, and the folder within it. No
                  edit may move it.
                type: string
---
# Source: shoal/templates/operator-rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: shoal-operator
  labels:
    app.kubernetes.io/name: shoal
    app.kubernetes.io/instance: "shoal"
    app.kubernetes.io/version: "0.1.0"
rules:
  # It patches a job to scale it, and deletes it when its time to live is up.
  - {apiGroups: [shoal.dev], resources: [shoaljobs], verbs: [list, watch, patch, delete]}
  - {apiGroups: [shoal.dev], resources: [shoaljobs/status], verbs: [patch]}
  # Some clusters ask for this before they allow blockOwnerDeletion.
  - {apiGroups: [shoal.dev], resources: [shoaljobs/finalizers], verbs: [update]}
  - {apiGroups: [""], resources: [pods], verbs: [get, list, watch, create, delete]}
  - {apiGroups: [""], resources: [services, secrets], verbs: [get, create, delete]}
  - {apiGroups: [policy], resources: [poddisruptionbudgets], verbs: [get, create, patch, delete]}
  # Where this policy is, each job needs one of its own.
  - {apiGroups: [networking.k8s.io], resources: [networkpolicies], resourceNames: [shoal-jobs], verbs: [get]}
  - {apiGroups: [""], resources: [events], verbs: [create]}
---
# Source: shoal/templates/user-roles.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: shoal-view
  labels:
    app.kubernetes.io/name: shoal
    app.kubernetes.io/instance: "shoal"
    app.kubernetes.io/version: "0.1.0"
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
  - {apiGroups: [shoal.dev], resources: [shoaljobs], verbs: [get, list, watch]}
  - {apiGroups: [shoal.dev], resources: [shoaljobs/status, shoaljobs/scale], verbs: [get]}
---
# Source: shoal/templates/user-roles.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: shoal-edit
  labels:
    app.kubernetes.io/name: shoal
    app.kubernetes.io/instance: "shoal"
    app.kubernetes.io/version: "0.1.0"
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
rules:
  - apiGroups: [shoal.dev]
    resources: [shoaljobs]
    verbs: [get, list, watch, create, update, patch, delete, deletecollection]
  - {apiGroups: [shoal.dev], resources: [shoaljobs/scale], verbs: [get, update, patch]}
  - {apiGroups: [shoal.dev], resources: [shoaljobs/status], verbs: [get]}
---
# Source: shoal/templates/operator-rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: shoal-operator
  labels:
    app.kubernetes.io/name: shoal
    app.kubernetes.io/instance: "shoal"
    app.kubernetes.io/version: "0.1.0"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: shoal-operator}
subjects:
  - kind: ServiceAccount
    name: shoal-operator
    namespace: "shoal-system"
---
# Source: shoal/templates/operator-rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: shoal-operator-election
  namespace: "shoal-system"
  labels:
    app.kubernetes.io/name: shoal
    app.kubernetes.io/instance: "shoal"
    app.kubernetes.io/version: "0.1.0"
rules:
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [shoal-operator]
    verbs: [get, update]
---
# Source: shoal/templates/operator-rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: shoal-operator-election
  namespace: "shoal-system"
  labels:
    app.kubernetes.io/name: shoal
    app.kubernetes.io/instance: "shoal"
    app.kubernetes.io/version: "0.1.0"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: shoal-operator-election}
subjects:
  - kind: ServiceAccount
    name: shoal-operator
    namespace: "shoal-system"
---
# Source: shoal/templates/operator.yaml
apiVersion: apps/v1
kind: Deployment
metadata:
  name: shoal-operator
  namespace: "shoal-system"
  labels:
    app.kubernetes.io/name: shoal
    app.kubernetes.io/instance: "shoal"
    app.kubernetes.io/version: "0.1.0"
spec:
  replicas: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: shoal
      app.kubernetes.io/instance: "shoal"
  template:
    metadata:
      labels:
        app.kubernetes.io/instance: shoal
        app.kubernetes.io/name: shoal
        app.kubernetes.io/version: 0.1.0
    spec:
      serviceAccountName: shoal-operator
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      tolerations:
      - effect: NoExecute
        key: node.kubernetes.io/unreachable
        operator: Exists
        tolerationSeconds: 10
      - effect: NoExecute
        key: node.kubernetes.io/not-ready
        operator: Exists
        tolerationSeconds: 10
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: shoal
              app.kubernetes.io/instance: "shoal"
      containers:
        - name: operator
          image: "shoal:0.1.0"
          imagePullPolicy: IfNotPresent
          command: [shoal, operator]
          args:
            - "--image=shoal:0.1.0"
            - --lease=shoal-operator
            - --listen=:8080
          ports:
            - {name: http, containerPort: 8080}
          livenessProbe:
            httpGet: {path: /healthz, port: http}
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 2
          resources:
            requests:
              cpu: 20m
              memory: 64Mi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
