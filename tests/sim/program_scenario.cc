// A program's job. Each worker process has a count of its own, with a copy in every partition, and
// each of its writes adds 1 to all copies. Nobody else changes that count, so the process always
// knows what it must read, and what a checkpoint may hold.
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "lib/spec/member_name.h"
#include "sdk/client/connection.h"
#include "serve/saved_variable.h"
#include "tests/sim/counting_sub_model.h"
#include "tests/sim/program_node.h"
#include "tests/sim/scenario.h"
#include "tests/support/jobs.h"

namespace shoal::sim {
namespace {

constexpr const char* kCounts = "counts";
constexpr const char* kServerGroup = "side";

struct ProgramRecipe {
  explicit ProgramRecipe(World& world)
      : partitions(world.Between(1, 4)),
        phases(world.Between(1, 3)),
        writes_per_phase(world.Between(1, 2)),
        reports(world.Chance(0.3)),
        restores(world.Chance(0.2)),
        servers(world.Chance(0.4) ? world.Between(1, 2) : 0),
        window(world.Between(0, 2)),
        settings{
            absl::StrCat("ps.partitions=", partitions),
            absl::StrCat("ps.replicas=", world.Between(1, std::min(3, partitions))),
            absl::StrCat("ps.copies=", world.Between(1, 2)),
            absl::StrCat("worker.replicas=", world.Between(1, 3)),
            absl::StrCat("checkpoint.everySeconds=", world.Chance(0.7) ? 0.3 : 60),
            // Damage needs an intact checkpoint before it, and after a restore two share files.
            absl::StrCat("checkpoint.keep=", !restores && world.Chance(0.2) ? 1000 : 1)} {
    if (servers > 0) {
      settings.push_back(absl::StrFormat("modelServers=[{name: %s, replicas: %d, command: [x]}]",
                                         kServerGroup, servers));
    }
  }

  int partitions;
  int phases;
  int writes_per_phase;
  bool reports;   // It writes gradients within a bounded staleness, or else sums between barriers.
  bool restores;  // A worker takes the job back to a checkpoint, once.
  int servers;
  int window;
  std::vector<std::string> settings;
};

// What is known of one worker process.
struct Writer {
  std::string name;
  Ids keys;  // Of its count's copies.
  Serial era = 0;
  int count = 0;
  int most_begun = 0;
  int saved = 0;                              // In the last checkpoint that was committed.
  std::set<int> ever_saved = {0};             // In any that a master has written or inherited.
  std::set<std::pair<Serial, int>> arrivals;  // At barriers: each era and phase.
  bool was_lost = false;                      // A master has gone on without it.
  bool has_closed = false;
};

absl::StatusOr<int> AgreedCount(const std::vector<double>& copies) {
  if (std::ranges::count(copies, copies[0]) == std::ssize(copies))
    return static_cast<int>(copies[0]);
  return Invalid("a write is on some partitions only, which count %s", absl::StrJoin(copies, ", "));
}

// The job, and the checks that need to know about all of its processes.
class ProgramJob {
 public:
  explicit ProgramJob(World& simulated) : world(simulated), recipe(simulated) {}

  absl::StatusOr<EventTypes> Run();

  // Whether the job may have gone back behind its last checkpoint.
  bool MayHaveLostSaves() const { return has_restored || cluster_->has_damage(); }

  bool MustLoseNothing() const { return cluster_->must_lose_nothing; }

  // Whether a barrier must wait for it. None waits for a process that was lost or replaced.
  bool IsAwaited(const Writer& writer) const {
    return !writer.was_lost && std::ranges::count_if(writers, [&](const auto& other) {
                                 return IndexIn(other.second.name) == IndexIn(writer.name);
                               }) == 1;
  }

  World& world;
  const ProgramRecipe recipe;
  std::map<int, Writer> writers;  // By pid.
  bool has_restored = false;
  bool has_inherited = false;  // Some master has carried on with the journal of an earlier one.

 private:
  absl::Status RunProcess(ProgramNode& node);
  absl::Status OnEvent(const pb::Event& event);
  absl::StatusOr<std::map<int, int>> CheckedCountsIn(const SavedModel& model) const;

