#include "tests/sim/scenario.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "lib/base/proto_json.h"
#include "serve/inventory.h"
#include "tests/sim/cluster.h"
#include "tests/sim/counting_model.h"
#include "tests/support/jobs.h"

namespace shoal::sim {
namespace {

constexpr int kEvalEverySteps = 11;

// These two have stages of their own, draw at random, and let evaluations steer their training.
const std::vector<std::string> kWithHeads = {
    "model={type: mmoe, embeddingDim: 2, hidden: [3], headHidden: [2], experts: 2, dropout: 0.2}",
    "model.heads=[{name: a,label: label,positive: ['1']},{name: b,label: label,task: regression}]",
    "data.label=null",
    "data.negativeSampling=0.8",
    "evaluation={groupBy: x, segments: [label], importance: true}",
    "training.reduceOnPlateau={metric: mae, head: b}"};
const std::vector<std::string> kForRetrieval = {
    "model={type: twoTower, embeddingDim: 2, candidate: [id]}", "data.label=null",
    "training.reduceOnPlateau={metric: recallAt10}"};

// What is left when a job has succeeded.
struct Result {
  pb::JobStatus status;
  SavedModel model;
  EventTypes seen;
};

// The job of a seed. Few of them are different enough to need an undisturbed run of their own.
struct Recipe {
  explicit Recipe(World& world)
      : sync(world.Chance(0.5)),
        records(world.Between(0, 2) * 29 + 10),
        epochs(world.Between(1, 3)) {
    const auto set = [&](const char* field, const auto& value) {
      fixed.push_back(absl::StrCat(field, "=", value));
    };
    set("training.epochs", epochs);
    set("training.batchSize", 2);
    set("leaseSeconds", absl::ToDoubleSeconds(kLease));
    const bool evaluates = world.Chance(0.5);
    if (evaluates) set("data.eval", "[data.csv]");
    if (evaluates && world.Chance(0.3)) set("training.evalEverySteps", kEvalEverySteps);
    const int partitions = world.Between(1, 5);
    if (sync) {
      set("training.mode", "sync");
      set("training.batchesPerStep", world.Between(1, 3));
      set("model", "{type: deepfm, task: regression, embeddingDim: 2, hidden: [3]}");
      if (evaluates && world.Chance(0.4)) {
        std::ranges::copy(world.Chance(0.5) ? kWithHeads : kForRetrieval,
                          std::back_inserter(fixed));
      } else if (world.Chance(0.3)) {
        set("model.admission", world.Chance(0.5) ? "{minCount: 2}" : "{probability: 0.5}");
        set("model.eviction", "{idleVersions: 6, maxRows: 8}");
        set("training.optimizer", "{type: adam, l2: 0.1, overrides: {wide: {type: ftrl}}}");
        set("ps.partitions", partitions);
      }
    } else {
      set("training.optimizer", "{type: sgd, learningRate: 1}");
      // A bias brings damping, and in so short a job a limit on the tasks that run at once.
      if (world.Chance(0.8)) set("model.bias", "false");
      if (world.Chance(0.3)) set("model.eviction", "{idleVersions: 1000}");
      if (world.Chance(0.3)) set("training.maxStaleness", world.Between(0, 2));
      if (world.Chance(0.5)) set("training.batchesPerCall", world.Between(2, 3));
    }
    if (world.Chance(0.2)) set("training.precision", "{wire: bfloat16, rows: float16}");
    all = fixed;
    all.insert(all.end(),
               {absl::StrCat("ps.partitions=", partitions),
                absl::StrCat("ps.replicas=", world.Between(1, std::min(3, partitions))),
                absl::StrCat("ps.copies=", world.Between(1, 2)),
                absl::StrCat("worker.replicas=", world.Between(1, 3)),
                absl::StrCat("checkpoint.keep=", world.Chance(0.3) ? 1000 : world.Between(1, 2)),
                absl::StrCat("checkpoint.everySeconds=", world.Chance(0.8) ? 0.15 : 60)});
    if (world.Chance(0.25)) {
      all.push_back(absl::StrCat("ps.autoscale.maxReplicas=", partitions));
      all.emplace_back("worker.autoscale={minReplicas: 2, maxReplicas: 4}");
      rows_per_ps = world.Between(5, 40);
    }
  }

