#pragma once

#include <map>
#include <string>
#include <vector>

#include "operator/kubernetes/client/api.h"
#include "operator/kubernetes/shoal_job.h"

namespace shoal::kubernetes {

// One job's Kubernetes events, which `kubectl describe` shows. They are a courtesy: one that is
// over the rate limit or cannot be written is only logged.
class Events {
 public:
  void Note(std::string reason, std::string message) {
    waiting_.push_back({"Normal", std::move(reason), std::move(message)});
  }
  void Warn(std::string reason, std::string message) {
    waiting_.push_back({"Warning", std::move(reason), std::move(message)});
  }

  void Flush(Api& api, const ShoalJob& job, absl::Time now);

 private:
  struct Event {
    std::string type;
    std::string reason;
    std::string message;
  };

  bool IsWithinLimit(const std::string& reason, absl::Time now);

  std::vector<Event> waiting_;
  std::map<std::string, absl::Time> paid_off_at_;  // By reason, so that none crowds out another.
};

}  // namespace shoal::kubernetes
