#include "master/gates.h"

#include <algorithm>

#include "lib/spec/epoch_shape.h"
#include "lib/base/status.h"
#include "master/all_reduce.h"

namespace shoal {

void Gates::SetWorkers(int count) {
  for (int index = 0; index < count; ++index)
    chairs_.try_emplace(index, Chair{.is_away = workers_ >= 0});
  std::erase_if(
      chairs_, [&](const auto& entry) { return entry.first >= count && entry.second.member == 0; });
  workers_ = count;
}

void Gates::Seat(int index, MemberId member) {
  Chair& chair = chairs_[index];
  if (chair.member == member) return;
  if (chair.member != 0) displaced_.insert(chair.member);
  const bool is_late = chair.is_away || chair.member != 0;
  // From 0, a latecomer would hold everyone up until it had caught up.
  const int64_t steps = is_late ? std::max(chair.steps, FewestSteps().value_or(0)) : 0;
  chair = {.member = member, .is_late = is_late, .steps = steps};
}

void Gates::OnGone(MemberId member) {
  for (auto& [index, chair] : chairs_) {
    if (chair.member == member)
      chair = {.is_away = true, .finished = chair.finished, .steps = chair.steps};
  }
}

void Gates::OnCompleted(int index) {
  if (chairs_.contains(index)) chairs_[index] = {.is_away = true, .finished = true};
}

void Gates::Reset() {
  for (auto& [index, chair] : chairs_)
    chair = {.member = chair.member,
             .is_away = chair.is_away,
             .is_late = chair.is_late,
             .finished = chair.is_away && chair.finished};
  mode_ = Mode::kUnset;
  round_size_ = tickets_taken_ = 0;
}

absl::Status Gates::Choose(Mode mode, int index) {
  if (mode_ != Mode::kUnset && mode_ != mode) {
    return Error(
        absl::StatusCode::kFailedPrecondition, "the workers keep step by %s, and cannot by %s too",
        in_rounds() ? "rounds" : "bounded staleness", in_rounds() ? "bounded staleness" : "rounds");
  }
  mode_ = mode;
  OnStep(index);
  return absl::OkStatus();
}

void Gates::OnStep(int index) {
  if (!chairs_.contains(index)) return;
  chairs_.at(index).is_late = false;
  for (auto& [other, chair] : chairs_) {
    if (chair.is_late && chair.meeting && passed_barriers_.contains(*chair.meeting))
      PassAlone(chair);
  }
}

absl::Status Gates::EnterAsync(int index, int64_t staleness) {
  if (staleness < 0) return Invalid("the staleness must be at least 0, but is %d", staleness);
  if (mode_ == Mode::kAsync && staleness != staleness_)
    return Invalid("the staleness is %d, but the first call fixed it at %d", staleness, staleness_);
  SHOAL_RETURN_IF_ERROR(Choose(Mode::kAsync, index));
  staleness_ = staleness;
  ++chairs_.at(index).steps;
  return absl::OkStatus();
}

bool Gates::MayPassAsync(int index) const {
  const int64_t steps = chairs_.at(index).steps;
  return steps - FewestSteps().value_or(steps) <= staleness_;
}

// One that waits at a meeting takes no steps until the others have come too.
std::optional<int64_t> Gates::FewestSteps() const {
  std::optional<int64_t> fewest;
  for (const auto& [index, chair] : chairs_) {
    if (chair.counts() && !chair.meeting)
      fewest = std::min(chair.steps, fewest.value_or(chair.steps));
  }
  return fewest;
}

absl::Status Gates::EnterRound(int index) { return Choose(Mode::kRounds, index); }

bool Gates::TakeTicket(int index) {
  Chair& chair = chairs_.at(index);
  if (round_size_ == 0) round_size_ = std::max(1, workers_);
  if (!chair.has_ticket && tickets_taken_ < round_size_) {
    ++tickets_taken_;
    chair.has_ticket = true;
  }
  return chair.has_ticket;
}

std::optional<int> Gates::TakeEndedRound() {
  if (round_size_ == 0 || tickets_taken_ < round_size_ ||
      std::ranges::any_of(chairs_, [](const auto& entry) { return entry.second.has_ticket; })) {
    return std::nullopt;
  }
  tickets_taken_ = 0;
  return std::exchange(round_size_, 0);
}

absl::Status Gates::Arrive(int index, std::string meeting, pb::Summands summands) {
  Chair& chair = chairs_.at(index);
  if (chair.finished)
    return Error(absl::StatusCode::kFailedPrecondition,
                 "worker %d has finished, so nobody waits for it at %s", index, meeting);
  if (chair.meeting)
    return Error(absl::StatusCode::kFailedPrecondition,
                 "worker %d cannot wait at %s while it waits at %s", index, meeting,
                 *chair.meeting);
  chair.meeting = std::move(meeting);
  chair.summands = std::move(summands);
  chair.outcome.reset();
  return absl::OkStatus();
}

void Gates::SettleMeetings() {
  Chairs counted;
  for (auto& [index, chair] : chairs_) {
    if (chair.counts()) counted.emplace_back(index, &chair);
  }
  const bool all_are_late =
      std::ranges::all_of(counted, [](const auto& one) { return one.second->is_late; });
  const auto guide = std::ranges::find_if(counted, [&](const auto& one) {
    return one.second->meeting && (all_are_late || !one.second->is_late);
  });
  if (guide == counted.end()) return;
  // A latecomer joins the others where they are, or else passes on its own.
  for (const auto& [index, chair] : counted) {
    if (!chair->is_late || !chair->meeting) continue;
    if (chair->meeting == guide->second->meeting) {
      chair->is_late = all_are_late;
    } else {
      PassAlone(*chair);
    }
  }
  if (std::ranges::all_of(counted, [](const auto& one) { return one.second->meeting.has_value(); }))
    HoldMeeting(counted);
}

void Gates::HoldMeeting(const Chairs& all) {
  constexpr size_t kMostRemembered = 10'000;
  const auto& [first_index, first] = all.front();
  const std::string meeting = *first->meeting;
  if (first->summands.summands().empty() && passed_barriers_.size() < kMostRemembered)
    passed_barriers_.insert(meeting);
  absl::StatusOr<pb::Summands> sum = first->summands;
  int64_t steps = 0;
  for (const auto& [index, chair] : all) {
    steps = std::max(steps, chair->steps);
    if (chair->meeting != meeting) {
      sum = Error(absl::StatusCode::kFailedPrecondition,
                  "worker %d waits at %s and worker %d at %s, so neither could ever go on",
                  first_index, meeting, index, *chair->meeting);
    } else if (sum.ok() && chair != first) {
      const absl::Status added = AddSummands(chair->summands, *sum);
      if (!added.ok()) sum = Within(absl::StrFormat("worker %d at %s", index, meeting), added);
    }
  }
  for (const auto& [index, chair] : all) {
    chair->steps = steps;
    Release(*chair, sum);
  }
}

void Gates::PassAlone(Chair& chair) {
  chair.steps = std::max(chair.steps, FewestSteps().value_or(0));
  Release(chair, chair.summands);
}

void Gates::Release(Chair& chair, absl::StatusOr<pb::Summands> outcome) {
  chair.outcome = std::move(outcome);
  chair.meeting.reset();
  chair.summands = {};
}

std::optional<absl::StatusOr<pb::Summands>> Gates::TakeOutcome(int index) {
  return std::exchange(chairs_.at(index).outcome, std::nullopt);
}

void Gates::Finish(int index) {
  Chair& chair = chairs_.at(index);
  chair.finished = true;
  chair.has_ticket = false;
  if (chair.meeting) Release(chair, absl::FailedPreconditionError("this worker has finished"));
}

int Gates::finished() const {
  return static_cast<int>(
      std::ranges::count_if(chairs_, [](const auto& entry) { return entry.second.finished; }));
}

bool Gates::HaveFinished(int percent, int asking) const {
  return finished() >= DivideUp(int64_t{percent} * workers_, 100) ||
         std::ranges::none_of(chairs_, [&](const auto& entry) {
           return entry.first != asking && entry.second.counts();
         });
}

}  // namespace shoal