  std::string Data() const {
    std::string csv = "label,x,id\n";
    for (int i = 0; i < records; ++i)
      absl::StrAppend(&csv, sync ? i % 3 : 0, ",", i % 7, ",", sync ? i * i % 23 : i, "\n");
    return csv;
  }

  bool sync;
  int records;
  int epochs;
  int rows_per_ps = 0;
  std::vector<std::string> fixed;  // The settings that decide the model.
  std::vector<std::string> all;
};

absl::StatusOr<Result> Run(World& world, const Recipe& recipe, bool stormy) {
  world.disk().Put("data.csv", recipe.Data());
  Cluster cluster(world, TestJob(stormy ? recipe.all : recipe.fixed),
                  recipe.sync ? MakeBuiltInModel : MakeCountingModel);
  cluster.machines.rows_per_ps = stormy ? recipe.rows_per_ps : 0;
  if (stormy) Storm(world, cluster, /*may_spare_a_copy=*/recipe.rows_per_ps == 0);
  SHOAL_RETURN_IF_ERROR(cluster.RunUntilSucceeded());
  const pb::JobStatus& status = *cluster.outcome();
  const bool samples = std::ranges::count(recipe.fixed, "data.negativeSampling=0.8") > 0;
  if (status.records().trained() + (samples ? status.records().skipped() : 0) !=
      int64_t{recipe.records} * recipe.epochs) {
    return Invalid("the status says that %d records were trained", status.records().trained());
  }
  SHOAL_ASSIGN_OR_RETURN(SavedModel model, SavedModel::Load(Output(world.disk(), "out"), ""));
  return Result{status, std::move(model), cluster.seen};
}

// The mean error of the counting model is how much of an epoch it has absorbed.
absl::Status CheckEvaluations(const Recipe& recipe, const Result& result) {
  const pb::JobSpec& spec = result.model.spec();
  const int64_t batches = DivideUp(recipe.records, 2);
  auto evaluation = result.status.evaluations().begin();
  const auto end = result.status.evaluations().end();
  for (int64_t version = 1; version <= batches * recipe.epochs && !spec.data().eval().empty();
       ++version) {
    if (version % batches != 0 &&
        (!spec.training().has_eval_every_steps() || version % kEvalEverySteps != 0))
      continue;
    if (evaluation == end) return Invalid("version %d was not evaluated", version);
    const int64_t absorbed = version / batches * recipe.records + version % batches * 2;
    if (evaluation->model_version() != version || evaluation->records() != recipe.records ||
        std::llround(evaluation->metrics().mae() * recipe.records) != absorbed) {
      return Invalid("this is not of the model at version %d: %s", version,
                     evaluation->ShortDebugString());
    }
    ++evaluation;
  }
  return evaluation == end ? absl::OkStatus() : Invalid("there is an evaluation too many");
}

absl::Status CheckExactlyOnce(const Recipe& recipe, const Result& result) {
  size_t rows = 0;
  for (const Partition& partition : result.model.partitions()) {
    const Table& table = partition.table(0);
    rows += table.size();
    for (Table::Row row = 0; row < table.size(); ++row) {
      if (*table.Read(row) != static_cast<float>(recipe.epochs)) {
        return Invalid("a record was trained %g times in %d epochs", *table.Read(row),
                       recipe.epochs);
      }
    }
  }
  if (std::cmp_not_equal(rows, recipe.records))
    return Invalid("%d of %d records were trained", rows, recipe.records);
  if (!result.model.spec().model().bias() &&
      result.model.dense().back() != static_cast<float>(recipe.records * recipe.epochs)) {
    return Invalid("the dense weights absorbed %g records", result.model.dense().back());
  }
  return CheckEvaluations(recipe, result);
}

std::string BitsOf(const Result& result) {
  std::string bits = TakeInventory(result.model).digest;
  for (const pb::Evaluation& evaluation : result.status.evaluations())
    bits += " " + ToJsonText(evaluation);
  return bits;
}

absl::Status CheckSameBits(const Recipe& recipe, const Result& result) {
  static std::map<std::pair<int, std::vector<std::string>>, std::string> undisturbed;
  std::string& expected = undisturbed[{recipe.records, recipe.fixed}];
  if (expected.empty()) {
    World calm(0, /*verbose=*/false);
    SHOAL_ASSIGN_OR_RETURN(const Result reference, Run(calm, recipe, /*stormy=*/false));
    expected = BitsOf(reference);
  }
  if (BitsOf(result) == expected) return absl::OkStatus();
  return Invalid("the result is %s, and that of an undisturbed run is %s", BitsOf(result),
                 expected);
}

// Each fault waits until the copies that the last one took are made anew.
void StrikeOneCopyAtATime(World& world, Cluster& cluster) {
  const auto await_copies = [&] {
    if (!world.RunUntil([&] { return cluster.is_over() || cluster.HasEverySecondCopy(); },
                        world.now() + absl::Minutes(2)))
      cluster.broken_promise.Update(Invalid("some partition never gets its second copy"));
    return !cluster.is_over();
  };
  for (int strikes = world.Between(2, 12); strikes > 0 && await_copies(); --strikes) {
    cluster.must_lose_nothing = true;
    world.RunUntil([&] { return cluster.is_over(); },
                   world.now() + world.UpTo(absl::Milliseconds(300)));
    if (await_copies()) cluster.StrikeOneCopy();
  }
  await_copies();
}

}  // namespace

void Storm(World& world, Cluster& cluster, bool may_spare_a_copy) {
  const pb::PsSpec& ps = cluster.spec().ps();
  if (may_spare_a_copy && ps.copies() > 1 && ps.replicas() > 1 && world.Chance(0.5))
    return StrikeOneCopyAtATime(world, cluster);
  const auto sometimes = [&](double chance) { return world.Chance(0.5) ? chance : 0; };
  world.weather = {.delay = sometimes(0.02),
                   .loss = sometimes(0.03),
                   .repeat = sometimes(0.05),
                   .write_error = sometimes(0.003),
                   .death_in_write = sometimes(0.005),
                   .storage_away = sometimes(0.01)};
  const absl::Duration longest_calm = absl::Milliseconds(world.Between(200, 2000));
  for (int strikes = world.Between(2, 16); strikes > 0 && !cluster.is_over(); --strikes) {
    const absl::Time next = world.now() + (world.Chance(0.25) ? world.UpTo(absl::Milliseconds(20))
                                                              : world.UpTo(longest_calm));
    world.RunUntil([&] { return cluster.is_over(); }, next);
    if (!cluster.is_over()) cluster.Strike();
  }
  world.Note("the weather clears");
  world.weather = {};
}

absl::StatusOr<EventTypes> RunScenario(uint64_t seed, bool verbose) {
  World world(SubSeed(seed, 0), verbose);
  if (KindOf(seed) == JobKind::kProgram) return RunProgramScenario(world);
  if (KindOf(seed) == JobKind::kStream) return RunStreamScenario(world);
  const Recipe recipe(world);
  world.Note("%d records, with %s", recipe.records, absl::StrJoin(recipe.all, " "));
  SHOAL_ASSIGN_OR_RETURN(const Result result, Run(world, recipe, /*stormy=*/true));
  SHOAL_RETURN_IF_ERROR(recipe.sync ? CheckSameBits(recipe, result)
                                    : CheckExactlyOnce(recipe, result));
  return result.seen;
}

}  // namespace shoal::sim
