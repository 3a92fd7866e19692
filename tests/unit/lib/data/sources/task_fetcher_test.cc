#include "lib/data/sources/task_fetcher.h"

#include <atomic>
#include <latch>

#include "lib/base/status.h"
#include "tests/support/matchers.h"

namespace shoal {
namespace {

// It answers no request for bytes until so many have been made.
class GatheringStore final : public FileSystem {
 public:
  explicit GatheringStore(int requests) : all_made_(requests) {}

  absl::StatusOr<std::string> ReadRange(const std::string& /*path*/, int64_t begin,
                                        int64_t /*end*/) override {
    all_made_.arrive_and_wait();
    return std::to_string(begin);
  }
  absl::StatusOr<FileInfo> Stat(const std::string& /*path*/) override {
    return FileInfo{.size = ++stats_};
  }
  absl::StatusOr<std::unique_ptr<FileReader>> Open(const std::string& path) override {
    return Remove(path);
  }
  absl::StatusOr<std::unique_ptr<FileWriter>> Create(const std::string& path) override {
    return Remove(path);
  }
  absl::StatusOr<std::vector<std::string>> List(const std::string& path) override {
    return Remove(path);
  }
  absl::Status Remove(const std::string& path) override {
    return Invalid("%s is untouchable", path);
  }

  void AwaitRequests() { all_made_.wait(); }

 private:
  std::latch all_made_;
  std::atomic<int64_t> stats_ = 0;
};

pb::TaskData TaskOn(const std::string& path, int spans) {
  pb::TaskData task;
  task.add_sources()->mutable_file()->set_path(path);
  for (int i = 0; i < spans; ++i) {
    task.add_spans()->set_begin_offset(i);
    task.mutable_spans(i)->set_end_offset(i + 1);
  }
  return task;
}

TEST(TaskFetcherTest, AllOfATasksRequestsAreUnderWayAtOnceAndBeforeItIsTaken) {
  GatheringStore store(33);
  TaskFetcher fetcher(store);
  fetcher.Prefetch(TaskOn("s3://b/a.csv", 33), "out");
  store.AwaitRequests();
  FetchedTask fetched = fetcher.Take(TaskOn("s3://b/a.csv", 33), "out");
  for (int i = 0; i < 33; ++i) EXPECT_EQ(ValueOf(fetched.bytes.at(i).get()), std::to_string(i));
  EXPECT_EQ(fetched.infos.at("s3://b/a.csv").get()->size, 1);
}

TEST(TaskFetcherTest, LocalFilesAreLeftAlone) {
  GatheringStore store(0);
  const FetchedTask fetched = TaskFetcher(store).Take(TaskOn("a.csv", 3), "s3://b/out");
  EXPECT_TRUE(fetched.bytes.empty() && fetched.infos.empty());
}

}  // namespace
}  // namespace shoal
