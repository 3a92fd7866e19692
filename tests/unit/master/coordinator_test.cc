#include "master/coordinator.h"

#include "lib/data/sources/indexer.h"
#include "lib/model/metrics.h"
#include "tests/support/jobs.h"
#include "tests/support/matchers.h"
#include "tests/support/memory_files.h"

namespace shoal {
namespace {

constexpr MemberId kWorker = 1;
constexpr MemberId kPs = 2;
constexpr uint64_t kRun = 7;

// Each split is one batch.
pb::Ledger LedgerOf(int batches) {
  pb::Ledger ledger;
  ledger.set_finished_below(batches);
  ledger.set_batches_below(batches);
  return ledger;
}

// A master that has just placed its one partition, and a worker and a ps whose reports the test
// writes. An epoch is 2 batches, and is evaluated.
class Rig {
 public:
  explicit Rig(const std::string& mode, const std::string& change = "backoffLimit=6")
      : job_(TestJob({"data.eval=[data.csv]", "ps.partitions=1", "checkpoint.everySeconds=0.001",
                      "training={batchSize: 1, batchesPerStep: 1}", "training.mode=" + mode,
                      change})) {
    files_.Put("data.csv", "label,x,id\n1,1,a\n2,2,b\n");
    master.emplace(ValueOf(TakeOver(output_, job_, Occasion::kStart, 1, "baseline", kRun)), now_);
    worker.set_threads(1);
    for (int file = 0; file < 2; ++file) {
      Report();
      pb::TaskResult& result = *worker.add_results();
      result.set_assignment(Work().id());
      *result.mutable_index() =
          ValueOf(IndexFile(files_, Work().index(), job_.spec(), Work().id(), [] { return true; }));
    }
    Report();
    FinishCommit();
    pb::PsReport::Partition& partition = *ps.add_partitions();
    partition.set_ownership(PsOrders().partitions(0).ownership());
    partition.set_state(pb::PsReport::Partition::SERVING);
    Report();
  }

  void Report(const std::vector<MemberId>& members = {kWorker, kPs}) {
    for (const MemberId id : members) {
      pb::Report report;
      report.mutable_identity()->set_instance(id);
      report.set_sequence(++sequence_);
      report.set_protocol(protocol);
      if (id == kWorker) *report.mutable_worker() = worker;
      if (id == kWorker && failure) *report.mutable_failure() = *failure;
      if (id == kPs) *report.mutable_ps() = ps;
      master->OnReport(report, now_);
    }
    Advance();
  }

  void ReportSaved(const pb::Ledger& ledger) {
    pb::PsReport::Save& save = *ps.mutable_save();
    save.Clear();
    save.set_attempt(PsOrders().save().attempt());
    save.set_finished(true);
    pb::PsReport::Saved& saved = *save.add_saved();
    *saved.mutable_ledger() = ledger;
    saved.set_version(ledger.finished_below());
    saved.set_is_base(PsOrders().save().parents().empty());
    const std::string name = Output::SnapshotName(0, 1, save.attempt());
    *saved.mutable_file() = ValueOf(ValueOf(output_.CreateSnapshot(name)).Finish());
    Report();
  }

  // The ps gets to that version, and its checkpoint is committed or refused.
  void TrainAndSave(int version) {
    ps.mutable_partitions(0)->set_version(version);
    *ps.mutable_ledger() = LedgerOf(version);
    Report();
    ReportSaved(ps.ledger());
    FinishCommit();
  }

  // The worker evaluates with that error, and the evaluation is committed or refused.
  void Evaluate(float error) {
    Tally tally({.task = Objective::Task::kRegression});
    tally.Add(std::vector{1 + error, 9 + error}, std::vector{1.0F, 9.0F}, {});
    pb::TaskResult& result = *worker.add_results();
    result.set_assignment(Work().id());
    pb::SliceSums& all = *result.mutable_evaluation()->add_slices();
    all.set_column(-1);
    all.set_records(tally.records());
    *all.add_tallies() = tally.ToProto();
    Report();
    FinishCommit();
  }

  void FailSave(bool is_outage) {
    pb::PsReport::Save& save = *ps.mutable_save();
    save.set_attempt(PsOrders().save().attempt());
    save.set_finished(true);
    save.set_error("cannot write");
    save.set_is_outage(is_outage);
    Report();
    now_ += absl::Seconds(1);
    Report();
  }

