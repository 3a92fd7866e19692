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

// Such as user_id, itemID, ZIP Code, and C17 as click logs name their categories.
bool IsNamedLikeAnId(const std::string& name) {
  static const std::set<std::string> words = {
      "id",      "ids",      "uid",    "uuid",   "key",       "code",      "zip",
      "zipcode", "postcode", "postal", "sku",    "hash",      "index",     "idx",
      "row",     "unnamed",  "userid", "itemid", "productid", "customerid"};
  // As part of a longer name, such as item_price, these say nothing.
  static const std::set<std::string> things = {"user", "item", "customer", "product"};
  std::string spaced;
  for (size_t i = 0; i < name.size(); ++i) {
    if (i > 0 && absl::ascii_isupper(name[i]) && absl::ascii_islower(name[i - 1])) spaced += ' ';
    spaced += absl::ascii_isalpha(name[i]) ? absl::ascii_tolower(name[i]) : ' ';
  }
  const std::vector<std::string> parts = absl::StrSplit(spaced, ' ', absl::SkipEmpty());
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
  if (sample.has_lists_of_fractions)
    return "it has lists of numbers, which can only be a weightColumn";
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

// For a column with one value in each record, and not the same in all.
void JudgeValues(SurveyedColumn& column, const std::vector<double>& labels, bool saw_all) {
  const ColumnSample& sample = column.sample;
  const auto records = std::ssize(labels);
  std::vector<double> sorted = sample.numbers;
  std::erase_if(sorted, [](double number) { return std::isnan(number); });
  std::ranges::sort(sorted);
  if (sample.texts > 0 && 10 * sample.texts < std::ssize(sorted)) {
    Conclude(column, 2 * column.distinct > records ? Kind::kUseless : Kind::kIds,
             absl::StrFormat("it has %s among its numbers; mend that if they are amounts",
                             Quoted(sample.first_text)));
    return;
  }
  if (sample.texts == 0 && !sorted.empty()) JudgeNumbers(column, sorted, labels, saw_all);
  constexpr int64_t kEnoughToTell = 20;
  if (records >= kEnoughToTell && 100 * column.distinct >= 95 * records &&
      (column.kind != Kind::kAmounts || CountsUp(sample.numbers)))
    Conclude(column, Kind::kUseless, "it is a row key, with another value in nearly every record");
}

}  // namespace

void ColumnSample::Add(const Value& value, ValueReader& values, size_t record) {
  Resize(record);
  const std::string_view id = values.Id(value);
  ids.push_back(HashBytes(id));
  if (values.Number(value, numbers.emplace_back())) {
    padded = padded || (id.size() > 1 && id[0] == '0' && absl::ascii_isdigit(id[1]));
    return;
  }
  numbers.back() = kMissing;
  if (texts++ == 0) first_text = id;
  if (value.is_text() && DecimalMarkOf(value.text()) == pb::Dialect::UNSURE) doubtful = id;
  if (id.find('|') == std::string_view::npos) return;
  ++with_bars;
  for (const absl::string_view piece :
       absl::StrSplit(absl::string_view(id.data(), id.size()), '|', absl::SkipWhitespace()))
    items.push_back({static_cast<uint32_t>(record), 1, HashBytes({piece.data(), piece.size()})});
}

void ColumnSample::AddList(std::span<const Value> list, ValueReader& values, size_t record) {
  if (list.size() < 2) {
    Add(list.empty() ? Value() : list.front(), values, record);
    return;
  }
  has_lists = true;
  for (const Value& value : list)
    items.push_back({static_cast<uint32_t>(record), 1, HashBytes(values.Id(value))});
  double number = 0;
  if (values.Number(list.front(), number) && std::abs(number - std::floor(number)) > 0)
    has_lists_of_fractions = true;
}

void ColumnSample::Resize(size_t records) {
  ids.resize(records, HashBytes(""));
  numbers.resize(records, kMissing);
}

SurveyedColumn JudgeColumn(ColumnSample sample, const std::vector<double>& labels, bool saw_all) {
  sample.Resize(labels.size());
  const auto distinct =
      std::ssize(absl::flat_hash_set<uint64_t>(sample.ids.begin(), sample.ids.end()));
  SurveyedColumn column{.sample = std::move(sample), .distinct = distinct};
  if (std::string why = WhyUnreadable(column.sample); !why.empty()) {
    Conclude(column, Kind::kUseless, std::move(why));
  } else if (column.sample.has_lists) {
    column.kind = Kind::kIds;
  } else if (distinct == 1) {
    Conclude(column, Kind::kUseless, "it is the same in every record");
  } else if (10 * column.sample.with_bars > std::ssize(labels)) {
    column.separator = "|";
  } else {
    column.sample.items.clear();  // A stray bar is part of its id.
    JudgeValues(column, labels, saw_all);
  }
  return column;
}

}  // namespace shoal
