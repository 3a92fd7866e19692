#pragma once

#include <memory>
#include <span>
#include <stop_token>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "lib/base/key_set.h"
#include "lib/checkpoint/output.h"
#include "lib/model/settings.h"
#include "lib/store/partition.h"
#include "serve/weight_source.h"

namespace shoal {

// A job's final model or one of its checkpoints, whole and in memory. Threads may share it.
class SavedModel final : public WeightSource {
 public:
  // `checkpoint` is "" for the final model or a stream's published one, "latest", a checkpoint's
  // number, or the name under which a program saved one.
  static absl::StatusOr<SavedModel> Load(const Output& output, const std::string& checkpoint);
  // Calls `load` with the commit record of that model, and after DATA_LOSS with any that may stand
  // in.
  static absl::Status Choose(const Output& output, const std::string& checkpoint,
                             const std::function<absl::Status(const pb::CommitRecord&)>& load);

  // What there is to load: any final model, and then the checkpoints. Of a stream, it is only the
  // one that is published.
  struct Choices {
    std::vector<pb::CommitRecord> newest_first;
    absl::Status damage;  // Of a commit record that is newer than those.
  };
  static absl::StatusOr<Choices> List(const Output& output);
  static absl::StatusOr<SavedModel> LoadFrom(const Output& output,
                                             const pb::CommitRecord& commit_record);
  // All but the weights and the catalog, for a caller that has a WeightSource of its own.
  static absl::StatusOr<SavedModel> WithoutWeights(const pb::CommitRecord& commit_record);

  // Writes an output whose final model this is, from memory, so the one that it came from may be
  // gone. No job can resume from it. The output must be empty. Other threads may read meanwhile,
  // but not save.
  absl::Status Save(const Output& output, const std::stop_token& stop);

  const pb::CommitRecord& commit_record() const { return commit_record_; }
  const pb::JobSpec& spec() const { return commit_record_.job().spec(); }
  const pb::ModelLayout& layout() const { return commit_record_.blueprint().layout(); }
  const pb::Statistics& statistics() const { return commit_record_.blueprint().statistics(); }
  Objective objective() const { return ObjectiveOf(spec(), statistics()); }
  ModelSettings settings() const;
  const StoreConfig& config() const { return *config_; }
  std::span<const Partition> partitions() const { return partitions_; }
  const std::vector<float>& dense() const override { return dense_; }

  // Null unless it is for retrieval.
  const std::shared_ptr<const Catalog>& catalog() const { return catalog_; }
  // For one that was made without weights. A server follows a stream's candidates itself.
  absl::Status LoadCatalog(const Output& output);
  void SetCatalog(const pb::Candidates& candidates);

  // The ids of the features with keepIds.
  std::span<const pb::KeptIds> kept_ids() const { return kept_ids_; }

  // Has it evaluated otherwise than its job did.
  absl::Status SetEvaluation(const pb::EvaluationSpec& evaluation);

  // The classes or the labels, if there are several. With heads: each one's name, or NAME_CLASS.
  std::vector<std::string> OutputNames() const;

  void Read(int table, const KeySet& keys, std::vector<float>& rows) const override;
  bool HasRow(Key key) const override;

 private:
  SavedModel(pb::CommitRecord commit_record, const Kernels& kernels);
  absl::Status LoadPartitions(const Output& output);
  absl::Status LoadKeptIds(const Output& output);

  pb::CommitRecord commit_record_;
  std::shared_ptr<const StoreConfig> config_;
  std::string instruction_set_;
  std::vector<Partition> partitions_;
  std::vector<float> dense_;
  std::shared_ptr<const Catalog> catalog_;
  std::vector<pb::KeptIds> kept_ids_;
};

}  // namespace shoal
