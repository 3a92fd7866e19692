#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include "absl/status/statusor.h"
#include "lib/data/sources/dataset.h"
#include "lib/data/sources/holdout.h"
#include "lib/spec/epoch_shape.h"
#include "proto/data.pb.h"
#include "proto/spec.pb.h"

namespace shoal {

// Which records each task holds: a pure function of the records, the spec and the seed.
//
// The training records are cut into runs, which each epoch puts in a new seeded order. A task is a
// stretch of that order, so it mixes distant parts of the data and still reads long pieces.
class TaskPlan {
 public:
  // Fails if the data cannot be trained on: no records, or one class only. A job that has begun
  // gives its `stored` shape, by which its ledgers count.
  static absl::StatusOr<std::unique_ptr<const TaskPlan>> Create(const pb::JobSpec& spec,
                                                                pb::DataIndex index,
                                                                const pb::EpochShape& stored = {});

  const pb::DataIndex& index() const { return index_; }
  pb::Statistics Statistics() const;

  // Whether tasks ask anything of an object store.
  bool reads_remotely() const { return reads_remotely_; }

  int64_t train_records() const { return train_.records() - held_out_; }
  // Those of all batches up to a version.
  int64_t RecordsUpTo(int64_t version) const;
  const EpochShape& shape() const { return shape_; }
  pb::TaskData TrainTask(int epoch, int64_t task) const;
  uint64_t SeedOfBatches(int epoch, int64_t task) const;

  // All records to train on, in the files' order.
  int64_t listing_tasks() const;
  pb::TaskData ListingTask(int64_t task) const;

  int64_t evaluation_tasks() const;
  pb::TaskData EvaluationTask(int64_t task) const;
  // Stretches from all over the records to evaluate on, or all of them if they are few.
  pb::TaskData EvaluationSample() const;

 private:
  TaskPlan(const pb::JobSpec& spec, pb::DataIndex index);

  std::optional<int64_t> ValuesInRecord() const;
  absl::Status CheckHoldout() const;
  absl::Status CheckClasses(int label) const;
  pb::Statistics::Classes FindClasses(int label) const;

  // With evalFraction, the training records.
  const Dataset& evaluated() const { return held_out_ > 0 ? train_ : eval_; }
  int64_t RecordsPerEvaluationTask() const;
  // Adds those of the records [begin, end) of evaluated() that are to be evaluated on.
  void AppendEvaluated(int64_t begin, int64_t end, pb::TaskData& task) const;

  // Adds the training records [begin, end), counted without those held out.
  void AppendKept(int64_t begin, int64_t end, pb::TaskData& task) const;

  const Features features_;
  const pb::DataIndex index_;
  const Dataset train_;
  const Dataset eval_;
  const Holdout holdout_;
  const int64_t held_out_;
  const bool reads_remotely_;
  // Its batchSize counts the records that negativeSampling will leave out too.
  const pb::TrainingSpec training_;
  EpochShape shape_{0, 0, 0};
};

}  // namespace shoal