  std::optional<Cluster> cluster_;  // Last, since its programs use the rest until it is gone.
};

// The program of one worker process.
class CountingProgram {
 public:
  CountingProgram(ProgramJob& job, ProgramNode& node, Client& client)
      : job_(job),
        recipe_(job.recipe),
        node_(node),
        client_(client),
        own_(job.writers.at(node.pid)) {}

  absl::Status Run() {
    absl::Status status = RunInEra(/*least=*/0);
    while (IsRestored(status)) {
      const int saved = own_.saved;
      // A master that has been replaced may go on offering the era that is over.
      if (!client_.Reconnect().ok() || session().era() == own_.era) return absl::CancelledError();
      status = RunInEra(saved);
    }
    return status;
  }

 private:
  Session& session() const { return client_.connection().session(); }
  void Think() { node_.Sleep(job_.world.UpTo(job_.world.Chance(0.1) ? kLease : kLease / 10)); }

  absl::Status RunInEra(int least) {
    own_.era = session().era();
    SHOAL_ASSIGN_OR_RETURN(counts_,
                           client_.Declare({kCounts, Type::kFloat32, {0}, Kind::kHashed64}));
    const int acknowledged = own_.count;
    SHOAL_ASSIGN_OR_RETURN(own_.count, ReadCount());
    if (job_.MustLoseNothing() && own_.count != acknowledged)
      return Invalid("%d writes were acknowledged, but a new era has %d", acknowledged, own_.count);
    job_.world.Note("%s (pid %d) begins era %x at %d", own_.name, node_.pid, own_.era, own_.count);
    const bool is_possible = own_.ever_saved.contains(own_.count) ||
                             (job_.has_inherited && own_.count <= own_.most_begun);
    if (!is_possible || (own_.count < least && !job_.MayHaveLostSaves()))
      return Invalid("it is back at %d writes, but the checkpoint has %d", own_.count, least);
    if (recipe_.servers > 0) {
      SHOAL_ASSIGN_OR_RETURN(RemoteModel remote, RemoteModel::Open(client_, kServerGroup));
      SHOAL_ASSIGN_OR_RETURN(passes_, remote_.emplace(std::move(remote)).Forward(ServedIds()));
    }
    for (int phase = 0; phase < recipe_.phases; ++phase) SHOAL_RETURN_IF_ERROR(RunPhase(phase));
    SHOAL_RETURN_IF_ERROR(client_.Close());
    own_.has_closed = true;
    return CheckIsSaved();
  }

  absl::Status RunPhase(int phase) {
    while (own_.count < (phase + 1) * recipe_.writes_per_phase) {
      if (recipe_.reports) SHOAL_RETURN_IF_ERROR(client_.EnterStep(/*staleness=*/1));
      if (remote_) SHOAL_RETURN_IF_ERROR(PassBackward());
      SHOAL_RETURN_IF_ERROR(AddOne());
      if (recipe_.restores && has_saved_ && !std::exchange(job_.has_restored, true))
        SHOAL_RETURN_IF_ERROR(Restore());
    }
    if (!recipe_.reports) SHOAL_RETURN_IF_ERROR(PassBarrier(phase));
    if (!job_.world.Chance(recipe_.restores && !has_saved_ ? 1 : 0.1)) return absl::OkStatus();
    SHOAL_RETURN_IF_ERROR(client_.Save("named"));
    has_saved_ = true;
    return CheckIsSaved();
  }

  absl::Status AddOne() {
    own_.most_begun = std::max(own_.most_begun, own_.count + 1);
    if (recipe_.reports) {
      Gradients gradients;
      gradients.Add(kCounts, own_.keys, Filled(own_.keys.size(), -1));
      SHOAL_RETURN_IF_ERROR(client_.Report(gradients, SgdAtRateOne(), /*version=*/0).status());
    } else {
      SHOAL_RETURN_IF_ERROR(counts_.Add(own_.keys, Filled(own_.keys.size(), 1)));
    }
    ++own_.count;
    if (job_.world.Chance(0.7))
      Think();  // The job may go back meanwhile, and then the read must fail.
    SHOAL_ASSIGN_OR_RETURN(const int count, ReadCount());
    if (count == own_.count) return absl::OkStatus();
    return Invalid("%d writes were acknowledged, but it reads %d", own_.count, count);
  }

