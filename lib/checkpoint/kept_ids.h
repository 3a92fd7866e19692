#pragma once

#include <functional>
#include <map>
#include <span>
#include <string>
#include <vector>

#include <array>
#include <optional>
#include "absl/container/flat_hash_set.h"
#include "lib/checkpoint/output.h"
#include "proto/control.pb.h"

// The ids that a job keeps as text: those of its features with keepIds, and a stream's candidates
// with their features. Whoever indexes a file or ingests a portion writes a file of the ids in it,
// so they cost training nothing. Where two files have one id, the newer counts.
namespace shoal {

// Writes such a file. Of each id it takes the first that it is given.
class IdWriter {
 public:
  // The file is created only once there is something to write.
  IdWriter(Output output, std::string name) : output_(std::move(output)), name_(std::move(name)) {}

  void AddId(Key key, std::string_view table, std::string_view id);
  void AddCandidates(const Catalog& catalog, const std::string& table);
  // `is_wanted` is asked of each key.
  void AddSome(const pb::KeptIds& some, const std::function<bool(Key)>& is_wanted);

  // It reports any earlier error too. The result has no name if there were no ids.
  absl::StatusOr<pb::StoredFile> Finish();

 private:
  // Null if it has had that one.
  pb::KeptIds::Id* Begin(Key key, std::string_view table, bool is_candidate);
  absl::Status Write(const pb::KeptIds& some);

  const Output output_;
  const std::string name_;
  std::optional<RecordWriter> writer_;
  absl::Status error_;
  std::array<absl::flat_hash_set<Key>, 2> met_;  // Ids, and then candidates.
  std::map<std::pair<std::string, bool>, pb::KeptIds> unwritten_;
};

// Oldest first. They have the ids of all rows of the commit record's checkpoint.
std::vector<pb::StoredFile> IdFilesOf(const pb::CommitRecord& commit_record);

// From the last of `files` to the first. DATA_LOSS if the job has retired one meanwhile. What is
// left of a damaged one is passed over with a warning, since the weights do not depend on it.
absl::Status ReadIdFiles(const Output& output, std::span<const pb::StoredFile> files,
                         const std::function<void(const pb::KeptIds&)>& take);

// Whether a job's candidates are in such files, rather than in one catalog.
bool ListsCandidatesAsTheyCome(const pb::CommitRecord& commit_record);

// Those in the saved portions from `first_split` on, and perhaps earlier ones too. From 0 they
// include a warm start's.
absl::StatusOr<Catalog> ReadStreamCandidates(const Output& output,
                                             const pb::CommitRecord& commit_record,
                                             int64_t first_split = 0);

// By candidate: whether a stream has evicted its row, and with that the candidate. If none has a
// row, then the model knows its candidates by their other features, and all stay.
std::vector<bool> FindEvicted(const Catalog& catalog, const pb::JobSpec& spec,
                              const std::function<bool(Key)>& has_row);

// Makes one file of the merge's files of ids. CANCELLED soon after `wanted` turns false.
absl::StatusOr<pb::StoredFile> MergeIdFiles(const Output& output, const pb::PsOrders::Merge& merge,
                                            const std::function<bool()>& wanted);

}  // namespace shoal
