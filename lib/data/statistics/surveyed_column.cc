#include "lib/data/statistics/surveyed_column.h"

#include <algorithm>
#include <numeric>
#include <set>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"
#include "lib/base/hash.h"
#include "lib/base/text.h"

namespace shoal {
namespace {

using Kind = SurveyedColumn::Kind;

std::vector<std::string> WordsOfName(const std::string& name) {
  std::string spaced;
  for (size_t i = 0; i < name.size(); ++i) {
    if (i > 0 && absl::ascii_isupper(name[i]) && absl::ascii_islower(name[i - 1])) spaced += ' ';
    spaced += absl::ascii_isalpha(name[i]) ? absl::ascii_tolower(name[i]) : ' ';
  }
  return absl::StrSplit(spaced, ' ', absl::SkipEmpty());
}

// Such as user_id, itemID, ZIP Code, and C17 as click logs name their categories.
bool IsNamedLikeAnId(const std::string& name) {
  static const std::set<std::string> words = {
      "id",      "ids",      "uid",    "uuid",   "key",       "code",      "zip",
      "zipcode", "postcode", "postal", "sku",    "hash",      "index",     "idx",
      "row",     "unnamed",  "userid", "itemid", "productid", "customerid"};
  // As part of a longer name, such as item_price, these say nothing.
  static const std::set<std::string> things = {"user", "item", "customer", "product"};
  const std::vector<std::string> parts = WordsOfName(name);
  if (parts.empty()) return false;
  if (words.contains(parts.front()) || words.contains(parts.back())) return true;
  const bool is_numbered = name.size() > 1 && name[0] == 'C' && parts[0] == "c";
  return parts.size() == 1 && (is_numbered || things.contains(parts[0]));
}

// By how much the mean label of a record's group predicts its own better than the overall mean
// does, as a share. Means are from the even records, and errors from the odd.
double ExplainedBy(const std::vector<uint64_t>& groups, const std::vector<double>& labels) {
  constexpr double kPull = 4;  // Towards the overall mean, in records.
  const double mean =
      std::reduce(labels.begin(), labels.end()) / static_cast<double>(labels.size());
  absl::flat_hash_map<uint64_t, std::pair<double, double>> sums;
  for (size_t i = 0; i < labels.size(); i += 2) {
    sums[groups[i]].first += labels[i] - mean;
    sums[groups[i]].second += 1;
  }
  double before = 0;
  double after = 0;
  for (size_t i = 1; i < labels.size(); i += 2) {
    const auto [sum, count] = sums[groups[i]];
    before += std::pow(labels[i] - mean, 2);
    after += std::pow(labels[i] - mean - sum / (count + kPull), 2);
  }
  return before > 0 ? 1 - after / before : 0;
}

// Whether each value says far more of the label than the range that it lies in.
bool HasNoOrder(const ColumnSample& sample, const std::vector<double>& sorted,
                const std::vector<double>& labels) {
  constexpr int64_t kRanges = 16;
  std::vector<uint64_t> ranges;
  ranges.reserve(labels.size());
  for (const double number : sample.numbers) {
    ranges.push_back(std::isnan(number)
                         ? kRanges
                         : (std::ranges::lower_bound(sorted, number) - sorted.begin()) * kRanges /
                               std::ssize(sorted));
  }
  const double noise = 0.5 / std::sqrt(static_cast<double>(labels.size()));
  return ExplainedBy(sample.ids, labels) > 2 * std::max(0.0, ExplainedBy(ranges, labels)) + noise;
}

// Longer than an exponential distribution's, or about as long.
bool HasLongTail(std::vector<double> sizes) {
  for (double& size : sizes) size = std::abs(size);
  std::ranges::sort(sizes);
  const auto at = [&](size_t percent) { return sizes[(sizes.size() - 1) * percent / 100]; };
  return at(99) > 3 * std::max(at(75), 1.0);
}

bool CountsUp(const std::vector<double>& numbers) {
  size_t steps = 0;  // Not all, since there may be several files, and gaps in the sample.
  for (size_t i = 1; i < numbers.size(); ++i) steps += numbers[i] == numbers[i - 1] + 1 ? 1 : 0;
  return 2 * steps > numbers.size() &&
         std::ranges::none_of(numbers, [](double number) { return std::isnan(number); });
}

// Why no feature could read the column, or nothing.
std::string WhyUnreadable(const ColumnSample& sample) {
  if (sample.name.empty()) return "it has no name";
  if (sample.is_repeated) return "several columns have this name";
  if (sample.is_nested) return "it has lists of lists or of objects";
  if (sample.has_maps && (sample.has_lists || sample.texts > 0)) return "only some of it is maps";
  if (sample.has_lists_of_fractions && !sample.has_lists_of_texts &&
      (sample.list_sizes.size() > 1 || sample.texts > 0))
    return "it has lists of numbers of several lengths, which can only be a weightColumn";
  return "";
}

void Conclude(SurveyedColumn& column, Kind kind, std::string remark) {
  column.kind = kind;
  column.remark = std::move(remark);
}

// For a column that has nothing but numbers. `sorted` leaves out those that are missing.
void JudgeNumbers(SurveyedColumn& column, const std::vector<double>& sorted,
                  const std::vector<double>& labels, bool saw_all) {
  const ColumnSample& sample = column.sample;
  column.kind = Kind::kAmounts;
  column.has_long_tail = HasLongTail(sorted);
  if (!std::ranges::all_of(sorted, [](double number) { return number == std::floor(number); }))
    return;
  column.recurs = column.distinct > 2 && (saw_all ? 5 : 2) * column.distinct < std::ssize(labels);
  // A few values are served well by buckets, and an amount that is mostly 0 has its spikes.
  const bool mostly_one = sorted[sorted.size() / 4] == sorted[sorted.size() * 3 / 4];
  if (sample.padded) {
    Conclude(column, Kind::kIds, "it has leading zeros");
  } else if (sorted.back() > 1e15) {
    Conclude(column, Kind::kIds, "its numbers are too long for amounts");
  } else if (IsNamedLikeAnId(sample.name)) {
    Conclude(column, Kind::kLikelyIds, "it is named like one");
  } else if (column.distinct > 16 && column.recurs && !mostly_one &&
             HasNoOrder(sample, sorted, labels)) {
    Conclude(column, Kind::kLikelyIds, "near values have unlike labels");
  }
}

// Whether the texts beside `numbers` are few enough to be listed as marks for a missing one.
bool HasOddCells(const ColumnSample& sample, int64_t numbers) {
  return sample.odd_texts.size() <= 2 ||
         (sample.odd_texts.size() <= ColumnSample::kMostOddTexts && 10 * sample.texts < numbers);
}

// For a column with one value in each record, and not the same in all.
void JudgeValues(SurveyedColumn& column, const std::vector<double>& labels, bool saw_all) {
  const ColumnSample& sample = column.sample;
  const auto records = std::ssize(labels);
  std::vector<double> sorted = sample.numbers;
  std::erase_if(sorted, [](double number) { return std::isnan(number); });
  std::ranges::sort(sorted);
  constexpr int64_t kFewValues = 16;  // These are served well as ids, odd ones and all.
  const bool has_numbers = sample.texts == 0 || (HasOddCells(sample, std::ssize(sorted)) &&
                                                 column.distinct > kFewValues);
  if (has_numbers && !sorted.empty()) {
    column.missing.assign(sample.odd_texts.begin(), sample.odd_texts.end());
    JudgeNumbers(column, sorted, labels, saw_all);
  } else if (sample.texts > 0 && 10 * sample.texts < std::ssize(sorted)) {
    column.remark = absl::StrFormat("it has %s among its numbers; mend that if they are amounts",
                                    Quoted(sample.first_text));
  }
  constexpr int64_t kEnoughToTell = 20;
  if (records >= kEnoughToTell && 100 * column.distinct >= 95 * records &&
      (column.kind != Kind::kAmounts || CountsUp(sample.numbers)))
    Conclude(column, Kind::kUseless, "it is a row key, with another value in nearly every record");
}

int64_t CountDistinct(const std::vector<uint64_t>& ids) {
  return std::ssize(absl::flat_hash_set<uint64_t>(ids.begin(), ids.end()));
}

std::vector<SurveyedColumn> ElementsOfVector(const ColumnSample& sample) {
  const size_t size = *sample.list_sizes.begin();
  const std::vector<double> missing(sample.ids.size(), kMissing);
  std::vector<SurveyedColumn> elements(size, {.sample = {.name = sample.name, .numbers = missing},
                                              .kind = Kind::kAmounts,
                                              .feature_type = pb::FeatureSpec::vector});
  for (size_t i = 0; i < sample.items.size(); ++i)
    elements[i % size].sample.numbers[sample.items[i].record] = sample.items[i].value;
  return elements;
}

// Numbers are times only if they are Unix times of recent decades, under a name that says so.
bool HasUnixTimes(const ColumnSample& sample) {
  static const std::set<std::string> words = {"time", "timestamp", "ts", "date", "datetime", "at"};
  const auto is_recent = [](double number) {
    constexpr UnixMicros kYear = 365 * kMicrosPerDay;
    const UnixMicros time = number > 1e8 ? TimeOfNumber(number).value_or(0) : 0;
    return std::isnan(number) || (20 * kYear < time && time < 80 * kYear);
  };
  const std::vector<std::string> name = WordsOfName(sample.name);
  return sample.texts == 0 && !name.empty() && words.contains(name.back()) &&
         std::ranges::all_of(sample.numbers, is_recent);
}

// Those that vary. A month says little until it has come round again.
std::vector<SurveyedColumn> PartsOfTime(const ColumnSample& sample) {
  std::vector<std::optional<UnixMicros>> times;
  std::set<int64_t> days;
  for (const double number : sample.numbers) {
    auto& time = times.emplace_back();
    if (std::isnan(number)) continue;
    time = sample.times > 0 ? std::llround(number * kMicrosPerSecond)
                            : TimeOfNumber(number).value_or(0);
    days.insert(*time / kMicrosPerDay);
  }
  std::vector<SurveyedColumn> parts;
  for (const auto part :
       {pb::FeatureSpec::hour, pb::FeatureSpec::weekday, pb::FeatureSpec::month}) {
    if (days.empty() || (part == pb::FeatureSpec::month && *days.rbegin() - *days.begin() < 365))
      continue;
    SurveyedColumn column{.sample = {.name = sample.name}, .part = part};
    std::set<int> values;
    for (const auto& time : times) {
      column.sample.ids.push_back(time ? *values.insert(PartOf(*time, part)).first : UINT64_MAX);
    }
    if (values.size() > 1) parts.push_back(std::move(column));
  }
  if (sample.times > 0)
    parts.push_back(
        {.sample = {.name = sample.name, .numbers = sample.numbers}, .kind = Kind::kAmounts});
  for (SurveyedColumn& part : parts) {
    part.feature_type = pb::FeatureSpec::time;
    part.missing.assign(sample.odd_texts.begin(), sample.odd_texts.end());
  }
  return parts;
}

bool HasTimes(const ColumnSample& sample) {
  const auto numbers =
      std::ranges::count_if(sample.numbers, [](double number) { return !std::isnan(number); });
  return sample.times > 0 && sample.times == numbers && HasOddCells(sample, numbers);
}

std::vector<SurveyedColumn> Judge(SurveyedColumn column, const std::vector<double>& labels,
                                  bool saw_all) {
  ColumnSample& sample = column.sample;
  column.distinct = CountDistinct(sample.ids);
  std::vector<SurveyedColumn> judged;
  if (std::string why = WhyUnreadable(sample); !why.empty()) {
    Conclude(column, Kind::kUseless, std::move(why));
  } else if (sample.has_maps) {
    column.feature_type = pb::FeatureSpec::map;
  } else if (sample.has_lists_of_fractions && !sample.has_lists_of_texts) {
    return ElementsOfVector(sample);
  } else if (sample.has_lists) {
    for (ColumnSample::Item& item : sample.items) item.value = 1;
  } else if (column.distinct == 1) {
    Conclude(column, Kind::kUseless, "it is the same in every record");
  } else if (10 * sample.with_bars > std::ssize(labels)) {
    column.separator = "|";
  } else if (HasTimes(sample)) {
    judged = PartsOfTime(sample);
    if (5 * column.distinct > std::ssize(labels)) return judged;
    Conclude(column, Kind::kIds, "its times recur");
  } else {
    sample.items.clear();  // A stray bar is part of its id.
    JudgeValues(column, labels, saw_all);
    if (HasUnixTimes(sample)) judged = PartsOfTime(sample);
  }
  judged.push_back(std::move(column));
  return judged;
}

}  // namespace

std::vector<SurveyedColumn> JudgeColumn(ColumnSample sample, const std::vector<double>& labels,
                                        bool saw_all) {
  sample.Resize(labels.size());
  return Judge({.sample = std::move(sample)}, labels, saw_all);
}

}  // namespace shoal
