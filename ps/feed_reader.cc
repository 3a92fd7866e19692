#include "ps/feed_reader.h"

#include <algorithm>

#include "lib/base/clock.h"
#include "lib/net/shared_memory.h"

namespace shoal {
namespace {

constexpr absl::Duration kPauseBeforeRedial = absl::Milliseconds(20);
constexpr absl::Duration kLongWait = absl::Hours(1);

}  // namespace

FeedReader::FeedReader(Host& host, std::string source, const std::string& token,
                       OnFollowed on_followed)
    : host_(host),
      source_(std::move(source)),
      on_followed_(std::move(on_followed)),
      client_(PreferSharedMemory(kFeedMethod, token, RpcClient::Create(kFeedMethod, token))),
      thread_([this](const std::stop_token& stop) { Run(stop); }) {}

void FeedReader::Follow(std::vector<int> partitions) {
  const MutexLock lock(mutex_);
  partitions_ = std::move(partitions);
  client_->Wake();
}

pb::FeedRequest FeedReader::NextRequest() const {
  const MutexLock lock(mutex_);
  return host_.Ask(source_, partitions_);
}

void FeedReader::Run(const std::stop_token& stop) {
  const std::stop_callback on_stop(stop, [this] { client_->Wake(); });
  while (!stop.stop_requested()) {
    const pb::FeedRequest request = NextRequest();
    if (!request.feeds().empty()) client_->Send(source_, request, reply_);
    Await(request, stop);
  }
}

void FeedReader::Await(const pb::FeedRequest& request, const std::stop_token& stop) {
  using Kind = RpcClient::Event::Kind;
  while (!stop.stop_requested()) {
    const RpcClient::Event event = client_->Next(Now() + kLongWait);
    if (event.kind == Kind::kMessage)
      return on_followed_(host_.Follow(reply_, event.attachment.values()));
    if (event.kind == Kind::kEnded) {
      client_->Next(Now() + kPauseBeforeRedial);
      return;
    }
    // A stream takes one request at a time, so other feeds need a new one.
    if (!std::ranges::equal(NextRequest().feeds(), request.feeds())) return client_->Drop(source_);
  }
}

}  // namespace shoal
