#include "serve/predictor.h"

#include <future>

#include "lib/base/process.h"
#include "lib/base/status.h"
#include "lib/base/thread_pool.h"
#include "lib/data/sources/file_list.h"
#include "lib/data/values/value_arena.h"
#include "lib/spec/spec.h"

namespace shoal {
namespace {

absl::StatusOr<std::vector<int>> FindColumns(const pb::Dialect& dialect,
                                             std::span<const std::string> names) {
  std::vector<int> fields;
  for (const std::string& name : names) {
    SHOAL_ASSIGN_OR_RETURN(fields.emplace_back(), ColumnFinder(dialect).Find(name));
  }
  return fields;
}

// A class that the model lacks is then a bad record.
pb::JobSpec WithKnownClasses(const SavedModel& saved) {
  pb::JobSpec spec = saved.spec();
  pb::ModelSpec& model = *spec.mutable_model();
  *model.mutable_classes() = saved.statistics().classes();
  for (int i = 0; i < model.heads_size(); ++i)
    *model.mutable_heads(i)->mutable_classes() = ClassesOf(saved.statistics(), i).names();
  return spec;
}

}  // namespace

// A batch on its way from the reader, through a model of its own, to the caller.
struct Predictor::Slot {
  Slot(const SavedModel& saved, Scorer its_scorer)
      : features(WithKnownClasses(saved)),
        transformer(features, saved.statistics()),
        scorer(std::move(its_scorer)),
        catalog(saved.catalog().get()) {}

  // False if the stream has ended.
  absl::StatusOr<bool> Fill(BatchStream& stream, std::span<const int> kept_columns,
                            int64_t& bad_records) {
    raw.clear();
    bad.clear();
    arena.Clear();
    kept.assign(kept_columns.size(), {});
    while (bad.size() < Scorer::kBatchSize) {
      SHOAL_ASSIGN_OR_RETURN(const bool more, stream.Next(Scorer::kBatchSize - bad.size()));
      if (!more && !raw.empty()) return false;
      // Even without a record, a column may have a type.
      for (size_t k = 0; k < kept.size(); ++k) Keep(stream.reader(), kept_columns[k], kept[k]);
      if (!more) return false;
      SHOAL_RETURN_IF_ERROR(stream.CountBad(bad_records));
      const RawBatch& batch = raw.emplace_back(stream.batch());
      for (size_t i = 0; i < batch.size(); ++i) bad.push_back(!batch.is_good(i));
    }
    return true;
  }

  void Keep(const ColumnReader& reader, int column, Kept& into) {
    for (size_t i = 0; i < reader.batch().size(); ++i)
      into.values.push_back(arena.Copy(reader.batch().columns[column][i]));
    if (auto array = reader.ArrowColumn(column)) into.arrays.push_back(std::move(array));
  }

  absl::StatusOr<std::span<const float>> Score() {
    records.Clear();
    tag_names.clear();
    for (const RawBatch& batch : raw) {
      tag_names.insert(batch.tag_names.begin(), batch.tag_names.end());
      for (size_t i = 0; i < batch.size(); ++i) {
        if (batch.is_good(i)) transformer.Add(batch[i], records);
      }
    }
    if (labels == Labels::kIgnored) return scorer.Score(records.batch());
    if (catalog != nullptr) records = catalog->Describe(records);
    return scorer.Run(records.batch());
  }

  const Features features;
  Transformer transformer;
  Scorer scorer;
  const Catalog* catalog;
  Records records = transformer.NewRecords();
  TagNames tag_names;
  std::string path;
  Labels labels = Labels::kIgnored;
  std::vector<RawBatch> raw;
  std::vector<bool> bad;
  std::vector<Kept> kept;
  ValueArena arena;
};

// One call of ScoreFiles().
class Predictor::Pass {
 public:
  Pass(Predictor& predictor, const Take& take)
      : predictor_(predictor),
        take_(take),
        // A user's model may have threads of its own, or bear none.
        threads_(IsUsersModel(predictor.saved_.spec()) ? 0 : UsableCpus()) {}

  absl::Status Read(FileReader& file, const ReadRequest& request) {
    SHOAL_ASSIGN_OR_RETURN(BatchStream stream, BatchStream::Open(file, request));
    if (stream.reader().dialect().columns().empty()) return absl::OkStatus();
    const auto kept_columns = FindColumns(stream.reader().dialect(), request.also);
    SHOAL_RETURN_IF_ERROR(Within(request.path, kept_columns.status()));
    for (bool more = true; more;) {
      SHOAL_ASSIGN_OR_RETURN(Slot* const slot, FreeSlot());
      slot->path = request.path;
      slot->labels = request.labels;
      SHOAL_ASSIGN_OR_RETURN(more, slot->Fill(stream, *kept_columns, bad_records_));
      Begin(*slot, /*is_alone=*/!more && begun_ == 0);
    }
    stream.LogWarnings();
    return absl::OkStatus();
  }

