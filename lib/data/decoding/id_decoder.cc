#include "lib/data/decoding/id_decoder.h"

#include <algorithm>

#include "absl/strings/str_format.h"
#include "lib/base/hash.h"
#include "lib/base/text.h"
#include "lib/data/decoding/number_decoder.h"

namespace shoal {
namespace {

// The end of the list. Here an empty cell is no id, since a history may well be empty.
std::span<const Value> AsSequence(std::span<const Value> ids, size_t longest) {
  if (ids.size() == 1 && ids.front().is_empty()) return {};
  return ids.last(std::min(ids.size(), longest));
}

float ShareOfEach(const pb::FeatureSpec& feature, size_t count) {
  const auto combiner = feature.has_max_length() ? pb::FeatureSpec::sum : feature.combiner();
  const auto size = static_cast<float>(std::max<size_t>(count, 1));
  return 1 / (combiner == pb::FeatureSpec::mean    ? size
              : combiner == pb::FeatureSpec::sqrtn ? std::sqrt(size)
                                                   : 1);
}

// A word has a first byte to read even if it is empty.
bool MayBeList(const Value& value) {
  return value.type() != Value::Type::kWord || *value.text().data() == '[';
}

bool IsList(Cells& cells, CellIndex cell) {
  return !cells.at(cell).is_single() || cells.Unprinted(cell).type() == Value::Type::kList;
}

// Most ids are short words that need no tidying, so this loop has nothing else in it. It returns
// the first record from `record` on that has any other value, or `end`.
[[gnu::noinline, gnu::flatten]] size_t HashShortWords(Column column, size_t record, size_t end,
                                                      uint64_t seed, Key* keys, size_t stride) {
  constexpr size_t kLongest = 15;
  const Key key_of_empty = HashBytes("", seed);
  for (; record < end; ++record) {
    if (column[record].type() != Value::Type::kWord) break;
    const std::string_view id = column[record].text();
    // Empty cells come at random, so rather than branch it hashes what follows one, and drops that.
    const uint64_t if_empty = -static_cast<uint64_t>(id.empty());
    const size_t size = id.size() | (if_empty & 8);
    if (size > kLongest || !IsSurelyCanonical({id.data(), size})) break;
    const Key key = HashBytes({id.data(), size}, seed);
    keys[record * stride] = (key & ~if_empty) | (key_of_empty & if_empty);
  }
  return record;
}

std::string TooManyIds() {
  return "makes a list of more than " + WithCommas(kLongestList) + " ids";
}

}  // namespace

IdDecoder::IdDecoder(const Features& features, ColumnLookup& find) {
  for (const Features::Ids& feature : features.ids()) {
    const pb::FeatureSpec& spec = *feature.spec;
    std::vector<int> columns;
    columns.reserve(feature.columns.size());
    for (const std::string& column : feature.columns) columns.push_back(find(column));
    const bool is_simple = spec.type() == pb::FeatureSpec::categorical &&
                           !spec.has_weight_column() && !spec.has_separator();
    sources_.push_back({&spec,
                        feature.table,
                        feature.part,
                        std::move(columns),
                        find(spec.weight_column()),
                        HashBytes(feature.table),
                        {spec, features.rules()},
                        is_simple});
  }
}

void IdDecoder::Observe(IdObserver observer, Observed which) {
  for (Source& source : sources_)
    source.is_observed = observer && (which == Observed::kAll || source.spec->keep_ids());
  // libsvm and libffm have no features, and so none that keeps its ids.
  if (which == Observed::kAll || !sources_.empty()) observer_ = std::move(observer);
}

void IdDecoder::Decode(Cells& cells) {
  std::vector<Key>& keys = cells.raw().keys;
  keys.resize(cells.size() * sources_.size());
  for (size_t i = 0; i < sources_.size(); ++i) {
    Source& source = sources_[i];
    if (source.part) {
      HashTimeParts(cells, source, &keys[i], sources_.size());
    } else {
      source.has_lists =
          !source.is_simple || !HashSingleIds(cells, source, &keys[i], sources_.size());
      if (source.is_observed && !source.has_lists) ObserveSingleIds(cells, source);
    }
  }
  if (std::ranges::any_of(sources_, &Source::has_lists)) SpellOutLists(cells);
}

bool IdDecoder::AreAllSingle(Cells& cells, const Source& source) {
  const Column column = cells.column(source.columns[0]);
  for (size_t record = 0, size = cells.size(); record < size; ++record) {
    if (MayBeList(column[record]) && IsList(cells, {source.columns[0], record})) return false;
  }
  return true;
}

// False at the first cell that is a list.
bool IdDecoder::HashSingleIds(Cells& cells, const Source& source, Key* keys, size_t stride) const {
  if (skips_keys_ && !source.is_observed) return AreAllSingle(cells, source);
  const Column column = cells.column(source.columns[0]);
  // A context gives all records of a request the very same cell, which is then hashed once.
  size_t alike = 1;
  while (alike < cells.size() && column[alike].IsTheVery(column[0])) ++alike;
  const size_t size = alike == cells.size() ? 1 : cells.size();
  ValueReader& values = cells.values();
  for (size_t record = 0; record < size; ++record) {
    if (source.missing.empty() && column[record].type() == Value::Type::kWord)
      record = HashShortWords(column, record, size, source.seed, keys, stride);
    if (record == size) break;
    const Value& value = column[record];
    if (MayBeList(value) && IsList(cells, {source.columns[0], record})) return false;
    keys[record * stride] = HashBytes(values.Id(source.missing.Apply(value, values)), source.seed);
  }
  for (size_t record = size; record < cells.size(); ++record) keys[record * stride] = *keys;
  return true;
}

void IdDecoder::HashTimeParts(Cells& cells, const Source& source, Key* keys, size_t stride) const {
  for (size_t record = 0; record < cells.size(); ++record, keys += stride) {
    const auto time = ReadTime(cells, {source.columns[0], record}, source.missing);
    const std::string id = time ? std::to_string(PartOf(*time, *source.part)) : "";
    *keys = HashBytes(id, source.seed);
    if (source.is_observed) observer_(*keys, source.table, id);
  }
}

void IdDecoder::ObserveSingleIds(Cells& cells, const Source& source) const {
  const Column column = cells.column(source.columns[0]);
  for (size_t record = 0; record < cells.size(); ++record) {
    if (!cells.raw().is_good(record)) continue;
    const std::string_view id =
        cells.values().Id(source.missing.Apply(column[record], cells.values()));
    observer_(HashBytes(id, source.seed), source.table, id);
  }
}

void IdDecoder::SpellOutLists(Cells& cells) {
  RawBatch& raw = cells.raw();
  singles_.swap(raw.keys);
  raw.keys.clear();
  raw.starts.push_back({0, 0});
  for (size_t record = 0; record < cells.size(); ++record) {
    const size_t first = raw.keys.size();
    for (size_t i = 0; i < sources_.size() && raw.is_good(record) && first <= most_keys_; ++i) {
      const Source& source = sources_[i];
      if (!source.has_lists) {
        raw.keys.push_back(singles_[record * sources_.size() + i]);
        raw.key_weights.push_back(1);
      } else {
        source.spec->type() == pb::FeatureSpec::map ? ReadMap(cells, record, source)
                                                    : ReadCombinations(cells, record, source);
        raw.keys.insert(raw.keys.end(), keys_.begin(), keys_.end());
        raw.key_weights.insert(raw.key_weights.end(), weights_.begin(), weights_.end());
      }
      raw.ends.push_back(raw.keys.size() - first);
    }
    raw.starts.push_back(
        {static_cast<uint32_t>(raw.keys.size()), static_cast<uint32_t>(raw.ends.size())});
  }
}

// Every combination of the columns' values.
void IdDecoder::ReadCombinations(Cells& cells, size_t record, const Source& source) {
  ValueReader& values = cells.values();
  keys_.assign(1, source.seed);
  texts_.clear();
  for (const int column : source.columns) {
    std::span<const Value> ids = cells.Many({column, record}, source.spec->separator());
    if (source.spec->has_max_length()) ids = AsSequence(ids, source.spec->max_length());
    if (keys_.size() * ids.size() > kLongestList) {
      cells.Refuse({column, record}, TooManyIds());
      ids = {};
    }
    crossed_.clear();
    for (const Key so_far : keys_) {
      for (const Value& id : ids)
        crossed_.push_back(HashBytes(values.Id(source.missing.Apply(id, values)), so_far));
    }
    keys_.swap(crossed_);
    if (source.is_observed) CrossTexts(ids, source, values);
  }
  for (size_t i = 0; source.is_observed && i < keys_.size(); ++i)
    observer_(keys_[i], source.table, texts_[i]);
  weights_.assign(keys_.size(), ShareOfEach(*source.spec, keys_.size()));
  if (source.weights >= 0) Weigh(cells, record, source);
}

void IdDecoder::CrossTexts(std::span<const Value> ids, const Source& source, ValueReader& values) {
  std::vector<std::string> starts = std::exchange(texts_, {});
  for (std::string& start : starts) start += " x ";
  if (starts.empty()) starts.emplace_back();
  for (const std::string& start : starts) {
    for (const Value& id : ids)
      texts_.emplace_back(start).append(values.Id(source.missing.Apply(id, values)));
  }
}

void IdDecoder::Weigh(Cells& cells, size_t record, const Source& source) {
  const CellIndex cell{source.weights, record};
  std::span<const Value> given = cells.Many(cell, source.spec->separator());
  if (keys_.empty() && given.size() == 1 && given[0].is_empty()) given = {};
  if (given.size() != keys_.size()) {
    return cells.Refuse(cell, absl::StrFormat("has %s for the %s of %s; give one for each",
                                              Counted(std::ssize(given), "weight"),
                                              Counted(std::ssize(keys_), "id"),
                                              Quoted(cells.name(source.columns[0]))));
  }
  for (size_t i = 0; i < given.size(); ++i) {
    if (double weight = 0; cells.ReadWeight(cell, given[i], weight))
      weights_[i] *= static_cast<float>(weight);
  }
}

void IdDecoder::ReadMap(Cells& cells, size_t record, const Source& source) {
  const CellIndex cell{source.columns[0], record};
  ValueReader& values = cells.values();
  const Value& whole = cells.at(cell);
  const bool is_missing =
      whole.is_single() && values.IsMissingLabel(source.missing.Apply(whole, values));
  const std::span<const Value> pairs =
      is_missing ? std::span<const Value>() : cells.Pairs(cell, source.spec->separator());
  if (pairs.size() > 2 * kLongestList) cells.Refuse(cell, TooManyIds());
  entries_.clear();
  for (size_t i = 0; i < pairs.size() && cells.raw().is_good(record); i += 2) {
    double weight = 0;
    if (!values.Number(source.missing.Apply(pairs[i + 1], values), weight))
      cells.RefuseAsNumber(cell, pairs[i + 1], ", which a weight must be");
    // A struct has every key in every record, with a null where a map would lack it.
    if (std::isnan(weight)) continue;
    const std::string_view id = values.Id(pairs[i]);
    entries_.emplace_back(HashBytes(id, source.seed), weight);
    if (source.is_observed) observer_(entries_.back().first, source.table, id);
  }
  std::ranges::sort(entries_);  // Formats order them differently, and a sum depends on its order.
  keys_.clear();
  weights_.clear();
  for (const auto& [key, weight] : entries_) {
    keys_.push_back(key);
    weights_.push_back(weight * ShareOfEach(*source.spec, entries_.size()));
  }
}

}  // namespace shoal
