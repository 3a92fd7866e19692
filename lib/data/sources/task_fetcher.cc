#include "lib/data/sources/task_fetcher.h"

#include <algorithm>

#include "lib/data/sources/data_copy.h"

namespace shoal {

void TaskFetcher::Prefetch(const pb::TaskData& task, const std::string& output) {
  constexpr int64_t kMostWaitingBytes = 512 << 20;
  constexpr size_t kMostWaiting = 256;
  const MutexLock lock(mutex_);
  std::string key = task.SerializeAsString();
  if (std::ranges::count(waiting_, key, &Waiting::task) > 0) return;
  waiting_.push_back({std::move(key), Send(task, output)});
  int64_t bytes = 0;
  for (const Waiting& one : waiting_) bytes += one.fetched.size;
  // The oldest are the likeliest to have gone to another worker.
  for (; bytes > kMostWaitingBytes || waiting_.size() > kMostWaiting; waiting_.pop_front())
    bytes -= waiting_.front().fetched.size;
}

FetchedTask TaskFetcher::Take(const pb::TaskData& task, const std::string& output) {
  const MutexLock lock(mutex_);
  if (!waiting_.empty()) {
    const auto found = std::ranges::find(waiting_, task.SerializeAsString(), &Waiting::task);
    if (found != waiting_.end()) {
      FetchedTask fetched = std::move(found->fetched);
      waiting_.erase(found);
      return fetched;
    }
  }
  return Send(task, output);
}

template <typename Request>
auto TaskFetcher::Queue(Request request) {
  if (!pool_) pool_.emplace(kMostRequestsAtOnce);
  const auto job = std::make_shared<std::packaged_task<decltype(request())()>>(std::move(request));
  auto answer = job->get_future();
  pool_->Add([job] { (*job)(); });
  return answer;
}

FetchedTask TaskFetcher::Send(const pb::TaskData& task, const std::string& output) {
  // Spans beyond these are read piece by piece, when they are needed. Huge data has longer tasks.
  const int64_t most_bytes = std::clamp<int64_t>(task.records() * (2 << 10), 64 << 20, 256 << 20);
  FetchedTask fetched;
  for (int i = 0; i < task.spans_size(); ++i) {
    const int64_t begin = task.spans(i).begin_offset();
    const int64_t end = task.spans(i).end_offset();
    const std::string path = PathToRead(task.sources(task.spans(i).source()).file(), output);
    if (!IsRemote(path) || fetched.size + end - begin > most_bytes) continue;
    fetched.size += end - begin;
    fetched.bytes[i] =
        Queue([this, path, begin, end] { return files_.ReadRange(path, begin, end); });
  }
  for (const pb::TaskData::Source& source : task.sources()) {
    const std::string& path = source.file().path();
    if (IsRemote(path) && !task.is_of_portion() && !fetched.infos.contains(path))
      fetched.infos[path] = Queue([this, path] { return files_.Stat(path); });
  }
  return fetched;
}

std::string PathToRead(const pb::DataFile& file, const std::string& output) {
  return file.has_copy() ? PathOfCopy(output, file.copy().name()) : file.path();
}

}  // namespace shoal
