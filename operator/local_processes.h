#pragma once

#include <map>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "operator/reconciler.h"

namespace shoal {

// The reconciler's back end on one machine: child processes, none of which outlives this one, even
// if it is killed. Use it from the main thread only, since the kernel ties a child to that thread.
class LocalProcesses {
 public:
  // Children run this program, with `environment` added to ours.
  explicit LocalProcesses(const std::map<std::string, std::string>& environment);
  ~LocalProcesses();

  // `input` becomes the child's standard input, as a file.
  absl::Status Start(Role role, const std::string& name, std::vector<std::string> arguments,
                     const std::string& input);
  void Stop(const std::string& name);
  void Kill(const std::string& name);
  void Remove(const std::string& name) { children_.erase(name); }

  std::vector<Instance> List();

 private:
  std::string program_;
  std::vector<std::string> environment_;
  std::map<std::string, Instance> children_;
};

}  // namespace shoal
