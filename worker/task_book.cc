#include "worker/task_book.h"

#include <algorithm>
#include <utility>

namespace shoal {
namespace {

constexpr int kStaleUntilStruggling = 8;

}  // namespace

std::optional<int64_t> Turn::version() const {
  const pb::Assignment& assignment = piece->assignment;
  if (assignment.has_evaluate()) return assignment.evaluate().version();
  if (assignment.train().has_first_version()) return assignment.train().first_version() + batch;
  return std::nullopt;
}

Round BatchesFrom(const Turn& first, size_t count) {
  Round round = {first};
  while (round.size() < count && round.back().batch + 1 < first.piece->assignment.train().batches())
    round.push_back({first.piece, round.back().batch + 1});
  return round;
}

void TaskBook::Update(const pb::WorkerOrders& orders) {
  batches_per_call_ = std::max(1, orders.batches_per_call());
  lag_ = orders.lag();
  if (orders.has_routes()) routes_ = std::make_shared<pb::Routes>(orders.routes());
  std::map<Serial, Entry> listed;
  for (const pb::Assignment& assignment : orders.assignments()) {
    if (auto known = entries_.extract(assignment.id())) {
      listed.insert(std::move(known));
    } else {
      listed[assignment.id()].next = {.piece = std::make_shared<Workpiece>(Workpiece{assignment}),
                                      .batch = assignment.train().batch().index()};
    }
  }
  entries_ = std::move(listed);
}

std::shared_ptr<const pb::Routes> TaskBook::routes() const {
  return routes_->owners().empty() ? nullptr : routes_;
}

Round TaskBook::Take(size_t threads, size_t room) {
  room = std::min(room, batches_per_call_);
  Entry* best = nullptr;
  for (auto& [id, entry] : entries_) {
    if (entry.idle() && (best == nullptr || entry.next.version() < best->next.version()))
      best = &entry;
  }
  if (best == nullptr) return {};
  best->taken = true;
  Round round = {best->next};
  if (!best->next.piece->assignment.has_train()) return round;
  if (!best->next.version())
    return best->stale_in_a_row > 0 ? round : BatchesFrom(best->next, room);

  const size_t most = std::min(room, (entries_.size() + threads - 1) / threads);
  for (auto& [id, entry] : entries_) {
    if (round.size() == most || !entry.idle() || entry.next.version() != best->next.version())
      continue;
    entry.taken = true;
    round.push_back(entry.next);
  }
  return round;
}

bool TaskBook::Finish(const Round& round, std::vector<TurnOutcome> outcomes) {
  bool is_news = false;
  for (size_t i = 0; i < round.size(); ++i)
    is_news = Finish(round[i], std::move(outcomes[i])) || is_news;
  return is_news;
}

bool TaskBook::Finish(const Turn& turn, TurnOutcome outcome) {
  totals_.set_stale(totals_.stale() + outcome.totals.stale());
  totals_.set_duplicate(totals_.duplicate() + outcome.totals.duplicate());
  totals_.set_records(totals_.records() + outcome.totals.records());
  totals_.set_loss(totals_.loss() + outcome.totals.loss());
  totals_.set_weight(totals_.weight() + outcome.totals.weight());
  totals_.set_batches(totals_.batches() + outcome.totals.batches());
  totals_.set_lag(totals_.lag() + outcome.totals.lag());
  totals_.set_busy_seconds(totals_.busy_seconds() + outcome.totals.busy_seconds());
  totals_.set_waiting_seconds(totals_.waiting_seconds() + outcome.totals.waiting_seconds());

  const auto found = entries_.find(turn.id());
  if (found == entries_.end()) return false;
  Entry& entry = found->second;
  // A task has moved on if the first of its turns has.
  if (std::exchange(entry.taken, false))
    entry.stale_in_a_row = outcome.totals.stale() > 0 ? entry.stale_in_a_row + 1 : 0;
  entry.next.batch = outcome.next;
  entry.result = std::move(outcome.result);
  if (entry.result) {
    entry.result->set_assignment(turn.id());
    entry.next.piece->records.reset();
  }
  return entry.result || entry.stale_in_a_row == kStaleUntilStruggling;
}

bool TaskBook::IsWorthwhile(const Round& round, bool has_gradient) const {
  const auto is_more_urgent = [&](const auto& other) {
    return other.second.idle() && other.second.next.version() < round.front().version();
  };
  return std::ranges::all_of(round,
                             [&](const Turn& turn) { return entries_.contains(turn.id()); }) &&
         (has_gradient || std::ranges::none_of(entries_, is_more_urgent));
}

void TaskBook::Describe(pb::WorkerReport& report) const {
  report.set_routes_revision(routes_->revision());
  *report.mutable_totals() = totals_;
  for (const auto& [id, entry] : entries_) {
    if (entry.result) *report.add_results() = *entry.result;
    if (entry.stale_in_a_row >= kStaleUntilStruggling) report.add_struggling(id);
  }
}

}  // namespace shoal
