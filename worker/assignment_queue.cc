#include "worker/assignment_queue.h"

#include <algorithm>
#include <utility>

namespace shoal {
namespace {

constexpr int kStaleUntilStruggling = 8;

}  // namespace

std::optional<int64_t> WorkItem::version() const {
  const pb::Assignment& work = assignment();
  if (work.has_evaluate()) return work.evaluate().version();
  if (work.train().has_first_version()) return work.train().first_version() + batch;
  return std::nullopt;
}

WorkGroup BatchesFrom(const WorkItem& first, size_t count) {
  WorkGroup group = {first};
  while (group.size() < count && group.back().batch + 1 < first.assignment().train().batches())
    group.push_back({first.state, group.back().batch + 1});
  return group;
}

void AssignmentQueue::Update(const pb::WorkerOrders& orders) {
  batches_per_call_ = std::max(1, orders.batches_per_call());
  lag_ = orders.lag();
  if (orders.has_routes()) routes_ = std::make_shared<pb::Routes>(orders.routes());
  std::map<Serial, Entry> listed;
  for (const pb::Assignment& assignment : orders.assignments()) {
    if (auto known = entries_.extract(assignment.id())) {
      listed.insert(std::move(known));
    } else {
      listed[assignment.id()].next = {
          .state = std::make_shared<AssignmentState>(AssignmentState{assignment}),
          .batch = assignment.train().batch().index()};
    }
  }
  entries_ = std::move(listed);
}

std::shared_ptr<const pb::Routes> AssignmentQueue::routes() const {
  return routes_->owners().empty() ? nullptr : routes_;
}

WorkGroup AssignmentQueue::Take(size_t threads, size_t most_items) {
  most_items = std::min(most_items, batches_per_call_);
  Entry* best = nullptr;
  for (auto& [id, entry] : entries_) {
    if (entry.idle() && (best == nullptr || entry.Urgency() < best->Urgency())) best = &entry;
  }
  if (best == nullptr) return {};
  best->taken = true;
  WorkGroup group = {best->next};
  if (!best->next.assignment().has_train()) return group;
  if (!best->next.version())
    return best->stale_in_a_row > 0 ? group : BatchesFrom(best->next, most_items);

  const size_t most = std::min(most_items, (entries_.size() + threads - 1) / threads);
  for (auto& [id, entry] : entries_) {
    if (group.size() == most || !entry.idle() || entry.next.version() != best->next.version())
      continue;
    entry.taken = true;
    group.push_back(entry.next);
  }
  return group;
}

void AssignmentQueue::PutBack(const WorkGroup& group) {
  for (const WorkItem& item : group) {
    if (const auto found = entries_.find(item.id()); found != entries_.end()) {
      found->second.taken = false;
      found->second.is_put_back = item.assignment().has_ingest();
    }
  }
}

void AssignmentQueue::Fail(const WorkGroup& group, pb::Failure failure) {
  for (const WorkItem& item : group) {
    failure.set_assignment(item.id());
    if (const auto found = entries_.find(item.id()); found != entries_.end())
      found->second.failure = failure;
  }
}

std::optional<pb::Failure> AssignmentQueue::failure() const {
  for (const auto& [id, entry] : entries_) {
    if (entry.failure) return entry.failure;
  }
  return std::nullopt;
}

bool AssignmentQueue::Finish(const WorkGroup& group, std::vector<WorkOutcome> outcomes) {
  bool is_news = false;
  for (size_t i = 0; i < group.size(); ++i)
    is_news = Finish(group[i], std::move(outcomes[i])) || is_news;
  return is_news;
}

bool AssignmentQueue::Finish(const WorkItem& item, WorkOutcome outcome) {
  totals_.set_stale(totals_.stale() + outcome.totals.stale());
  totals_.set_duplicate(totals_.duplicate() + outcome.totals.duplicate());
  totals_.set_records(totals_.records() + outcome.totals.records());
  totals_.set_loss(totals_.loss() + outcome.totals.loss());
  totals_.set_weight(totals_.weight() + outcome.totals.weight());
  totals_.set_batches(totals_.batches() + outcome.totals.batches());
  totals_.set_lag(totals_.lag() + outcome.totals.lag());
  totals_.set_busy_seconds(totals_.busy_seconds() + outcome.totals.busy_seconds());
  totals_.set_waiting_seconds(totals_.waiting_seconds() + outcome.totals.waiting_seconds());

  totals_.set_ingesting_seconds(totals_.ingesting_seconds() + outcome.totals.ingesting_seconds());
  const auto found = entries_.find(item.id());
  if (found == entries_.end()) return false;
  Entry& entry = found->second;
  // A task has moved on if the first of its items has.
  if (std::exchange(entry.taken, false))
    entry.stale_in_a_row = outcome.totals.stale() > 0 ? entry.stale_in_a_row + 1 : 0;
  entry.next.batch = outcome.next;
  entry.result = std::move(outcome.result);
  if (entry.result) {
    entry.result->set_assignment(item.id());
    entry.next.state->records.reset();
    entry.next.state->evaluation.reset();
  }
  return entry.result || entry.stale_in_a_row == kStaleUntilStruggling;
}

bool AssignmentQueue::IsWorthwhile(const WorkGroup& group, bool has_gradient) const {
  const auto is_more_urgent = [&](const auto& other) {
    const Entry& entry = other.second;
    return entry.idle() && !entry.is_put_back && entry.next.version() < group.front().version();
  };
  return std::ranges::all_of(group,
                             [&](const WorkItem& item) { return entries_.contains(item.id()); }) &&
         (has_gradient || std::ranges::none_of(entries_, is_more_urgent));
}

void AssignmentQueue::Describe(pb::WorkerReport& report) const {
  report.set_routes_revision(routes_->revision());
  *report.mutable_totals() = totals_;
  for (const auto& [id, entry] : entries_) {
    if (entry.result) *report.add_results() = *entry.result;
    if (entry.stale_in_a_row >= kStaleUntilStruggling) report.add_struggling(id);
  }
}

}  // namespace shoal
