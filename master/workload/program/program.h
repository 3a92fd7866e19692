#pragma once

#include <map>
#include <memory>
#include <optional>

#include "master/workload/program/program_service.h"
#include "master/workload/workload.h"

namespace shoal {

// The workload of a custom job, whose workers run a user's program. It adds the program's
// variables, their journal and the workers' waits for each other to another workload, which
// supplies any tasks and decides when the job is done.
class Program final : public Workload {
 public:
  Program(JobState& job, Committer& committer, std::unique_ptr<Workload> tasks)
      : job_(job), committer_(committer), tasks_(std::move(tasks)), service_(job) {}

  std::optional<Placement::Policy> Advance(absl::Time now) override;
  void Persist(absl::Time now) override;
  Stage* stage() const override { return tasks_->stage(); }
  Answers TakeAnswers() override;
  std::optional<Poll> TakePoll(absl::Time now) override { return tasks_->TakePoll(now); }
  void OnPolled(absl::StatusOr<Polled>&& polled, absl::Time now) override {
    tasks_->OnPolled(std::move(polled), now);
  }
  void FillPsOrders(pb::PsOrders& orders) const override;
  uint64_t ps_orders_revision() const override;

  SaveNeeds save_needs() const override;
  void OnSaveBegun(SaveAttempt& save) override;
  void OnSaveCollected(pb::CommitRecord& next) override;
  void OnSaveCommitted() override;
  void OnPartitionsRecovered(bool rolled_back) override;
  void OnJournalInherited(const pb::JournalTail& journal, absl::Time now) override;
  void OnFallBack() override { tasks_->OnFallBack(); }

  absl::Status OnQuestion(pb::Question&& question) override;
  void RollBack(const pb::Rollback& request, const OnRolledBack& done) override {
    tasks_->RollBack(request, done);
  }
  void OnMemberGone(const Member& member, absl::Time now) override;
  void OnSupervision(const pb::Supervision& supervision) override;

  const char* Activity() const override { return tasks_->Activity(); }
  std::string Notice() const override { return tasks_->Notice(); }
  std::optional<bool> IsBehind() const override { return tasks_->IsBehind(); }
  void DescribeProgress(pb::JobStatus& status) const override;
  bool TakesTasks(const Member& worker) const override {
    return worker.report.worker().threads() > 0;
  }

 private:
  void CheckForSuccessor(absl::Time now);
  void CommitRestore(const pb::Checkpoint& checkpoint);
  const pb::JournalState& journal() const { return service_.journal().state(); }
  int64_t LastEntryToFollow() const;

  JobState& job_;
  Committer& committer_;
  const std::unique_ptr<Workload> tasks_;
  ProgramService service_;
  // The programs' requests that the save under way will satisfy.
  ProgramService::SaveRequests requests_in_save_;
  // The members that have disconnected, and when the others are to stop waiting for each.
  std::map<MemberId, absl::Time> disconnected_;
  std::optional<absl::Time> next_successor_check_;
};

}  // namespace shoal