  // Hands over all batches that are under way, unless one has failed.
  absl::Status Finish() {
    while (!under_way_.empty() && !has_failed_) SHOAL_RETURN_IF_ERROR(HandOver());
    return absl::OkStatus();
  }

 private:
  using Scores = absl::StatusOr<std::span<const float>>;

  absl::StatusOr<Slot*> FreeSlot() {
    const size_t most = 2 * threads_ + 1;
    if (under_way_.size() == most) SHOAL_RETURN_IF_ERROR(HandOver());
    if (predictor_.slots_.size() == begun_ % most) SHOAL_RETURN_IF_ERROR(predictor_.AddSlot());
    return predictor_.slots_[begun_ % most].get();
  }

  // A few records are not worth starting threads for.
  void Begin(Slot& slot, bool is_alone) {
    const auto job =
        std::make_shared<std::packaged_task<Scores()>>([&slot] { return slot.Score(); });
    under_way_.emplace_back(&slot, job->get_future());
    ++begun_;
    if (threads_ == 0 || is_alone) return (*job)();
    if (!pool_) pool_.emplace(threads_);
    pool_->Add([job] { (*job)(); });
  }

  absl::Status HandOver() {
    const Slot& slot = *under_way_.front().first;
    const Scores scores = under_way_.front().second.get();
    under_way_.pop_front();
    absl::Status status =
        scores.ok() ? take_({*scores, slot.records, slot.tag_names, slot.bad, slot.kept, slot.path})
                    : scores.status();
    has_failed_ = !status.ok();
    return status;
  }

  Predictor& predictor_;
  const Take& take_;
  const int threads_;
  size_t begun_ = 0;
  int64_t bad_records_ = 0;
  bool has_failed_ = false;
  std::deque<std::pair<Slot*, std::future<Scores>>> under_way_;
  std::optional<ThreadPool> pool_;
};

absl::StatusOr<Predictor> Predictor::Create(const SavedModel& saved,
                                            const ModelFactory& make_model) {
  Predictor predictor(saved, make_model);
  SHOAL_RETURN_IF_ERROR(predictor.AddSlot());
  return predictor;
}

Predictor::Predictor(const SavedModel& saved, ModelFactory make_model)
    : saved_(saved), make_model_(std::move(make_model)) {}
Predictor::Predictor(Predictor&&) noexcept = default;
Predictor::~Predictor() = default;

absl::Status Predictor::AddSlot() {
  SHOAL_ASSIGN_OR_RETURN(Scorer scorer, Scorer::Create(saved_, make_model_));
  slots_.push_back(std::make_unique<Slot>(saved_, std::move(scorer)));
  return absl::OkStatus();
}

absl::Status Predictor::ScoreFiles(FileSystem& files, std::span<const std::string> entries,
                                   Labels labels, std::span<const std::string> keep,
                                   const Take& take) {
  SHOAL_ASSIGN_OR_RETURN(const auto paths, ExpandEntries(files, entries));
  return ScorePaths(files, paths, labels, keep, take);
}

absl::Status Predictor::ScorePaths(FileSystem& files, std::span<const std::string> paths,
                                   Labels labels, std::span<const std::string> keep,
                                   const Take& take) {
  for (const auto& slot : slots_) slot->scorer.unseen_ids().Clear();
  ReadRequest request{.features = slots_.front()->features,
                      .labels = labels,
                      .also = {keep.begin(), keep.end()},
                      .encoding = encoding_};
  Pass pass(*this, take);
  for (const std::string& path : paths) {
    request.path = path;
    const auto file = files.Open(path);
    if (absl::Status read = file.ok() ? pass.Read(**file, request) : file.status(); !read.ok()) {
      // What comes out before an error must not depend on the number of cores.
      SHOAL_RETURN_IF_ERROR(pass.Finish());
      return read;
    }
  }
  return pass.Finish();
}

UnseenIds Predictor::unseen_ids() const {
  UnseenIds all(saved_);
  for (const auto& slot : slots_) all.Merge(slot->scorer.unseen_ids());
  return all;
}

}  // namespace shoal
