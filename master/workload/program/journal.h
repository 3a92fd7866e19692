#pragma once

#include <deque>
#include <optional>

#include "absl/status/statusor.h"
#include "proto/program.pb.h"

namespace shoal {

// Puts every change of a program's variables into one order, and keeps their version. Pure.
//
// A client stages a write on the partitions that it concerns, and then asks for it to be committed.
// So a write happens everywhere or nowhere, whenever its client dies, and its receipt makes a
// second commit harmless.
class Journal {
 public:
  Journal(const pb::TrainingSpec& training, pb::JournalState state)
      : training_(training), state_(std::move(state)) {}

  // Carries on from an earlier master's.
  Journal(const pb::TrainingSpec& training, const pb::JournalTail& inherited);

  const pb::JournalState& state() const { return state_; }

  // Declaring the same again changes nothing.
  absl::Status Declare(const pb::VariableSpec& spec);
  absl::StatusOr<pb::VariableFacts> Describe(const std::string& name) const;

  // Returns nothing unless that write has been committed.
  std::optional<pb::JournalState::Receipt> ReceiptOf(uint64_t client, int64_t number) const;

  // Sets the answer's verdict. In rounds, reports add up until EndRound().
  absl::Status Commit(uint64_t client, const pb::Question::Commit& commit, bool in_rounds,
                      pb::Answer& answer);
  void EndRound(int tickets);

  // Every partition has carried out the entries up to here.
  void OnFollowed(int64_t sequence);
  int64_t followed() const { return state_.sequence() - std::ssize(unfollowed_); }
  const std::deque<pb::JournalEntry>& unfollowed() const { return unfollowed_; }

 private:
  using Optimizers = google::protobuf::Map<std::string, pb::OptimizerSpec>;

  absl::Status Check(const pb::Question::Commit& commit) const;
  pb::Answer::Verdict Judge(const pb::Question::Commit& commit, pb::Answer& answer) const;
  void Report(const pb::Question::Commit& commit, bool in_rounds, pb::JournalEntry& entry);
  pb::JournalEntry::Step& AddStep(const Optimizers& optimizers, pb::JournalEntry& entry);
  pb::JournalEntry::Step& AddReportedStep(pb::JournalEntry& entry);
  pb::JournalEntry& Append();
  void GiveReceipt(const pb::CallId& id);
  // Has the newest entry say what it has changed, of the variables only for its step's and this
  // one.
  void DescribeChange(const std::string& variable = "");

  pb::TrainingSpec training_;
  pb::JournalState state_;
  std::deque<pb::JournalEntry> unfollowed_;
  bool has_told_whole_state_ = false;
};

}  // namespace shoal
