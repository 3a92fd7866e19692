#pragma once

#include <future>
#include <list>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "lib/base/mutex.h"
#include "lib/base/thread_pool.h"
#include "lib/io/file_system.h"
#include "proto/data.pb.h"

namespace shoal {

// The answers to what a task asks of object stores, which may still be on their way.
struct FetchedTask {
  int64_t size = 0;                                                           // Of those bytes.
  std::map<int, std::future<absl::StatusOr<std::string>>> bytes;              // By span.
  std::map<std::string, std::shared_future<absl::StatusOr<FileInfo>>> infos;  // By path.
};

// An object store is slow to answer, so a task's requests are all sent at once, and if possible
// while the tasks before it are trained. Local files are left alone. Thread-safe.
class TaskFetcher {
 public:
  explicit TaskFetcher(FileSystem& files) : files_(files) {}

  FileSystem& files() const { return files_; }

  // Sends the requests of a task that may be taken soon. `output` is the job's.
  void Prefetch(const pb::TaskData& task, const std::string& output);

  // Sends them now, unless that has been done.
  FetchedTask Take(const pb::TaskData& task, const std::string& output);

 private:
  FetchedTask Send(const pb::TaskData& task, const std::string& output)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  template <typename Request>
  auto Queue(Request request) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  struct Waiting {
    std::string task;  // Serialized.
    FetchedTask fetched;
  };

  FileSystem& files_;
  Mutex mutex_;
  std::list<Waiting> waiting_ ABSL_GUARDED_BY(mutex_);      // Oldest first.
  std::optional<ThreadPool> pool_ ABSL_GUARDED_BY(mutex_);  // It starts when it is first needed.
};

// The file that a source's records are read from: its copy, if it has one.
std::string PathToRead(const pb::DataFile& file, const std::string& output);

}  // namespace shoal
