#pragma once

#include <map>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "lib/data/features/transformer.h"
#include "lib/data/sources/data_copy.h"
#include "lib/data/sources/holdout.h"
#include "lib/io/file_system.h"

namespace shoal {

// A task's records. A bad one keeps its place in the order, so it changes no other batch.
struct TaskRecords {
  static constexpr uint32_t kBad = UINT32_MAX;

  // Makes `batch` the good ones of up to `count` records, from `first`. Returns how many were bad.
  int Fill(size_t first, size_t count, Records& batch) const;

  Records good;
  std::vector<uint32_t> order;  // Each is in `good`, or is kBad.
};

class TaskReader {
 public:
  TaskReader(const pb::JobSpec& spec, const pb::Statistics& statistics);

  Records NewRecords() const { return transformer_.NewRecords(); }

  // Fails if a file is not as it was indexed.
  absl::StatusOr<TaskRecords> Read(FileSystem& files, const pb::TaskData& task);

 private:
  class Reading;

  absl::Status CheckUnchanged(FileSystem& files, const pb::DataFile& file);

  const Features features_;
  const pb::ModelSpec model_;
  const std::string output_;
  const Holdout holdout_;
  Transformer transformer_;
  CopyReader copies_;
  std::map<std::string, int64_t>
      touched_;  // The times of files that were written with the same bytes.
};

}  // namespace shoal
