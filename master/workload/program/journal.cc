#include "master/workload/program/journal.h"

#include <algorithm>

#include "lib/base/status.h"
#include "lib/base/text.h"
#include "lib/model/optimizer.h"
#include "lib/variables/journal_state.h"
#include "lib/variables/variable_store.h"

namespace shoal {
namespace {

using Request = pb::Question::Commit;

using Slot = pb::VariableFacts::Slot;

Slot& NoteSlot(const std::string& name, Type type, pb::VariableFacts& facts) {
  const auto known = std::ranges::find(*facts.mutable_slots(), name, &Slot::name);
  Slot& slot = known == facts.mutable_slots()->end() ? *facts.add_slots() : *known;
  slot.set_name(name);
  slot.set_type(ToProto(type));
  return slot;
}

// The capacity of a hashed variable is only a hint.
std::string DescribeWithoutCapacity(pb::VariableSpec spec) {
  if (spec.kind() != pb::VariableSpec::INDEXED) spec.set_shape(0, 0);
  return Describe(spec);
}

}  // namespace

// The checkpoint may be from a history that was given up, and have as many entries as this one.
// With one more entry, this one cannot be taken for saved.
Journal::Journal(const pb::TrainingSpec& training, const pb::JournalTail& inherited)
    : training_(training),
      state_(inherited.state()),
      unfollowed_(inherited.entries().begin(), inherited.entries().end()) {
  if (state_.sequence() == 0) return;
  Append().set_resets_unsaved(true);
  DescribeChange();
}

absl::Status Journal::Declare(const pb::VariableSpec& spec) {
  SHOAL_RETURN_IF_ERROR(CheckSpec(spec));
  if (const auto known = state_.variables().find(spec.name()); known != state_.variables().end()) {
    if (DescribeWithoutCapacity(known->second.spec()) == DescribeWithoutCapacity(spec))
      return absl::OkStatus();
    return Invalid("the variable %s is %s, and cannot be declared as %s", Quoted(spec.name()),
                   shoal::Describe(known->second.spec()), shoal::Describe(spec));
  }
  *(*state_.mutable_variables())[spec.name()].mutable_spec() = *Append().mutable_declare() = spec;
  DescribeChange(spec.name());
  return absl::OkStatus();
}

absl::StatusOr<pb::VariableFacts> Journal::Describe(const std::string& name) const {
  if (state_.variables().contains(name)) return state_.variables().at(name);
  std::vector<std::string> names;
  for (const auto& [known, facts] : state_.variables()) names.push_back(known);
  std::ranges::sort(names);
  return Error(absl::StatusCode::kNotFound, "there is no variable %s; %s", Quoted(name),
               names.empty() ? "none has been declared" : Suggestion(name, names));
}

std::optional<pb::JournalState::Receipt> Journal::ReceiptOf(uint64_t client, int64_t number) const {
  const auto found = state_.receipts().find(client);
  if (found == state_.receipts().end() || found->second.number() < number) return std::nullopt;
  return found->second;
}

absl::Status Journal::Commit(uint64_t client, const Request& commit, bool in_rounds,
                             pb::Answer& answer) {
  SHOAL_RETURN_IF_ERROR(Check(commit));
  answer.set_verdict(Judge(commit, answer));
  if (answer.verdict() != pb::Answer::ACCEPTED) return absl::OkStatus();
  pb::VariableFacts* facts =
      commit.variable().empty() ? nullptr : &state_.mutable_variables()->at(commit.variable());
  if (commit.kind() == Request::INITIALIZE && facts->initialized()) return absl::OkStatus();

  pb::JournalEntry& entry = Append();
  entry.mutable_write()->set_client(client);
  entry.mutable_write()->set_number(commit.write());
  *entry.mutable_staged_on() = commit.staged_on();
  if (commit.kind() == Request::INITIALIZE || commit.kind() == Request::REINITIALIZE) {
    facts->set_initialized(true);
    facts->clear_steps();
    facts->clear_slots();
  } else if (commit.kind() == Request::REPORT) {
    Report(commit, in_rounds, entry);
  } else if (commit.kind() == Request::APPLY) {
    AddStep(commit.optimizers(), entry).set_aside(true);
  } else if (!commit.mark().empty()) {
    NoteSlot(commit.mark(), Type::kInt64, *facts).set_is_mark(true);
  }
  GiveReceipt(entry.write());
  for (const pb::CallId& id : commit.on_behalf_of()) GiveReceipt(id);
  DescribeChange(commit.variable());
  return absl::OkStatus();
}

absl::Status Journal::Check(const Request& commit) const {
  if (!commit.variable().empty() || !commit.mark().empty() ||
      commit.kind() == Request::INITIALIZE || commit.kind() == Request::REINITIALIZE)
    SHOAL_RETURN_IF_ERROR(Describe(commit.variable()).status());
  if (!std::ranges::is_sorted(commit.staged_on()))
    return Invalid("the partitions of a write must be in order");
  for (const auto& [name, optimizer] : commit.optimizers())
    SHOAL_RETURN_IF_ERROR(Describe(name).status());
  if (commit.kind() == Request::REPORT &&
      (commit.version() > state_.version() || commit.version() < 0)) {
    return Invalid("the gradients are of version %d, but the model is at version %d",
                   commit.version(), state_.version());
  }
  return absl::OkStatus();
}

pb::Answer::Verdict Journal::Judge(const Request& commit, pb::Answer& answer) const {
  for (const pb::CallId& id : commit.on_behalf_of()) {
    if (ReceiptOf(id.client(), id.number())) *answer.add_done() = id;
  }
  if (!answer.done().empty()) return pb::Answer::PARTLY_DONE;
  if (commit.staged_at() + kLongestStaging <= state_.sequence()) return pb::Answer::STAGE_AGAIN;
  const bool is_bounded =
      training_.mode() == pb::TrainingSpec::sync || training_.has_max_staleness();
  const bool is_stale = commit.kind() == Request::REPORT && is_bounded &&
                        commit.version() + training_.max_staleness() < state_.version();
  return is_stale ? pb::Answer::STALE : pb::Answer::ACCEPTED;
}

void Journal::Report(const Request& commit, bool in_rounds, pb::JournalEntry& entry) {
  state_.mutable_reported()->insert(commit.optimizers().begin(), commit.optimizers().end());
  state_.set_reports(state_.reports() + 1);
  const int needed = training_.mode() == pb::TrainingSpec::sync ? training_.batches_per_step() : 1;
  if (in_rounds || state_.reports() < needed) return;
  const int64_t lag = state_.version() - commit.version();
  pb::JournalEntry::Step& step = AddReportedStep(entry);
  step.set_dense_divisor(needed);
  if (training_.sparse_reduction() == pb::TrainingSpec::mean) step.set_sparse_divisor(needed);
  if (training_.scale_by_staleness()) step.set_rate_divisor(std::max<int64_t>(1, lag));
}

void Journal::EndRound(int tickets) {
  if (state_.reports() == 0) return;
  pb::JournalEntry::Step& step = AddReportedStep(Append());
  step.set_dense_divisor(tickets);
  step.set_sparse_divisor(tickets);
  DescribeChange();
}

pb::JournalEntry::Step& Journal::AddReportedStep(pb::JournalEntry& entry) {
  pb::JournalEntry::Step& step = AddStep(state_.reported(), entry);
  state_.clear_reported();
  state_.clear_reports();
  state_.set_version(state_.version() + 1);
  return step;
}

pb::JournalEntry::Step& Journal::AddStep(const Optimizers& optimizers, pb::JournalEntry& entry) {
  pb::JournalEntry::Step& step = *entry.mutable_step();
  step.set_dense_divisor(1);
  step.set_sparse_divisor(1);
  step.set_rate_divisor(1);
  *step.mutable_optimizers() = optimizers;
  for (const auto& [name, optimizer] : optimizers) {
    pb::VariableFacts& facts = state_.mutable_variables()->at(name);
    (*step.mutable_steps())[name] = facts.steps();
    facts.set_steps(facts.steps() + 1);
    const std::span<const char* const> slots = SlotNamesOf(optimizer);
    for (size_t i = 0; i < slots.size(); ++i)
      NoteSlot(slots[i], SlotTypeOf(optimizer, TypeFrom(facts.spec().type())), facts)
          .set_first_value(FirstValueOfSlot(optimizer, i));
  }
  return step;
}

pb::JournalEntry& Journal::Append() {
  state_.set_sequence(state_.sequence() + 1);
  unfollowed_.emplace_back().set_sequence(state_.sequence());
  return unfollowed_.back();
}

void Journal::GiveReceipt(const pb::CallId& id) {
  pb::JournalState::Receipt& receipt = (*state_.mutable_receipts())[id.client()];
  receipt.set_number(id.number());
  receipt.set_sequence(state_.sequence());
  receipt.set_version(state_.version());
  (*unfollowed_.back().mutable_change()->mutable_receipts())[id.client()] = receipt;
  TrimReceipts(state_);
}

void Journal::DescribeChange(const std::string& variable) {
  pb::JournalEntry& entry = unfollowed_.back();
  pb::JournalState& change = *entry.mutable_change();
  if (!std::exchange(has_told_whole_state_, true)) {
    change = state_;
    return;
  }
  CopyHead(state_, change);
  auto& changed = *change.mutable_variables();
  if (!variable.empty()) changed[variable] = state_.variables().at(variable);
  for (const auto& [name, steps] : entry.step().steps())
    changed[name] = state_.variables().at(name);
}

void Journal::OnFollowed(int64_t sequence) {
  while (!unfollowed_.empty() && unfollowed_.front().sequence() <= sequence)
    unfollowed_.pop_front();
}

}  // namespace shoal
