#pragma once

#include <functional>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "lib/base/mutex.h"
#include "proto/checkpoint.pb.h"

// Which of the files under an output's checkpoints/ are kept.
namespace shoal {

std::string CommitRecordName(int64_t number);

// 0 for any other file.
int64_t CommitRecordNumber(const std::string& name);

// A job that fell back has given up its later checkpoints, so numbers must fall to count.
bool HoldsEarlierCheckpoint(const pb::CommitRecord& older, const pb::CommitRecord& newer);

// It remembers what each commit record needs, so that none is read twice. Thread-safe.
class Retention {
 public:
  using Reader = std::function<absl::StatusOr<pb::CommitRecord>(const std::string& name)>;

  // Returns those of `names`, which are sorted, that can never be needed once `newest` is
  // committed. A commit record comes before its files.
  absl::StatusOr<std::vector<std::string>> FindUnneeded(const pb::CommitRecord& newest,
                                                        const std::vector<std::string>& names,
                                                        const Reader& read);

 private:
  struct Needs {
    static Needs Of(const pb::CommitRecord& commit_record);

    pb::CommitRecord identity;  // It has only its job's id, and its checkpoint's number and time.
    std::set<std::string> files;
  };

  absl::StatusOr<std::set<std::string>> FindNeeded(const pb::CommitRecord& newest,
                                                   const std::vector<std::string>& names,
                                                   const Reader& read);

  Mutex mutex_;
  std::map<std::string, Needs> kept_ ABSL_GUARDED_BY(mutex_);  // By the commit record's name.
};

}  // namespace shoal
