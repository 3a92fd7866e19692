// A training loop that others can hook into.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "shoal/client.h"

namespace shoal {

using Names = std::vector<std::string>;
using Values = std::map<std::string, Tensor>;

// From a step or a hook, it ends the loop in good order.
inline absl::Status EndOfData() { return absl::OutOfRangeError("the data has ended"); }

class Hook {
 public:
  virtual ~Hook() = default;

  // Lower ones run first, and equal ones in the order given.
  virtual int priority() const { return 2000; }

  // Before the first step, and again after each reconnection.
  virtual absl::Status OnConnect(Client& /*client*/) { return absl::OkStatus(); }

  // Names the values that it wants of the coming step, and gets exactly those.
  virtual absl::StatusOr<Names> BeforeStep(Client& /*client*/) { return Names(); }
  virtual absl::Status AfterStep(Client& /*client*/, const Values& /*fetched*/) {
    return absl::OkStatus();
  }

  virtual absl::Status End(Client& /*client*/) { return absl::OkStatus(); }
};

using Hooks = std::vector<std::shared_ptr<Hook>>;

class Loop {
 public:
  // Does one step, and returns at least the values that are wanted.
  using Compute = std::function<absl::StatusOr<Values>(const Names& wanted, const Values& fed)>;

  Loop(Client& client, Compute compute, Hooks hooks = {});

  // Computes the targets and what the hooks want in one call, and returns the targets. It returns
  // nothing once the loop has ended, and after NeedsReconnect(), which the next step then does.
  absl::StatusOr<std::optional<Values>> Step(const Names& targets = {}, const Values& fed = {});

  // Runs the hooks' End(), once. If a restore cuts that short, the loop goes on instead.
  absl::Status End();
  bool should_stop() const { return should_stop_; }

  // Until the data ends, or steps() is `limit`.
  absl::Status Run(std::optional<int64_t> limit = {});

  // Those that this loop has computed.
  int64_t steps() const { return steps_; }

 private:
  enum class Link { kNew, kConnected, kBroken };

  absl::Status Connect();
  absl::StatusOr<Values> TryStep(const Names& targets, const Values& fed);
  absl::Status Absorb(const absl::Status& error);

  Client& client_;
  Compute compute_;
  Hooks hooks_;
  Link link_ = Link::kNew;
  bool should_stop_ = false;
  int64_t steps_ = 0;
};

}  // namespace shoal
