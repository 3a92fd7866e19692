#include "lib/train/task_book.h"

#include <algorithm>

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

void TaskBook::Update(const pb::WorkerOrders& orders) {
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

std::optional<Turn> TaskBook::Take() {
  Entry* best = nullptr;
  for (auto& [id, entry] : entries_) {
    if (entry.idle() && (best == nullptr || entry.next.version() < best->next.version()))
      best = &entry;
  }
  if (best == nullptr) return std::nullopt;
  best->taken = true;
  return best->next;
}

bool TaskBook::Finish(const Turn& turn, TurnOutcome outcome) {
  totals_.set_stale(totals_.stale() + outcome.totals.stale());
  totals_.set_duplicate(totals_.duplicate() + outcome.totals.duplicate());
  totals_.set_records(totals_.records() + outcome.totals.records());
  totals_.set_loss(totals_.loss() + outcome.totals.loss());

  const auto found = entries_.find(turn.id());
  if (found == entries_.end()) return false;
  Entry& entry = found->second;
  entry.taken = false;
  entry.next.batch = outcome.next;
  entry.stale_in_a_row = outcome.totals.stale() > 0 ? entry.stale_in_a_row + 1 : 0;
  entry.result = std::move(outcome.result);
  if (entry.result) {
    entry.result->set_assignment(turn.id());
    entry.next.piece->records.reset();
  }
  return entry.result || entry.stale_in_a_row == kStaleUntilStruggling;
}

bool TaskBook::IsWorthwhile(const Turn& turn, bool has_gradient) const {
  const auto is_more_urgent = [&](const auto& other) {
    return other.second.idle() && other.second.next.version() < turn.version();
  };
  return entries_.contains(turn.id()) &&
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
