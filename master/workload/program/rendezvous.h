#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "lib/base/ids.h"
#include "proto/program.pb.h"

namespace shoal {

// Where the workers of a program wait for each other: bounded staleness, rounds, barriers and
// all-reduce. Workers are known by their indices. Pure.
//
// They wait for a worker that is at work or has yet to appear, and never for one that has finished,
// left or died. One that comes after the start is late until it takes a step, or joins a collective
// with a worker that is not late.
class Rendezvous {
 public:
  // The first call says who is there from the start.
  void SetWorkers(int count);
  int workers() const { return workers_; }

  // A member that registers under another's index displaces that one for good.
  void Register(int index, MemberId member);
  bool IsDisplaced(MemberId member) const { return displaced_.contains(member); }
  void OnGone(MemberId member);
  void OnCompleted(int index);

  bool IsLate(int index) const {
    return participants_.contains(index) && participants_.at(index).is_late;
  }

  // A worker is at its work, so a latecomer need not wait for it at a barrier that it has passed.
  void OnStep(int index);

  // Forgets everything but which member has which index. It follows a restore.
  void Reset();

  // The remaining methods need a worker that is registered.
  absl::Status EnterAsync(int index, int64_t staleness);
  bool MayPassAsync(int index) const;

  absl::Status EnterRound(int index);
  bool TakeTicket(int index);
  void ReturnTicket(int index) { participants_.at(index).has_ticket = false; }
  bool in_rounds() const { return mode_ == Mode::kRounds; }
  // Ends the round if all its tickets have been taken and returned, and says how many it had.
  std::optional<int> TakeEndedRound();

  // A collective is an all-reduce or a barrier, which is an all-reduce of nothing. `collective` is
  // its name as messages give it.
  absl::Status Arrive(int index, std::string collective, pb::Summands summands);
  // Call it after each change.
  void CompleteCollectives();
  std::optional<absl::StatusOr<pb::Summands>> TakeOutcome(int index);

  void Finish(int index);
  int finished() const;
  // Whether so many have finished, or no other is left who could.
  bool HaveFinished(int percent, int asking) const;

 private:
  enum class Mode { kUnset, kAsync, kRounds };

  struct Participant {
    bool counts() const { return !is_away && !finished; }

    MemberId member = 0;
    bool is_away = false;
    bool is_late = false;
    bool finished = false;
    int64_t steps = 0;
    bool has_ticket = false;
    std::optional<std::string> collective;
    pb::Summands summands;
    std::optional<absl::StatusOr<pb::Summands>> outcome;
  };

  using Participants = std::vector<std::pair<int, Participant*>>;  // With their indices.

  absl::Status Choose(Mode mode, int index);
  std::optional<int64_t> FewestSteps() const;
  void Complete(const Participants& all);
  void PassAlone(Participant& worker);
  static void Release(Participant& worker, absl::StatusOr<pb::Summands> outcome);

  int workers_ = -1;
  std::map<int, Participant> participants_;
  std::set<MemberId> displaced_;
  std::set<std::string> passed_barriers_;
  Mode mode_ = Mode::kUnset;
  int64_t staleness_ = 0;
  int round_size_ = 0;  // 0 between rounds.
  int tickets_taken_ = 0;
};

}  // namespace shoal
