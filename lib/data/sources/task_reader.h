#pragma once

#include <map>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "lib/data/features/transformer.h"
#include "lib/data/sources/data_copy.h"
#include "lib/data/sources/holdout.h"
#include "lib/data/sources/task_fetcher.h"

namespace shoal {

// A task's records. One that is bad or left out keeps its place in the order, so it changes no
// other batch.
struct TaskRecords {
  static constexpr uint32_t kBad = UINT32_MAX;

  // Makes `batch` the good ones of up to `count` records, from `first`. Returns how many were bad.
  int Fill(size_t first, size_t count, Records& batch) const;

  Records good;
  std::vector<uint32_t> order;  // Each is in `good`, or is kBad.
  TagNames tag_names;
};

class TaskReader {
 public:
  TaskReader(const pb::JobSpec& spec, const pb::Statistics& statistics);

  Records NewRecords() const { return transformer_.NewRecords(); }

  // Otherwise a retrieval job's records come without the ids of their candidates.
  void NameCandidates() { keeps_names_ = true; }

  // Fails if a file is not as it was indexed. The `upcoming` tasks are fetched meanwhile.
  absl::StatusOr<TaskRecords> Read(
      TaskFetcher& fetcher, const pb::TaskData& task,
      const google::protobuf::RepeatedPtrField<pb::TaskData>& upcoming = {});

 private:
  class Reading;

  absl::Status CheckUnchanged(FileSystem& files, const pb::DataFile& file,
                              const FetchedTask& fetched);

  const Features features_;
  const std::string output_;
  const Holdout holdout_;
  bool keeps_names_;
  Transformer transformer_;
  CopyReader copies_;
  // By path and part: the times of files that were written again with the same bytes.
  std::map<std::pair<std::string, int64_t>, int64_t> touched_;
};

}  // namespace shoal