  absl::StatusOr<int> ReadCount() {
    const Client::Rows rows{kCounts, own_.keys};
    SHOAL_ASSIGN_OR_RETURN(const Client::Pulled pulled, client_.Pull({&rows, 1}));
    if (!recipe_.reports && pulled.version != 0)
      return Invalid("a partition is at version %d, though nothing was reported", pulled.version);
    return AgreedCount(pulled.values[0].ToDoubles());
  }

  std::vector<int64_t> ServedIds() const {
    const int64_t first = int64_t{3} * node_.pid;
    return {first, first + 1, first + 2};
  }

  absl::Status PassBackward() {
    SHOAL_RETURN_IF_ERROR(remote_->Backward(ServedIds(), Filled(passes_.size(), -1)));
    for (float& passes : passes_.mutable_values<float>()) ++passes;
    SHOAL_ASSIGN_OR_RETURN(const Tensor found, remote_->Forward(ServedIds()));
    if (found == passes_) return absl::OkStatus();
    return Invalid("the model servers have applied %s passes, and not %s", found.ToString(),
                   passes_.ToString());
  }

  absl::Status PassBarrier(int phase) {
    std::vector<const Writer*> at_work;
    for (const auto& [pid, writer] : job_.writers) {
      if (writer.era == own_.era) at_work.push_back(&writer);
    }
    own_.arrivals.emplace(own_.era, phase);
    SHOAL_RETURN_IF_ERROR(client_.Barrier(std::to_string(phase)));
    if (session().job_state().is_late()) return absl::OkStatus();  // A latecomer may pass alone.
    for (const Writer* other : at_work) {
      if (!other->arrivals.contains({own_.era, phase}) && job_.IsAwaited(*other))
        return Invalid("it has passed barrier %d, which %s has yet to reach", phase, other->name);
    }
    return absl::OkStatus();
  }

  absl::Status Restore() {
    const absl::Status restored = client_.Restore();
    if (absl::IsDataLoss(restored)) return absl::OkStatus();  // The disk has failed, at no cost.
    if (absl::IsInvalidArgument(restored)) return absl::CancelledError();  // As in RunProcess().
    return restored.ok() ? absl::AbortedError("it has restored") : restored;
  }

  absl::Status CheckIsSaved() const {
    if (own_.ever_saved.contains(own_.count) || job_.MayHaveLostSaves()) return absl::OkStatus();
    return Invalid("its %d writes are said to be saved, but the checkpoint has %d", own_.count,
                   own_.saved);
  }

