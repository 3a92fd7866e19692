#pragma once

#include <functional>
#include <set>
#include <string>

#include "operator/kubernetes/client/api.h"

namespace shoal::kubernetes {

// Follows a collection: it lists, watches from there on, and lists again if it has fallen too far
// behind. Whatever it misses in between, it reports from the next list.
class Informer {
 public:
  // The longest that it asks a watch to last. The Api's timeout must be longer.
  static constexpr absl::Duration kLongestWatch = absl::Seconds(120);

  struct Options {
    std::string path;
    std::string label_selector;
    std::function<void(Json object)> on_present;  // New, or perhaps changed.
    std::function<void(const ObjectName&)> on_gone;
    std::function<void()> on_listed;  // After each complete list.
  };

  Informer(Api& api, Options options) : api_(api), options_(std::move(options)) {}

  // One list or one watch, whichever is next.
  absl::Status Step() { return version_.empty() ? List() : Watch(); }

  // Steps until the Api is stopped, backing off after errors.
  void Run();

 private:
  absl::Status List();
  absl::Status Watch();
  std::string PathWith(const std::string& query) const;

  Api& api_;
  const Options options_;
  std::string version_;  // Empty when a list is needed.
  std::set<ObjectName> known_;
};

}  // namespace shoal::kubernetes
