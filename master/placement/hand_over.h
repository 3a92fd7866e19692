#pragma once

#include <optional>

#include "absl/time/time.h"

namespace shoal {

// Makes the most of the time between a ps's SIGTERM and its death, which on a spot node is 15 s
// whatever its pod asks for. Its partitions move before anything else is done. If at their pace not
// all will get away, one checkpoint is taken in between, so that the rest lose little. Pure.
class HandOver {
 public:
  // `left` partitions are still on ps that have had SIGTERM. With `can_move`, another ps is there
  // to take them and the job goes on.
  void Update(int left, bool can_move, absl::Time now);
  void WantNoCheckpoint() { has_had_its_save_ = true; }

  // Whether saves give way to moves, unless this wants one.
  bool IsPressing(absl::Time now) const;
  bool WantsCheckpoint(absl::Time now) const;

  // Whether the moves have waited long enough for a save that began at that time.
  bool Interrupts(absl::Time save_began, absl::Time now) const;

 private:
  struct Mark {
    absl::Time time;
    int left;
  };

  std::optional<absl::Time> notice_;  // When the first of those ps had SIGTERM.
  std::optional<Mark> first_move_;
  Mark last_move_{};
  bool can_move_ = false;
  bool has_had_its_save_ = false;
};

}  // namespace shoal