  ProgramJob& job_;
  const ProgramRecipe& recipe_;
  ProgramNode& node_;
  Client& client_;
  Writer& own_;
  Variable counts_;
  std::optional<RemoteModel> remote_;
  Tensor passes_;  // What the model servers must have for ServedIds().
  bool has_saved_ = false;
};

absl::Status ProgramJob::RunProcess(ProgramNode& node) {
  if (node.role == Role::kModelServer) {
    const Batching batching{.window = recipe.window};
    return node.Serve(
        {kServerGroup, std::make_shared<CountingSubModel>(), SgdAtRateOne(), batching, batching});
  }
  Writer& writer = writers[node.pid] = {.name = node.name};
  for (int partition = 0; partition < recipe.partitions; ++partition)
    writer.keys.emplace_back(KeysIn(partition, recipe.partitions, node.pid).back());
  absl::StatusOr<Client> client = node.Connect();
  // A master refuses a worker that it does not expect, as it may while the job is being scaled.
  return client.ok() ? CountingProgram(*this, node, *client).Run() : absl::CancelledError();
}

absl::Status ProgramJob::OnEvent(const pb::Event& event) {
  if (event.type() == pb::Event::Lost || event.type() == pb::Event::Left) {
    for (auto& [pid, writer] : writers)
      writer.was_lost = writer.was_lost || event.message().starts_with(writer.name + " ");
  }
  has_inherited = has_inherited || event.message().starts_with("the ps have kept");
  const bool is_committed = event.type() == pb::Event::Checkpointed;
  if (!is_committed && event.type() != pb::Event::MasterStarted) return absl::OkStatus();

  const Output output(world.disk(), "out");
  SHOAL_ASSIGN_OR_RETURN(const Output::Contents contents, output.Read());
  if (!contents.commit_records.front().has_checkpoint()) return absl::OkStatus();
  const absl::StatusOr<SavedModel> model =
      SavedModel::LoadFrom(output, contents.commit_records.front());
  if (!model.ok()) return cluster_->has_damage() ? absl::OkStatus() : model.status();
  SHOAL_ASSIGN_OR_RETURN(const auto counts, CheckedCountsIn(*model));
  for (const auto& [pid, count] : counts) {
    writers.at(pid).ever_saved.insert(count);
    if (is_committed) writers.at(pid).saved = count;
  }
  return absl::OkStatus();
}

// By pid. An error unless the checkpoint is of one journal entry.
absl::StatusOr<std::map<int, int>> ProgramJob::CheckedCountsIn(const SavedModel& model) const {
  const pb::JournalState& journal = model.commit_record().checkpoint().journal();
  for (const Partition& partition : model.partitions()) {
    if (partition.variables().sequence() != journal.sequence()) {
      return Invalid("a checkpoint of journal entry %d has a partition at entry %d",
                     journal.sequence(), partition.variables().sequence());
    }
  }
  std::map<Id, double> rows;
  if (journal.variables().contains(kCounts)) {
    const SavedVariable saved = Gather(model, journal.variables().at(kCounts));
    for (size_t row = 0; row < saved.keys.size(); ++row) rows[saved.keys[row]] = saved.values[row];
  }
  std::map<int, int> counts;
  int total = 0;
  for (const auto& [pid, writer] : writers) {
    std::vector<double> copies;
    copies.reserve(writer.keys.size());
    for (const Id key : writer.keys) copies.push_back(rows[key]);
    SHOAL_ASSIGN_OR_RETURN(counts[pid], AgreedCount(copies));
    total += counts[pid];
  }
  if (recipe.reports && journal.version() != total)
    return Invalid("a checkpoint of version %d holds %d reports", journal.version(), total);
  return counts;
}

absl::StatusOr<EventTypes> ProgramJob::Run() {
  world.Note("a program with %d phases of %d %s, with %s", recipe.phases, recipe.writes_per_phase,
             recipe.reports ? "reports" : "sums", absl::StrJoin(recipe.settings, " "));
  Cluster& cluster = cluster_.emplace(world, ProgramJobWith(recipe.settings),
                                      Program(std::bind_front(&ProgramJob::RunProcess, this)));
  cluster.on_event = [&](const pb::Event& event) { cluster.broken_promise.Update(OnEvent(event)); };
  Storm(world, cluster, /*may_spare_a_copy=*/!recipe.restores);
  SHOAL_RETURN_IF_ERROR(cluster.RunUntilSucceeded());

  SHOAL_ASSIGN_OR_RETURN(const SavedModel model, SavedModel::Load(Output(world.disk(), "out"), ""));
  SHOAL_ASSIGN_OR_RETURN(const auto counts, CheckedCountsIn(model));
  for (const auto& [pid, writer] : writers) {
    if (writer.has_closed && counts.at(pid) != writer.count && !MayHaveLostSaves()) {
      return Invalid("%s (pid %d) closed after %d writes, but the final model has %d", writer.name,
                     pid, writer.count, counts.at(pid));
    }
  }
  return cluster.seen;
}

}  // namespace

pb::Job ProgramJobWith(std::vector<std::string> changes) {
  changes.insert(changes.begin(), {"data=null", "model={type: custom}", "worker.command=[x]",
                                   absl::StrCat("leaseSeconds=", absl::ToDoubleSeconds(kLease))});
  return TestJob(std::move(changes));
}

absl::StatusOr<EventTypes> RunProgramScenario(World& world) { return ProgramJob(world).Run(); }

}  // namespace shoal::sim
