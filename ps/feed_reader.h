#pragma once

#include <functional>
#include <memory>
#include <string>
#include <thread>

#include "lib/net/rpc.h"
#include "ps/host.h"

namespace shoal {

// A thread that keeps some of a Host's copies in step with their owner, over one stream. A silent
// owner needs no deadline here: the master ends the feeds that get no further.
class FeedReader {
 public:
  // Called on that thread after each reply, with the files that are now to be written.
  using OnFollowed = std::function<void(std::vector<SnapshotFile>)>;

  FeedReader(Host& host, std::string source, const std::string& token, OnFollowed on_followed);

  // Gives it its partitions. Call it whenever the Host may have other feeds from this source.
  void Follow(std::vector<int> partitions);

 private:
  pb::FeedRequest NextRequest() const;
  void Run(const std::stop_token& stop);
  // Returns once it is time for a new request.
  void Await(const pb::FeedRequest& request, const std::stop_token& stop);

  Host& host_;
  const std::string source_;
  const OnFollowed on_followed_;
  const std::unique_ptr<RpcClient> client_;
  pb::FeedReply reply_;
  mutable Mutex mutex_;  // Taken before any of the Host's.
  std::vector<int> partitions_ ABSL_GUARDED_BY(mutex_);
  std::jthread thread_;
};

}  // namespace shoal
