#include "lib/data/decoding/tag_decoder.h"

#include "lib/base/hash.h"
#include "lib/base/status.h"
#include "lib/base/text.h"

namespace shoal {
namespace {

// A value that a feature takes as missing is no group, segment or candidate either.
MissingMarks MarksOfColumn(const Features& features, const std::string& column) {
  pb::FeatureSpec all;
  for (const pb::FeatureSpec& feature : features.data().features()) {
    if (std::ranges::count(feature.columns(), FoldCase(column),
                           [](const std::string& own) { return FoldCase(own); }) > 0)
      all.mutable_missing()->MergeFrom(feature.missing());
  }
  return {all, features.rules()};
}

}  // namespace

absl::StatusOr<std::optional<UnixMicros>> HoldoutTimeOf(const pb::DataSpec& data) {
  if (!data.holdout().has_from()) return std::nullopt;
  if (const auto time = ValueReader().Time(Value::Text(data.holdout().from()))) return time;
  return Invalid("spec.data.holdout.from: %s is not a time like 2024-03-01 or 2024-03-01T09:30Z",
                 Quoted(data.holdout().from()));
}

TagDecoder::TagDecoder(const Features& features, Labels labels,
                       std::optional<UnixMicros> holdout_time, ColumnLookup& find)
    : is_retrieval_(IsRetrieval(features.spec())),
      skips_missing_(features.data().label().skip_missing()),
      holdout_column_(labels == Labels::kNeeded ? find(features.data().holdout().column()) : -1),
      holdout_missing_(MarksOfColumn(features, features.data().holdout().column())),
      holdout_time_(holdout_time),
      holdout_share_(features.data().holdout().fraction()),
      holdout_seed_(SubSeed(features.spec().training().seed(), Purpose::kHoldout)) {
  for (const std::string& column : features.TagColumns(labels)) {
    columns_.push_back(find(column));
    missing_.push_back(MarksOfColumn(features, column));
  }
}

void TagDecoder::Decode(Cells& cells) const {
  RawBatch& raw = cells.raw();
  raw.tags.assign(cells.size() * tags(), 0);
  raw.tag_names.clear();
  for (size_t record = 0; record < cells.size() && tags() > 0; ++record) {
    Key* const own = &raw.tags[record * tags()];
    if (columns_[0] >= 0) own[0] = ReadFirst(cells, {columns_[0], record});
    for (size_t i = 1; i < tags(); ++i) {
      const Value value = missing_[i].Apply(cells.One({columns_[i], record}), cells.values());
      const std::string_view id = cells.values().Id(value);
      raw.tag_names.try_emplace(own[i] = HashBytes(id), id);
    }
  }
  raw.held_out.resize(holdout_column_ >= 0 ? cells.size() : 0);
  for (size_t record = 0; record < raw.held_out.size(); ++record)
    raw.held_out[record] = IsHeldOut(cells, {holdout_column_, record}) ? 1 : 0;
}

Key TagDecoder::ReadFirst(Cells& cells, CellIndex cell) const {
  const Value value = missing_[0].Apply(cells.One(cell), cells.values());
  if (const std::string_view id = cells.values().Id(value); !id.empty()) {
    const Key key = HashBytes(id);
    if (is_retrieval_) cells.raw().tag_names.try_emplace(key, id);
    return key;
  }
  if (is_retrieval_ && !skips_missing_) {
    cells.Refuse(cell,
                 "names no candidate; fill it in, remove the record, or set "
                 "spec.data.label.skipMissing");
  } else if (is_retrieval_ && cells.raw().is_good(cell.record)) {
    cells.raw().states[cell.record] = RawBatch::State::kUnlabelled;
  }
  return 0;
}

// A record without a group belongs to none that is held out.
bool TagDecoder::IsHeldOut(Cells& cells, CellIndex cell) const {
  const Value value = cells.One(cell);
  if (!holdout_time_) {
    const std::string_view id = cells.values().Id(holdout_missing_.Apply(value, cells.values()));
    return !id.empty() && Random(HashBytes(id, holdout_seed_)).Uniform() < holdout_share_;
  }
  const std::optional<UnixMicros> time = cells.values().Time(value);
  if (!time) cells.Refuse(cell, value, "is not a time, which spec.data.holdout goes by");
  return time >= holdout_time_;
}

}  // namespace shoal
