// Plays the workers and ps of a large job to a real master. Each has a connection and a link of its
// own, and only pretends to train. It prints a line once all are at work, and then two of
// milliseconds: that each worker waited for its next task, and that the task of each worker which
// died meanwhile waited for another.
#include <iostream>
#include <latch>
#include <list>
#include <mutex>
#include <thread>

#include "absl/flags/flag.h"
#include "absl/flags/parse.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "lib/base/clock.h"
#include "lib/base/status.h"
#include "lib/data/sources/indexer.h"
#include "lib/member/master_link.h"
#include "lib/net/token.h"
#include "lib/store/ledger.h"

ABSL_FLAG(std::string, master, "", "its gRPC address");
ABSL_FLAG(int, workers, 1000, "");
ABSL_FLAG(int, ps, 64, "");
ABSL_FLAG(double, rate, 100'000, "the records that each worker trains in a second");
ABSL_FLAG(absl::Duration, watch, absl::Seconds(60), "how long to measure for");

namespace shoal {
namespace {

std::string TokenOfJob() {
  const char* token = std::getenv(kTokenVariable);
  return token == nullptr ? "" : token;
}

constexpr int kDeaths = 10;
constexpr int64_t kRecordsInFile = 32'000'000;
constexpr absl::Duration kBusyPsReportsEvery = absl::Milliseconds(200);

// What the stand-ins know together.
struct Cast {
  std::mutex mutex;
  std::optional<Ledger> ledger;  // Of every partition.
  std::vector<absl::Duration> waits;
  std::map<int64_t, absl::Time> orphaned;  // By split: when its worker died.
  std::vector<absl::Duration> orphans_waits;
  std::latch at_work{absl::GetFlag(FLAGS_workers)};
};

class StandIn : public MasterLink::Member {
 public:
  StandIn(const std::string& name, Cast& cast)
      : cast_(cast), link_({name, absl::GetFlag(FLAGS_master), TokenOfJob()}) {}

  std::jthread Start() {
    return std::jthread([this](const std::stop_token& halt) {
      SHOAL_CHECK(link_.Run(*this, absl::InfiniteDuration(), halt).ok());
    });
  }

 protected:
  absl::Status Configure(uint64_t /*job_id*/, const pb::Setup& setup) override {
    spec_ = setup.spec();
    const std::scoped_lock lock(cast_.mutex);
    if (setup.has_blueprint() && !cast_.ledger) cast_.ledger.emplace();
    return absl::OkStatus();
  }

  Cast& cast_;
  MasterLink link_;
  pb::JobSpec spec_;
};

class Worker final : public StandIn {
 public:
  using StandIn::StandIn;

  // Once its thread has ended.
  void Die() {
    const std::scoped_lock lock(cast_.mutex);
    if (!finished_) cast_.orphaned[work_.train().batch().split()] = Now();
  }

 private:
  absl::Duration TimeForTask() const {
    const int batches = work_.train().batches() - work_.train().batch().index();
    return absl::Seconds(batches * spec_.training().batch_size() / absl::GetFlag(FLAGS_rate));
  }

  void Obey(const pb::Orders& orders) override {
    if (orders.worker().has_routes()) routes_revision_ = orders.worker().routes().revision();
    if (orders.worker().assignments().empty() || orders.worker().assignments(0).id() == work_.id())
      return;
    work_ = orders.worker().assignments(0);
    began_ = Now();
    if (finished_) {
      const std::scoped_lock lock(cast_.mutex);
      cast_.waits.push_back(began_ - *std::exchange(finished_, std::nullopt));
      if (const auto orphan = cast_.orphaned.extract(work_.train().batch().split()))
        cast_.orphans_waits.push_back(began_ - orphan.mapped());
    } else if (work_.has_train()) {
      // So that they do not all finish together.
      began_ -= TimeForTask() * Random(link_.id()).Uniform();
      cast_.at_work.count_down();
    }
    link_.ReportWithin(work_.has_train() ? began_ + TimeForTask() - Now() : absl::ZeroDuration());
  }

  void Describe(pb::Report& report) override {
    pb::WorkerReport& worker = *report.mutable_worker();
    worker.set_threads(1);
    worker.set_routes_revision(routes_revision_);
    if (work_.id() == 0) return;
    const double done = work_.has_train() ? absl::FDivDuration(Now() - began_, TimeForTask()) : 1;
    if (work_.has_train()) Train(std::min(done, 1.0));
    if (done < 1) return link_.ReportWithin((1 - done) * TimeForTask());
    pb::TaskResult& result = *worker.add_results();
    result.set_assignment(work_.id());
    if (work_.has_index()) *result.mutable_index() = StretchedIndex();
    if (work_.has_train() && !finished_) finished_ = Now();
  }

  void Train(double share) {
    const std::scoped_lock lock(cast_.mutex);
    Ledger& ledger = cast_.ledger.value();
    BatchId batch = BatchId::From(work_.train().batch());
    const int batches = work_.train().batches();
    const double until = batch.index + share * (batches - batch.index);
    while ((batch.index = ledger.NextIn(batch.split)) < until) {
      ledger.Record(batch, /*ends_split=*/batch.index + 1 == batches, spec_.training().batch_size(),
                    /*skipped=*/0);
    }
  }

  // Nobody reads the records, so a small file can pass for a large one.
  pb::FileIndex StretchedIndex() const {
    pb::FileIndex index =
        IndexFile(LocalFileSystem(), work_.index(), spec_, work_.id(), [] { return true; }).value();
    index.set_records(kRecordsInFile);
    index.mutable_label()->set_count(kRecordsInFile);
    index.mutable_mark_offsets()->Resize(kRecordsInFile / kRecordsPerMark, index.file().size());
    index.mutable_mark_checksums()->Resize(kRecordsInFile / kRecordsPerMark + 1, UINT32_MAX);
    index.mutable_mark_lines()->Resize(kRecordsInFile / kRecordsPerMark, index.lines());
    return index;
  }

  Serial routes_revision_ = 0;
  pb::Assignment work_;
  absl::Time began_;
  std::optional<absl::Time> finished_;
};

class Ps final : public StandIn {
 public:
  using StandIn::StandIn;

 private:
  void Obey(const pb::Orders& orders) override { orders_ = orders.ps(); }

  void Describe(pb::Report& report) override {
    pb::PsReport& ps = *report.mutable_ps();
    ps.set_address(report.identity().name());
    link_.ReportWithin(kBusyPsReportsEvery);
    const std::scoped_lock lock(cast_.mutex);
    if (!cast_.ledger) return;
    *ps.mutable_ledger() = cast_.ledger->ToProto();
    for (const pb::PsOrders::Partition& order : orders_.partitions()) {
      pb::PsReport::Partition& partition = *ps.add_partitions();
      partition.set_id(order.id());
      partition.set_ownership(order.ownership());
      partition.set_state(pb::PsReport::Partition::SERVING);
      partition.set_version(cast_.ledger->batches());
    }
  }

  pb::PsOrders orders_;
};

void Play() {
  Cast cast;
  std::list<Ps> ps;
  std::list<Worker> workers;
  std::list<std::jthread> threads;
  for (int i = 0; i < absl::GetFlag(FLAGS_ps); ++i)
    threads.push_back(ps.emplace_back(absl::StrCat("ps-", i), cast).Start());
  for (int i = 0; i < absl::GetFlag(FLAGS_workers); ++i)
    threads.push_back(workers.emplace_back(absl::StrCat("worker-", i), cast).Start());
  cast.at_work.wait();
  std::cout << "at work\n" << std::flush;
  for (int death = 0; death < kDeaths; ++death) {
    threads.pop_back();
    workers.back().Die();
    workers.pop_back();
    absl::SleepFor(absl::GetFlag(FLAGS_watch) / kDeaths);
  }
  const std::scoped_lock lock(cast.mutex);
  for (const auto* waits : {&cast.waits, &cast.orphans_waits}) {
    for (const absl::Duration wait : *waits) std::cout << absl::ToDoubleMilliseconds(wait) << ' ';
    std::cout << '\n' << std::flush;
  }
}

}  // namespace
}  // namespace shoal

int main(int argc, char** argv) {
  absl::ParseCommandLine(argc, argv);
  shoal::AllowManyConnections();
  shoal::Play();
}
