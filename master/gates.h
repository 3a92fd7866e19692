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
// all-reduce. Pure. Each has a seat, by its index.
//
// They wait for a worker that is at work or has yet to appear, and never for one that has finished,
// left or died. One that comes after the start is a latecomer until it takes a step, or meets
// one who is none.
class Gates {
 public:
  // The first call says who is there from the start.
  void SetWorkers(int count);
  int workers() const { return workers_; }

  // A member that takes another's seat displaces it for good.
  void Seat(int index, MemberId member);
  bool IsDisplaced(MemberId member) const { return displaced_.contains(member); }
  void OnGone(MemberId member);
  void OnCompleted(int index);

  bool IsLate(int index) const { return chairs_.contains(index) && chairs_.at(index).is_late; }

  // A worker is at its work, so a latecomer need not wait for it at a barrier that it has passed.
  void OnStep(int index);

  // After a restore: everything but who is where.
  void Reset();

  // The rest need a worker that is seated.
  absl::Status EnterAsync(int index, int64_t staleness);
  bool MayPassAsync(int index) const;

  absl::Status EnterRound(int index);
  bool TakeTicket(int index);
  void ReturnTicket(int index) { chairs_.at(index).has_ticket = false; }
  bool in_rounds() const { return mode_ == Mode::kRounds; }
  // How many tickets a round had, once, when all have been taken and returned.
  std::optional<int> TakeEndedRound();

  // A barrier is an all-reduce of nothing. `meeting` is as a message would name it.
  absl::Status Arrive(int index, std::string meeting, pb::Summands summands);
  // Call it after each change.
  void SettleMeetings();
  std::optional<absl::StatusOr<pb::Summands>> TakeOutcome(int index);

  void Finish(int index);
  int finished() const;
  // Whether so many have finished, or no other is left who could.
  bool HaveFinished(int percent, int asking) const;

 private:
  enum class Mode { kUnset, kAsync, kRounds };

  struct Chair {
    bool counts() const { return !is_away && !finished; }

    MemberId member = 0;
    bool is_away = false;
    bool is_late = false;
    bool finished = false;
    int64_t steps = 0;
    bool has_ticket = false;
    std::optional<std::string> meeting;
    pb::Summands summands;
    std::optional<absl::StatusOr<pb::Summands>> outcome;
  };

  using Chairs = std::vector<std::pair<int, Chair*>>;  // With their indices.

  absl::Status Choose(Mode mode, int index);
  std::optional<int64_t> FewestSteps() const;
  void HoldMeeting(const Chairs& all);
  void PassAlone(Chair& chair);
  static void Release(Chair& chair, absl::StatusOr<pb::Summands> outcome);

  int workers_ = -1;
  std::map<int, Chair> chairs_;
  std::set<MemberId> displaced_;
  std::set<std::string> passed_barriers_;
  Mode mode_ = Mode::kUnset;
  int64_t staleness_ = 0;
  int round_size_ = 0;  // 0 between rounds.
  int tickets_taken_ = 0;
};

}  // namespace shoal
