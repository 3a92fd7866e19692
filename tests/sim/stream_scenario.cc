// A stream of files that come, grow and go, with a server that follows it and a user who rolls
// back.
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "lib/checkpoint/rollback.h"
#include "lib/data/features/features.h"
#include "serve/inventory.h"
#include "serve/web/live_weights.h"
#include "tests/sim/cluster.h"
#include "tests/sim/counting_model.h"
#include "tests/sim/scenario.h"

namespace shoal::sim {
namespace {

constexpr int kIdsInSyncStream = 23;

// A sync job has the same splits in every run, since each of its files comes only once the last is
// trained, or else all are there from the start.
struct StreamRecipe {
  explicit StreamRecipe(World& world)
      : sync(world.Chance(0.5)),
        files(world.Chance(0.6) ? 18 : 4),
        rolls_back(world.Chance(0.3)),
        is_prefilled(sync && rolls_back),
        deletes(!rolls_back && world.Chance(0.6)) {
    fixed = {"data.train=null",
             "data.stream.folder=in",
             "training.batchSize=2",
             absl::StrCat("leaseSeconds=", absl::ToDoubleSeconds(kLease)),
             "publish.everySeconds=0.05",
             absl::StrCat("ps.partitions=", partitions = world.Between(1, 4))};
    if (sync) {
      fixed.insert(
          fixed.end(),
          {"training.mode=sync", absl::StrCat("training.batchesPerStep=", world.Between(1, 3)),
           "model={type: deepfm, task: regression, embeddingDim: 2, hidden: [3]}"});
      if (world.Chance(0.6)) fixed.emplace_back("model.eviction={idleVersions: 3, maxRows: 8}");
      if (world.Chance(0.3)) fixed.emplace_back("model.admission={minCount: 2}");
    } else {
      fixed.insert(fixed.end(),
                   {"training.optimizer={type: sgd, learningRate: 1}", "model.bias=false"});
      if (world.Chance(0.5)) fixed.emplace_back("training.batchesPerCall=2");
    }
    if (world.Chance(0.4)) {
      fixed.emplace_back(
          "data.features=[{type: numeric, columns: [x]}, {type: categorical, columns: [id], "
          "keepIds: true}]");
    }
    // The cluster damages a checkpoint only if the job keeps very many.
    const int keep = rolls_back ? 6 : world.Chance(0.2) ? 1000 : world.Between(1, 2);
    varied = {absl::StrCat("checkpoint.keep=", keep),
              absl::StrCat("ps.replicas=", world.Between(1, std::min(3, partitions))),
              absl::StrCat("ps.copies=", world.Between(1, 2)),
              absl::StrCat("worker.replicas=", world.Between(1, 3))};
  }

  pb::Job Job(bool stormy, bool ends) const {
    std::vector<std::string> changes = fixed;
    if (stormy) changes.insert(changes.end(), varied.begin(), varied.end());
    if (ends) changes.emplace_back("data.stream.until=caughtUp");
    return TestJob(changes);
  }

  bool sync;
  int files;
  bool rolls_back;
  bool is_prefilled;
  bool deletes;
  int partitions = 0;
  std::vector<std::string> fixed;  // The settings that decide the model.
  std::vector<std::string> varied;
};

absl::Status CheckEachRowHasItsId(const SavedModel& model) {
  if (!model.spec().data().features(1).keep_ids()) return absl::OkStatus();
  int64_t lacking = 0;
  for (const Partition& partition : model.partitions()) lacking += partition.table(0).size();
  for (const pb::KeptIds& some : model.kept_ids()) {
    lacking -= std::ranges::count_if(
        some.ids(), [](const auto& id) { return id.key() == KeyOf("id", id.text()); });
  }
  if (lacking == 0) return absl::OkStatus();
  return Invalid("checkpoint %d lacks the ids of %d rows",
                 model.commit_record().checkpoint().number(), lacking);
}

// It checks each model that it takes up in place against the same one loaded afresh.
class FollowingServer {
 public:
  explicit FollowingServer(World& world) : output_(world.disk(), "out") {}

