#include "master/workload/program/rendezvous.h"

#include <algorithm>

#include "lib/base/status.h"
#include "lib/spec/epoch_shape.h"
#include "master/workload/program/all_reduce.h"

namespace shoal {

void Rendezvous::SetWorkers(int count) {
  for (int index = 0; index < count; ++index)
    participants_.try_emplace(index, Participant{.is_away = workers_ >= 0});
  std::erase_if(participants_, [&](const auto& entry) {
    return entry.first >= count && entry.second.member == 0;
  });
  workers_ = count;
}

void Rendezvous::Register(int index, MemberId member) {
  Participant& worker = participants_[index];
  if (worker.member == member) return;
  if (worker.member != 0) displaced_.insert(worker.member);
  const bool is_late = worker.is_away || worker.member != 0;
  // If it counted from 0, a latecomer would hold everyone up until it had caught up.
  const int64_t steps = is_late ? std::max(worker.steps, FewestSteps().value_or(0)) : 0;
  worker = {.member = member, .is_late = is_late, .steps = steps};
}

void Rendezvous::OnGone(MemberId member) {
  for (auto& [index, worker] : participants_) {
    if (worker.member == member)
      worker = {.is_away = true, .finished = worker.finished, .steps = worker.steps};
  }
}

void Rendezvous::OnCompleted(int index) {
  if (participants_.contains(index)) participants_[index] = {.is_away = true, .finished = true};
}

void Rendezvous::Reset() {
  for (auto& [index, worker] : participants_)
    worker = {.member = worker.member,
              .is_away = worker.is_away,
              .is_late = worker.is_late,
              .finished = worker.is_away && worker.finished};
  mode_ = Mode::kUnset;
  round_size_ = tickets_taken_ = 0;
}

absl::Status Rendezvous::Choose(Mode mode, int index) {
  if (mode_ != Mode::kUnset && mode_ != mode) {
    return Error(
        absl::StatusCode::kFailedPrecondition, "the workers keep step by %s, and cannot by %s too",
        in_rounds() ? "rounds" : "bounded staleness", in_rounds() ? "bounded staleness" : "rounds");
  }
  mode_ = mode;
  OnStep(index);
  return absl::OkStatus();
}

void Rendezvous::OnStep(int index) {
  if (!participants_.contains(index)) return;
  participants_.at(index).is_late = false;
  for (auto& [other, worker] : participants_) {
    if (worker.is_late && worker.collective && passed_barriers_.contains(*worker.collective))
      PassAlone(worker);
  }
}

absl::Status Rendezvous::EnterAsync(int index, int64_t staleness) {
  if (staleness < 0) return Invalid("the staleness must be at least 0, but is %d", staleness);
  if (mode_ == Mode::kAsync && staleness != staleness_)
    return Invalid("the staleness is %d, but the first call fixed it at %d", staleness, staleness_);
  SHOAL_RETURN_IF_ERROR(Choose(Mode::kAsync, index));
  staleness_ = staleness;
  ++participants_.at(index).steps;
  return absl::OkStatus();
}

bool Rendezvous::MayPassAsync(int index) const {
  const int64_t steps = participants_.at(index).steps;
  return steps - FewestSteps().value_or(steps) <= staleness_;
}

// One that waits at a collective takes no steps until the others have come too.
std::optional<int64_t> Rendezvous::FewestSteps() const {
  std::optional<int64_t> fewest;
  for (const auto& [index, worker] : participants_) {
    if (worker.counts() && !worker.collective)
      fewest = std::min(worker.steps, fewest.value_or(worker.steps));
  }
  return fewest;
}

absl::Status Rendezvous::EnterRound(int index) { return Choose(Mode::kRounds, index); }

bool Rendezvous::TakeTicket(int index) {
  Participant& worker = participants_.at(index);
  if (round_size_ == 0) round_size_ = std::max(1, workers_);
  if (!worker.has_ticket && tickets_taken_ < round_size_) {
    ++tickets_taken_;
    worker.has_ticket = true;
  }
  return worker.has_ticket;
}

std::optional<int> Rendezvous::TakeEndedRound() {
  if (round_size_ == 0 || tickets_taken_ < round_size_ ||
      std::ranges::any_of(participants_,
                          [](const auto& entry) { return entry.second.has_ticket; })) {
    return std::nullopt;
  }
  tickets_taken_ = 0;
  return std::exchange(round_size_, 0);
}

absl::Status Rendezvous::Arrive(int index, std::string collective, pb::Summands summands) {
  Participant& worker = participants_.at(index);
  if (worker.finished)
    return Error(absl::StatusCode::kFailedPrecondition,
                 "worker %d has finished, so nobody waits for it at %s", index, collective);
  if (worker.collective)
    return Error(absl::StatusCode::kFailedPrecondition,
                 "worker %d cannot wait at %s while it waits at %s", index, collective,
                 *worker.collective);
  worker.collective = std::move(collective);
  worker.summands = std::move(summands);
  worker.outcome.reset();
  return absl::OkStatus();
}

void Rendezvous::CompleteCollectives() {
  Participants counted;
  for (auto& [index, worker] : participants_) {
    if (worker.counts()) counted.emplace_back(index, &worker);
  }
  const bool all_are_late =
      std::ranges::all_of(counted, [](const auto& one) { return one.second->is_late; });
  const auto leader = std::ranges::find_if(counted, [&](const auto& one) {
    return one.second->collective && (all_are_late || !one.second->is_late);
  });
  if (leader == counted.end()) return;
  // A latecomer joins the others where they are, or else passes on its own.
  for (const auto& [index, worker] : counted) {
    if (!worker->is_late || !worker->collective) continue;
    if (worker->collective == leader->second->collective) {
      worker->is_late = all_are_late;
    } else {
      PassAlone(*worker);
    }
  }
  if (std::ranges::all_of(counted,
                          [](const auto& one) { return one.second->collective.has_value(); }))
    Complete(counted);
}

void Rendezvous::Complete(const Participants& all) {
  constexpr size_t kMostRemembered = 10'000;
  const auto& [first_index, first] = all.front();
  const std::string collective = *first->collective;
  if (first->summands.summands().empty() && passed_barriers_.size() < kMostRemembered)
    passed_barriers_.insert(collective);
  absl::StatusOr<pb::Summands> sum = first->summands;
  int64_t steps = 0;
  for (const auto& [index, worker] : all) {
    steps = std::max(steps, worker->steps);
    if (worker->collective != collective) {
      sum = Error(absl::StatusCode::kFailedPrecondition,
                  "worker %d waits at %s and worker %d at %s, so neither could ever go on",
                  first_index, collective, index, *worker->collective);
    } else if (sum.ok() && worker != first) {
      const absl::Status added = AddSummands(worker->summands, *sum);
      if (!added.ok()) sum = Within(absl::StrFormat("worker %d at %s", index, collective), added);
    }
  }
  for (const auto& [index, worker] : all) {
    worker->steps = steps;
    Release(*worker, sum);
  }
}

void Rendezvous::PassAlone(Participant& worker) {
  worker.steps = std::max(worker.steps, FewestSteps().value_or(0));
  Release(worker, worker.summands);
}

void Rendezvous::Release(Participant& worker, absl::StatusOr<pb::Summands> outcome) {
  worker.outcome = std::move(outcome);
  worker.collective.reset();
  worker.summands = {};
}

std::optional<absl::StatusOr<pb::Summands>> Rendezvous::TakeOutcome(int index) {
  return std::exchange(participants_.at(index).outcome, std::nullopt);
}

void Rendezvous::Finish(int index) {
  Participant& worker = participants_.at(index);
  worker.finished = true;
  worker.has_ticket = false;
  if (worker.collective) Release(worker, absl::FailedPreconditionError("this worker has finished"));
}

int Rendezvous::finished() const {
  return static_cast<int>(std::ranges::count_if(
      participants_, [](const auto& entry) { return entry.second.finished; }));
}

bool Rendezvous::HaveFinished(int percent, int asking) const {
  return finished() >= DivideUp(int64_t{percent} * workers_, 100) ||
         std::ranges::none_of(participants_, [&](const auto& entry) {
           return entry.first != asking && entry.second.counts();
         });
}

}  // namespace shoal
