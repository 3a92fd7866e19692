#pragma once

#include <functional>

#include "absl/status/status.h"
#include "lib/checkpoint/output.h"
#include "ps/host.h"

namespace shoal {

// Takes a partition in from its old owner, record by record. Pure: the caller carries the messages.
class Fetcher {
 public:
  Fetcher(Host& host, Chore chore);

  const std::string& address() const;
  const pb::HandOverRequest& request() const { return request_; }

  // Whether to send request() again. If not, the host has been told the outcome.
  bool OnReply(const pb::HandOverReply& reply);
  void OnFailure(const absl::Status& error) { host_.Install(chore_, error); }

 private:
  Host& host_;
  const Chore chore_;
  pb::HandOverRequest request_;
  Partition partition_;
};

// Each of these does a chore of its kind to the end, and tells the host.
void Restore(Host& host, const Output& output, const Chore& chore);
void Save(Host& host, const Output& output, const Chore& chore);

}  // namespace shoal
