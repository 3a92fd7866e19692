#pragma once

#include <functional>

#include "absl/status/status.h"
#include "lib/checkpoint/output.h"
#include "ps/host.h"

namespace shoal {

// Takes a partition in from its old owner, record by record. Pure: the caller carries the messages.
class Fetcher {
 public:
  Fetcher(Host& host, Transfer transfer);

  const std::string& address() const;
  const pb::HandOverRequest& request() const { return request_; }

  // Whether to send request() again. If not, the host has been told the outcome.
  bool OnReply(const pb::HandOverReply& reply);
  void OnFailure(const absl::Status& error) { host_.Install(transfer_, error); }

 private:
  Host& host_;
  const Transfer transfer_;
  pb::HandOverRequest request_;
  Partition partition_;
};

// These two block, and tell the host the outcome.
void Restore(Host& host, const Output& output, const Transfer& transfer);
void Merge(Host& host, const Output& output, const pb::PsOrders::Merge& merge);
void Save(Host& host, const Output& output, const SnapshotFile& file);

}  // namespace shoal