  absl::Status Follow(const std::vector<Key>& keys) {
    const SavedModel::Choices choices = ValueOf(SavedModel::List(output_));
    if (choices.newest_first.empty()) return absl::OkStatus();
    const pb::CommitRecord& published = choices.newest_first.front();
    if (published.checkpoint().number() == served_) return absl::OkStatus();
    if (!outline_)
      weights_.emplace(outline_.emplace(ValueOf(SavedModel::WithoutWeights(published))).config());
    const absl::StatusOr<SavedModel> fresh = SavedModel::LoadFrom(output_, published);
    const absl::Status updated = weights_.value().Update(output_, published);
    if (!fresh.ok()) return absl::OkStatus();  // The storm has damaged it.
    SHOAL_RETURN_IF_ERROR(updated);
    SHOAL_RETURN_IF_ERROR(CheckEachRowHasItsId(*fresh));
    served_ = published.checkpoint().number();

    const auto live = weights_->Current();
    KeySet set;
    set.Build(keys, fresh->config().partitions());
    std::vector<float> wanted;
    std::vector<float> found;
    fresh->Read(0, set, wanted);
    live->Read(0, set, found);
    if (found == wanted && live->dense() == fresh->dense()) return absl::OkStatus();
    return Invalid("a server that follows in place has other weights than checkpoint %d", served_);
  }

 private:
  const Output output_;
  std::optional<SavedModel> outline_;
  std::optional<LiveWeights> weights_;
  int64_t served_ = 0;
};

class StreamRun {
 public:
  StreamRun(World& world, const StreamRecipe& recipe, bool stormy)
      : world_(world),
        recipe_(recipe),
        stormy_(stormy),
        cluster_(world, recipe.Job(stormy, recipe.is_prefilled),
                 recipe.sync ? MakeBuiltInModel : MakeCountingModel),
        server_(world) {}

  absl::StatusOr<SavedModel> Run() {
    do {
      AddFile();
    } while (recipe_.is_prefilled && written_ < recipe_.files);
    world_.Every(absl::Milliseconds(120), user_, [this] { world_.Check([this] { Act(); }); });
    if (stormy_ && world_.Chance(0.8))
      world_.RunUntil([&] { return cluster_.status().model_version() > 0; },
                      world_.now() + absl::Minutes(1));
    if (stormy_) Storm(world_, cluster_, /*may_spare_a_copy=*/!recipe_.rolls_back);
    is_calm_ = true;
    if (!recipe_.is_prefilled) {
      world_.RunUntil([&] { return written_ == recipe_.files || cluster_.is_over(); },
                      world_.now() + absl::Minutes(3));
      cluster_.must_lose_nothing = false;
      cluster_.Edit(recipe_.Job(stormy_, /*ends=*/true));
    }
    SHOAL_RETURN_IF_ERROR(cluster_.RunUntilSucceeded());
    SHOAL_RETURN_IF_ERROR(server_.Follow(keys_));
    SHOAL_ASSIGN_OR_RETURN(SavedModel model, SavedModel::Load(Output(world_.disk(), "out"), ""));
    const int64_t trained = cluster_.outcome().value().records().trained();
    const double scored = model.commit_record().checkpoint().score_sums(0);
    if (written_ == recipe_.files && trained == records() && scored == records()) return model;
    return Invalid("of %d records in %d files, %d were trained and %g scored", records(), written_,
                   trained, scored);
  }

  int records() const { return static_cast<int>(keys_.size()); }
  const EventTypes& seen() const { return cluster_.seen; }

 private:
  // Names sort in no useful order, and some records are added to a file that may have been read.
  void AddFile() {
    const bool appends = written_ % 3 == 2 && !present_.empty();
    if (!appends) present_.push_back(absl::StrCat("in/", written_ * 7 % 19, ".csv"));
    std::string csv = appends ? world_.disk().BytesOf(present_.back()) : "label,x,id\n";
    for (int left = 1 + written_ * 5 % 9; left > 0; --left) {
      const int i = records();
      const std::string id = std::to_string(recipe_.sync ? i * i % kIdsInSyncStream : i);
      absl::StrAppend(&csv, recipe_.sync ? i % 3 : 0, ",", i % 7, ",", id, "\n");
      keys_.push_back(KeyOf("id", id));
    }
    world_.disk().Put(present_.back(), csv);
    world_.Note("%s %s; that makes %d records", present_.back(), appends ? "grows" : "comes",
                records());
    ++written_;
  }

