#include "master/coordinator.h"

#include "lib/data/sources/indexer.h"
#include "tests/support/jobs.h"
#include "tests/support/matchers.h"
#include "tests/support/memory_files.h"

namespace shoal {
namespace {

constexpr MemberId kWorker = 1;
constexpr MemberId kPs = 2;

// A master that has just placed its one partition, and a worker and a ps whose reports the test
// writes. An epoch is 2 batches, and is evaluated.
class Rig {
 public:
  explicit Rig(const std::string& mode) {
    files_.Put("data.csv", "label,x,id\n1,1,a\n2,2,b\n");
    const pb::Job job =
        TestJob({"data.eval=[data.csv]", "ps.partitions=1", "checkpoint.everySeconds=0.001",
                 "training={batchSize: 1, batchesPerStep: 1}", "training.mode=" + mode});
    master.emplace(ValueOf(TakeOver(output_, job, Occasion::kStart, 1, "baseline")), now_);
    worker.set_threads(1);
    for (int file = 0; file < 2; ++file) {
      Report();
      pb::TaskResult& result = *worker.add_results();
      result.set_assignment(Work().id());
      *result.mutable_index() =
          ValueOf(IndexFile(files_, Work().index(), job.spec(), Work().id(), [] { return true; }));
    }
    Report();
    FinishCommit();
    pb::PsReport::Partition& partition = *ps.add_partitions();
    partition.set_ownership(PsOrders().partitions(0).ownership());
    partition.set_state(pb::PsReport::Partition::SERVING);
    Report();
  }

  // Both members report.
  void Report() {
    for (const MemberId id : {kWorker, kPs}) {
      pb::Report report;
      report.mutable_identity()->set_instance(id);
      report.set_sequence(++sequence_);
      if (id == kWorker) *report.mutable_worker() = worker;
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
    Report();
  }

  void FinishCommit() {
    master->OnCommitted(CarryOut(output_, std::exchange(commit_, std::nullopt).value()), now_);
    Advance();
  }

  const pb::PsOrders& PsOrders() { return orders_[kPs].ps(); }
  const pb::Assignment& Work() {
    const auto& all = orders_[kWorker].worker().assignments();
    return all.empty() ? pb::Assignment::default_instance() : all[0];
  }

  std::optional<Coordinator> master;
  pb::WorkerReport worker;
  pb::PsReport ps;

 private:
  void Advance() {
    Coordinator::Effects effects = master->Advance(now_ += absl::Milliseconds(1));
    for (const auto& [id, orders] : effects.orders) orders_[id] = orders;
    if (effects.commit) commit_ = effects.commit;
  }

  MemoryFiles files_;
  const Output output_{files_, "out"};
  absl::Time now_;
  int64_t sequence_ = 0;
  std::map<MemberId, pb::Orders> orders_;
  std::optional<Commit> commit_;
};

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

}  // namespace
}  // namespace shoal
