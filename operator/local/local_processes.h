#pragma once

#include <map>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "operator/local/machine.h"
#include "operator/reconciler.h"

namespace shoal {

// The reconciler's back end on one machine: child processes, none of which outlives this one, even
// if it is killed. Use it from the main thread only, since the kernel ties a child to that thread.
class LocalProcesses {
 public:
  struct Command {
    // A program, which is sought on the PATH unless it has a slash, and its arguments.
    std::vector<std::string> words;
    bool is_own = false;                             // They are arguments of this program instead.
    std::map<std::string, std::string> environment;  // Added to ours.
    std::string input;                               // Its standard input, as a file.
  };

  LocalProcesses();
  ~LocalProcesses();

  // An error if there is no such program.
  absl::Status Start(Instance instance, Command command);
  void Stop(const std::string& name);
  void Kill(const std::string& name);
  void Remove(const std::string& name) { children_.erase(name); }

  std::vector<Instance> List();

 private:
  void NoteExit(int status, Instance& child);

  std::map<std::string, Instance> children_;
  MemoryKills memory_kills_;
};

}  // namespace shoal