  void Act() {
    const bool is_trained = cluster_.status().records().trained() == records();
    if (is_trained && recipe_.deletes && stormy_) {
      // The last may still grow.
      for (; present_.size() > 1; present_.erase(present_.begin()))
        world_.disk().Delete(present_.front());
    }
    if (written_ < recipe_.files && (recipe_.sync ? is_trained : world_.Chance(0.3))) AddFile();
    if (!stormy_) return;
    if (recipe_.rolls_back && !is_calm_ && world_.Chance(0.04)) RollBack();
    if (world_.Chance(0.02)) server_rests_until_ = world_.now() + world_.UpTo(absl::Seconds(5));
    if (world_.now() >= server_rests_until_) cluster_.broken_promise.Update(server_.Follow(keys_));
  }

  // Through the master, or behind its back.
  void RollBack() {
    const Output output(world_.disk(), "out");
    const std::vector<pb::CommitRecord> kept = ValueOf(output.Read()).commit_records;
    if (kept.empty() || !kept[0].has_checkpoint() || kept[0].stream().is_caught_up()) return;
    pb::Rollback request;
    request.set_to(std::to_string(
        kept[world_.Between(0, static_cast<int>(kept.size()) - 1)].checkpoint().number()));
    world_.Note("the user rolls back to checkpoint %s", request.to());
    if (MasterNode* master = cluster_.master(); master != nullptr && world_.Chance(0.6))
      return world_.After({}, *master, [master, request] { master->RollBack(request); });
    const Weather weather = std::exchange(world_.weather, {});
    RollBackInOutput(output, request).status().IgnoreError();
    world_.weather = weather;
  }

  World& world_;
  const StreamRecipe& recipe_;
  const bool stormy_;
  Process user_;
  Cluster cluster_;
  FollowingServer server_;
  absl::Time server_rests_until_ = absl::InfinitePast();
  bool is_calm_ = false;
  int written_ = 0;
  std::vector<std::string> present_;
  std::vector<Key> keys_;  // By record.
};

absl::Status CheckEachRecordCountsOnce(const SavedModel& model, int records) {
  int rows = 0;
  for (const Partition& partition : model.partitions()) {
    const Table& table = partition.table(0);
    for (Table::Row row = 0; row < table.size(); ++row, ++rows) {
      if (*table.Read(row) != 1) return Invalid("a record was trained %g times", *table.Read(row));
    }
  }
  if (rows == records && model.dense().back() == static_cast<float>(records))
    return absl::OkStatus();
  return Invalid("of %d records, the rows have %d and the dense weights %g", records, rows,
                 model.dense().back());
}

}  // namespace

absl::StatusOr<EventTypes> RunStreamScenario(World& world) {
  const StreamRecipe recipe(world);
  world.Note("a stream of %d files, with %s %s", recipe.files, absl::StrJoin(recipe.fixed, " "),
             absl::StrJoin(recipe.varied, " "));
  StreamRun run(world, recipe, /*stormy=*/true);
  SHOAL_ASSIGN_OR_RETURN(const SavedModel model, run.Run());
  if (!recipe.sync) {
    SHOAL_RETURN_IF_ERROR(CheckEachRecordCountsOnce(model, run.records()));
    return run.seen();
  }
  static std::map<std::tuple<int, bool, std::vector<std::string>>, std::string> undisturbed;
  std::string& expected = undisturbed[{recipe.files, recipe.is_prefilled, recipe.fixed}];
  if (expected.empty()) {
    World calm(0, /*verbose=*/false);
    SHOAL_ASSIGN_OR_RETURN(const SavedModel reference,
                           StreamRun(calm, recipe, /*stormy=*/false).Run());
    expected = TakeInventory(reference).digest;
  }
  if (TakeInventory(model).digest == expected) return run.seen();
  return Invalid("the stream's model has other bits than that of an undisturbed run");
}

}  // namespace shoal::sim
