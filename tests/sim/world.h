#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>

#include "absl/strings/str_format.h"
#include "absl/time/time.h"
#include "lib/base/random.h"
#include "tests/support/memory_files.h"

// Time, chance, the network and the disk of a simulation. All of it follows from one seed.
//
// Faults: a process is killed, between two steps or in the middle of writing a file, or paused. A
// message is delayed, lost or repeated, and two processes are cut off from each other. A write
// fails, and a power cut undoes whatever was not synced.
namespace shoal::sim {

struct Process {
  virtual ~Process() = default;

  std::string name;
  int pid = 0;
  bool alive = true;
  absl::Time paused_until = absl::InfinitePast();
};

// The chance of each kind of trouble, for each message or write.
struct Weather {
  double delay = 0;
  double loss = 0;
  double repeat = 0;
  double write_error = 0;
  double death_in_write = 0;
  double storage_away = 0;
};

inline constexpr const char* kStorageIsAway = "the storage is away";

class World {
 public:
  using Step = std::function<void()>;

  World(uint64_t seed, bool verbose);

  absl::Time now() const { return now_; }
  MemoryFiles& disk() { return disk_; }

  bool Chance(double probability) { return random_.Uniform() < probability; }
  int Between(int low, int high) { return low + static_cast<int>(random_.Below(high - low + 1)); }
  absl::Duration UpTo(absl::Duration longest) { return longest * random_.Uniform(); }
  uint64_t Bits() { return random_.Next(); }

  // Has `process` take a step, unless it is dead by then, and not before it wakes. Processes live
  // as long as the world, so a step may refer to any.
  void After(absl::Duration delay, Process& process, Step step);
  void Every(absl::Duration interval, Process& process, const Step& step);
  // False if the message is lost.
  bool Send(const Process& from, Process& to, const Step& deliver);
  bool CanReach(const Process& from, const Process& to) const;

  void Cut(const Process& a, const Process& b, absl::Duration duration);

  // Runs a check in the middle of a step.
  void Check(const Step& check);

  // False if it is not done by `deadline`.
  bool RunUntil(const std::function<bool()>& done, absl::Time deadline);

  template <typename... Args>
  void Note(const absl::FormatSpec<Args...>& format, const Args&... args) {
    if (verbose_)
      absl::PrintF("%9.3f %s\n", absl::ToDoubleSeconds(now_ - absl::UnixEpoch()),
                   absl::StrFormat(format, args...));
  }

  Weather weather;
  absl::Time outage_until = absl::InfinitePast();  // Of the storage.
  std::function<void(Process&)> kill;

 private:
  struct Death {};
  struct Event {
    Process* process;
    Step step;
  };

  const bool verbose_;
  bool is_in_step_ = false;  // Only processes meet outages, and not the checks on them.
  Random random_;
  absl::Time now_ = absl::UnixEpoch();
  std::multimap<absl::Time, Event> events_;
  std::map<std::pair<int, int>, absl::Time> cut_until_;
  MemoryFiles disk_;
};

}  // namespace shoal::sim