  void RemoveSnapshots() {
    for (const std::string& name : ValueOf(files_.List("out/checkpoints"))) {
      if (name.starts_with("snapshot-")) files_.Remove("out/checkpoints/" + name).IgnoreError();
    }
  }

  pb::CommitRecord Stored() const { return ValueOf(output_.Read()).commit_records.at(0); }
  absl::Status Verify(const pb::Checkpoint& checkpoint) const { return output_.Verify(checkpoint); }

  void FinishCommit() {
    master->OnCommitted(CarryOut(output_, std::exchange(commit_, std::nullopt).value()), now_);
    Advance();
  }

  // The commit is stored, but the master hears only that the storage is away.
  void LoseAnswerToCommit() {
    ValueOf(CarryOut(output_, std::exchange(commit_, std::nullopt).value()));
    master->OnCommitted(absl::UnavailableError("reset"), now_);
    now_ += absl::Seconds(2);
    Report();
  }

  void FailWorker() {
    failure.emplace().set_reason("ModelError");
    Report({kWorker});
  }

  void LosePs() { master->OnDisconnect(kPs, now_); }

  void Wait(absl::Duration duration, const std::vector<MemberId>& reporting = {kWorker}) {
    for (const absl::Time end = now_ + duration; now_ < end; now_ += absl::Milliseconds(100))
      Report(reporting);
  }

  // Another master takes the output, and this one finds out as it commits a checkpoint.
  void LoseOutputTo(uint64_t run) {
    ValueOf(TakeOver(output_, job_, Occasion::kMasterRestart, 2, "baseline", run));
    ps.mutable_partitions(0)->set_version(1);
    Report();
    ReportSaved(LedgerOf(1));
    FinishCommit();
  }

  bool is_committing() const { return commit_.has_value(); }
  const pb::PsOrders& PsOrders() { return orders_[kPs].ps(); }
  const pb::Assignment& Work() {
    const auto& all = orders_[kWorker].worker().assignments();
    return all.empty() ? pb::Assignment::default_instance() : all[0];
  }

  std::optional<Coordinator> master;
  pb::WorkerReport worker;
  std::optional<pb::Failure> failure;  // The worker's.
  pb::PsReport ps;
  pb::Protocol protocol = pb::PROTOCOL_CURRENT;

 private:
  void Advance() {
    Coordinator::Effects effects = master->Advance(now_ += absl::Milliseconds(1));
    for (const auto& [id, orders] : effects.orders) orders_[id] = orders;
    if (effects.commit) commit_ = effects.commit;
    if (effects.reads_output) master->OnOutputRead(output_.Read());
  }

  const pb::Job job_;
  MemoryFiles files_;
  const Output output_{files_, "out"};
  absl::Time now_;
  int64_t sequence_ = 0;
  std::map<MemberId, pb::Orders> orders_;
  std::optional<Commit> commit_;
};

TEST(CoordinatorTest, AMemberOfAnotherReleaseFailsTheJobAndGetsNoWork) {
  Rig rig("async");
  ASSERT_TRUE(rig.Work().has_train());
  rig.protocol = pb::PROTOCOL_UNSTATED;
  rig.Report({kWorker});
  EXPECT_EQ(rig.master->Status().reason(), "MixedReleases");
  EXPECT_FALSE(rig.Work().has_train());
}

TEST(CoordinatorTest, AnEpochEndsOnlyWithACommittedCheckpointWhoseOwnLedgersAreFull) {
  Rig rig("async");
  rig.ps.mutable_partitions(0)->set_version(1);
  rig.ps.mutable_ledger()->set_finished_below(1);
  rig.Report();
  const pb::Ledger pinned = rig.ps.ledger();

  // The epoch fills while that checkpoint is being written.
  rig.ps.mutable_partitions(0)->set_version(2);
  rig.ps.mutable_ledger()->set_finished_below(2);
  rig.ReportSaved(pinned);
  rig.FinishCommit();
  EXPECT_FALSE(rig.Work().has_evaluate());

  rig.ReportSaved(rig.ps.ledger());
  EXPECT_FALSE(rig.Work().has_evaluate());
  rig.FinishCommit();
  EXPECT_TRUE(rig.Work().has_evaluate());
}

TEST(CoordinatorTest, NoStepIsCommittedUntilEveryPartitionHasPinned) {
  Rig rig("sync");
  pb::PsReport::Partition& partition = *rig.ps.mutable_partitions(0);
  partition.set_staged(true);
  rig.Report();
  partition.set_version(1);
  partition.set_staged(false);
  rig.Report();
  ASSERT_TRUE(rig.PsOrders().has_save());

  partition.set_staged(true);
  rig.Report();
  EXPECT_EQ(rig.PsOrders().committed_version(), 1);
  rig.ps.mutable_save()->set_attempt(rig.PsOrders().save().attempt());
  rig.Report();
  EXPECT_EQ(rig.PsOrders().committed_version(), 2);
}

TEST(CoordinatorTest, AFailedJobSavesBatchesThatThePsHadYetToReport) {
  Rig rig("async");
  rig.FailWorker();
  ASSERT_FALSE(rig.master->ended());
  rig.ReportSaved(LedgerOf(1));
  rig.FinishCommit();

  const pb::JobStatus status = rig.master->Status();
  EXPECT_EQ(status.phase(), pb::JobStatus::Failed);
  EXPECT_EQ(status.reason(), "ModelError");
  EXPECT_EQ(status.checkpoint().model_version(), 1);
}

TEST(CoordinatorTest, AJobThatFailsWithNothingTrainedLeavesNoCheckpoint) {
  Rig rig("async");
  rig.FailWorker();
  rig.ReportSaved(LedgerOf(0));
  rig.Report();
  EXPECT_FALSE(rig.is_committing());
  EXPECT_EQ(rig.master->Status().reason(), "ModelError");
}

TEST(CoordinatorTest, AFailureOfFilesCountsOnlyForAnAssignmentThatIsStillHeld) {
  Rig rig("async");
  const Serial held = rig.Work().id();
  rig.failure.emplace().set_reason("StorageError");
  rig.failure->set_assignment(held - 1);
  rig.Report();
  ASSERT_EQ(rig.Work().id(), held);

  rig.failure->set_assignment(held);
  rig.Report();
  rig.ReportSaved(LedgerOf(0));
  rig.Report();
  EXPECT_EQ(rig.master->Status().reason(), "StorageError");
}

TEST(CoordinatorTest, AFailedJobDoesNotWaitForEverForAPs) {
  Rig rig("async");
  rig.LosePs();
  rig.FailWorker();
  rig.Wait(absl::Seconds(3));
  EXPECT_EQ(rig.master->Status().reason(), "ModelError");
}

TEST(CoordinatorTest, ACheckpointThatBuildsOnAFileThatIsGoneIsWrittenAfresh) {
  Rig rig("async");
  rig.TrainAndSave(1);
  rig.RemoveSnapshots();
  rig.TrainAndSave(2);
  EXPECT_EQ(rig.master->Status().checkpoint().model_version(), 1);
  EXPECT_FALSE(rig.Work().has_evaluate());

  rig.ReportSaved(LedgerOf(2));
  rig.FinishCommit();
  EXPECT_EQ(rig.Stored().checkpoint().version(), 2);
  EXPECT_THAT(rig.Verify(rig.Stored().checkpoint()), IsOk());
}

TEST(CoordinatorTest, ABestModelThatVanishesWhileItIsEvaluatedIsWrittenAfresh) {
  Rig rig("async", "training.earlyStopping={patience: 1}");
  rig.TrainAndSave(2);
  rig.RemoveSnapshots();
  rig.Evaluate(0.5);
  ASSERT_FALSE(rig.master->ended());
  rig.ReportSaved(LedgerOf(2));
  rig.FinishCommit();
  rig.FinishCommit();
  EXPECT_EQ(rig.master->Status().phase(), pb::JobStatus::Succeeded);
  EXPECT_EQ(rig.Stored().best().version(), 2);
  EXPECT_THAT(rig.Verify(rig.Stored().best()), IsOk());
}

TEST(CoordinatorTest, ABestModelThatVanishesLaterGivesWayToTheNext) {
  Rig rig("async", "training={batchSize: 1, epochs: 2, earlyStopping: {patience: 1}}");
  rig.TrainAndSave(2);
  rig.Evaluate(0.25);
  rig.RemoveSnapshots();
  rig.TrainAndSave(4);
  rig.ReportSaved(LedgerOf(4));
  rig.FinishCommit();
  rig.Evaluate(0.5);
  const pb::JobStatus status = rig.master->Status();
  EXPECT_EQ(status.best_model_version(), 4);
  EXPECT_THAT(status.message(), testing::HasSubstr("vanished"));
  EXPECT_THAT(rig.Verify(rig.Stored().best()), IsOk());
}

TEST(CoordinatorTest, AnOutageOfAnyLengthIsWaitedOutAndAFullDiskIsNot) {
  Rig rig("async");
  rig.ps.mutable_partitions(0)->set_version(2);
  *rig.ps.mutable_ledger() = LedgerOf(2);
  rig.Report();
  for (int second = 0; second < 600; ++second) rig.FailSave(/*is_outage=*/true);
  EXPECT_EQ(rig.master->Status().phase(), pb::JobStatus::Running);
  EXPECT_THAT(rig.master->Status().message(), testing::HasSubstr("cannot write"));
  EXPECT_EQ(std::ranges::count(rig.master->Events(), pb::Event::Warning, &pb::Event::type), 1);

  for (int second = 0; second < 3; ++second) rig.FailSave(/*is_outage=*/false);
  EXPECT_EQ(rig.master->Status().reason(), "StorageError");
}

TEST(CoordinatorTest, AMasterIsNotFencedByItsOwnCommitWhoseAnswerWasLost) {
  Rig rig("async");
  rig.ps.mutable_partitions(0)->set_version(2);
  *rig.ps.mutable_ledger() = LedgerOf(2);
  rig.Report();
  rig.ReportSaved(LedgerOf(2));
  rig.LoseAnswerToCommit();
  rig.ReportSaved(LedgerOf(2));
  rig.FinishCommit();
  EXPECT_FALSE(rig.master->fenced());
  EXPECT_TRUE(rig.Work().has_evaluate());
}

TEST(CoordinatorTest, AMasterWhoseAnswerWasLostIsStillFencedByASuccessor) {
  Rig rig("async");
  rig.ps.mutable_partitions(0)->set_version(1);
  rig.Report();
  rig.ReportSaved(LedgerOf(1));
  rig.LoseAnswerToCommit();
  rig.LoseOutputTo(kRun);
  EXPECT_TRUE(rig.master->fenced());
}

TEST(CoordinatorTest, AJobThatGetsNoFurtherSaysWhy) {
  Rig rig("async");
  EXPECT_EQ(rig.master->Status().message(), "");
  rig.Wait(absl::Seconds(31), {kWorker, kPs});
  EXPECT_THAT(rig.master->Status().message(), testing::HasSubstr("no worker has got further"));
  rig.TrainAndSave(1);
  EXPECT_EQ(rig.master->Status().message(), "");
  rig.LosePs();
  rig.Wait(absl::Seconds(4));
  EXPECT_EQ(rig.master->Status().message(), "waiting for a ps to join");
}

TEST(CoordinatorTest, AMasterExitsForAnotherOfItsOwnJob) {
  Rig rig("async");
  rig.LoseOutputTo(kRun);
  EXPECT_TRUE(rig.master->fenced());
  EXPECT_FALSE(rig.master->ended());
}

TEST(CoordinatorTest, AJobFailsWhenAnotherTakesItsOutput) {
  Rig rig("async");
  rig.LoseOutputTo(kRun + 1);
  EXPECT_FALSE(rig.master->fenced());
  EXPECT_EQ(rig.master->Status().reason(), "OutputInUse");
}

TEST(CoordinatorTest, ACheckpointThatIsDueWaitsForComingCopiesButNotForEver) {
  Rig rig("async", "checkpoint.everySeconds=1");
  rig.Wait(absl::Seconds(2), {kWorker, kPs});
  pb::Supervision supervision;  // The second ps has yet to join.
  supervision.mutable_replicas()->set_ps(2);
  supervision.mutable_replicas()->set_copies(2);
  rig.master->OnSupervision(supervision, absl::UnixEpoch());
  rig.ps.mutable_partitions(0)->set_version(1);
  rig.Wait(absl::Milliseconds(500), {kWorker, kPs});
  EXPECT_FALSE(rig.PsOrders().has_save());
  rig.Wait(absl::Seconds(1), {kWorker, kPs});
  EXPECT_TRUE(rig.PsOrders().has_save());
}

}  // namespace
}  // namespace shoal
