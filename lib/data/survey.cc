#include "lib/data/survey.h"

#include <algorithm>
#include <numeric>
#include <set>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "lib/core/encoding.h"
#include "lib/core/hash.h"
#include "lib/core/log.h"
#include "lib/core/status.h"
#include "lib/core/text.h"
#include "lib/data/formats/rows.h"
#include "lib/data/record_stream.h"
#include "lib/data/values.h"

namespace shoal {
namespace {

using Kind = SurveyedColumn::Kind;

constexpr int64_t kMostCells = 10'000'000;
constexpr int64_t kMostRecords = 200'000;
constexpr int64_t kThinning = 101;
constexpr size_t kMostFiles = 64;
constexpr size_t kMostCounted = 100;  // Classes.

// One column of the records that were read.
struct Sample {
  void Add(std::string_view text, DecimalMark mark, size_t record) {
    ids.resize(record, HashBytes(""));  // Records may name their own columns.
    numbers.resize(record, kMissing);
    std::string scratch;
    const std::string_view id = CanonicalId(text, mark, scratch);
    ids.push_back(HashBytes(id));
    if (ParseNumber(text, mark, numbers.emplace_back())) {
      padded = padded || (id.size() > 1 && id[0] == '0' && absl::ascii_isdigit(id[1]));
      return;
    }
    numbers.back() = kMissing;
    if (texts++ == 0) first_text = id;
    if (DecimalMarkOf(text) == pb::Dialect::UNSURE) doubtful = id;
    if (id.find('|') != std::string_view::npos) ++with_bars;
  }

  std::string name;
  std::vector<uint64_t> ids;
  std::vector<double> numbers;
  int64_t texts = 0;  // Values that are no numbers.
  int64_t with_bars = 0;
  std::string first_text;
  std::string doubtful;
  bool padded = false;  // Like 007.
  bool has_lists = false;
  bool has_lists_of_fractions = false;
  bool is_nested = false;
  bool is_repeated = false;  // Its name is.
};

// Such as user_id, itemID, ZIP Code and Criteo's C17.
bool IsNamedLikeAnId(const std::string& name) {
  static const std::set<std::string> words = {
      "id",      "ids",      "uid",    "uuid",   "key",       "code",      "zip",
      "zipcode", "postcode", "postal", "sku",    "hash",      "index",     "idx",
      "row",     "unnamed",  "userid", "itemid", "productid", "customerid"};
  std::string spaced;
  for (size_t i = 0; i < name.size(); ++i) {
    if (i > 0 && absl::ascii_isupper(name[i]) && absl::ascii_islower(name[i - 1])) spaced += ' ';
    spaced += absl::ascii_isalpha(name[i]) ? absl::ascii_tolower(name[i]) : ' ';
  }
  const std::vector<std::string> parts = absl::StrSplit(spaced, ' ', absl::SkipEmpty());
  if (parts.empty()) return false;
  return words.contains(parts.front()) || words.contains(parts.back()) ||
         (parts.size() == 1 && name.size() > 1 && name[0] == 'C' && parts[0] == "c");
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
bool HasNoOrder(const Sample& sample, const std::vector<double>& sorted,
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

// Why whole numbers are ids, or nothing.
std::string WhyIds(const Sample& sample, const std::vector<double>& sorted, int64_t distinct,
                   const std::vector<double>& labels) {
  if (!std::ranges::all_of(sorted, [](double number) { return number == std::floor(number); }))
    return "";
  if (sample.padded) return "it has leading zeros";
  if (IsNamedLikeAnId(sample.name)) return "it is named like one";
  if (sorted.back() > 1e15) return "its numbers are too long for amounts";
  // A few values are served well by buckets, and an amount that is mostly 0 has its spikes.
  const bool mostly_one = sorted[sorted.size() / 4] == sorted[sorted.size() * 3 / 4];
  const bool recur = 5 * distinct < std::ssize(labels);
  return distinct > 16 && recur && !mostly_one && HasNoOrder(sample, sorted, labels)
             ? "near values have unlike labels"
             : "";
}

bool HasLongTail(const std::vector<double>& sorted) {
  const auto at = [&](double share) {
    return std::abs(sorted[static_cast<size_t>(share * static_cast<double>(sorted.size() - 1))]);
  };
  return at(1) > 100 && at(1) > 30 * std::max({at(0.1), at(0.9), 1.0});
}

bool CountsUp(const std::vector<double>& numbers) {
  size_t steps = 0;  // Not all, since there may be several files, and gaps in the sample.
  for (size_t i = 1; i < numbers.size(); ++i) steps += numbers[i] == numbers[i - 1] + 1 ? 1 : 0;
  return 2 * steps > numbers.size() &&
         std::ranges::none_of(numbers, [](double number) { return std::isnan(number); });
}

SurveyedColumn Judge(const Sample& sample, const std::vector<double>& labels) {
  const auto records = std::ssize(labels);
  SurveyedColumn column{.name = sample.name,
                        .distinct = std::ssize(std::set(sample.ids.begin(), sample.ids.end()))};
  const auto useless = [&](std::string why) {
    return SurveyedColumn{sample.name, Kind::kUseless, std::move(why)};
  };
  if (sample.name.empty()) return useless("it has no name");
  if (sample.is_repeated) return useless("several columns have this name");
  if (sample.is_nested) return useless("it has lists of lists or of objects");
  if (sample.has_lists_of_fractions)
    return useless("it has lists of numbers, which can only be a weightColumn");
  if (sample.has_lists) return column;
  if (column.distinct == 1) return useless("it is the same in every record");
  if (10 * sample.with_bars > records) {
    column.separator = "|";
    return column;
  }
  std::vector<double> sorted = sample.numbers;
  std::erase_if(sorted, [](double number) { return std::isnan(number); });
  std::ranges::sort(sorted);
  if (sample.texts > 0 && 10 * sample.texts < std::ssize(sorted)) {
    column.remark = absl::StrFormat("it has %s among its numbers; mend that if they are amounts",
                                    Quoted(sample.first_text));
    return 2 * column.distinct > records ? useless(column.remark) : column;
  }
  if (sample.texts == 0 && !sorted.empty()) {
    column.remark = WhyIds(sample, sorted, column.distinct, labels);
    if (column.remark.empty())
      column.kind = HasLongTail(sorted) ? Kind::kLongTailed : Kind::kNumbers;
  }
  constexpr int64_t kEnoughToTell = 20;
  const bool is_unique = 100 * column.distinct >= 95 * records &&
                         (column.kind == Kind::kIds || CountsUp(sample.numbers));
  return records >= kEnoughToTell && is_unique
             ? useless("it is a row key, with another value in nearly every record")
             : column;
}

class Surveyor {
 public:
  explicit Surveyor(const pb::DataSpec& data) : features_(data) {}

  // Of `files` in all, which share the allowance of records.
  absl::Status Read(FileReader& file, const std::string& path, size_t files) {
    SHOAL_ASSIGN_OR_RETURN(
        const auto rows, OpenRows(file, {.path = path, .features = features_, .everything = true}));
    const pb::Dialect& dialect = rows->dialect();
    if (dialect.columns().empty()) return absl::OkStatus();
    SHOAL_ASSIGN_OR_RETURN(const int label,
                           features_.is_sparse()
                               ? kSparseLabel
                               : ColumnFinder(dialect).Find(features_.data().label().columns(0)));
    survey_.label = dialect.columns(label);
    std::vector<size_t> places;  // In `samples_`, by column.
    for (int64_t read = 0;; ++read) {
      SHOAL_ASSIGN_OR_RETURN(const bool more, rows->Next());
      if (!more) break;
      const int64_t allowance =
          std::min(kMostRecords, kMostCells / dialect.columns_size()) / static_cast<int64_t>(files);
      if (read > allowance) {  // It goes on, thinly, since the file may be sorted.
        survey_.saw_all = false;
        if (read > kThinning * allowance / 2) break;
        if (read % kThinning != 0) continue;
      }
      const Row& row = rows->row();
      if (!row.flaw.empty()) return Invalid("%s: %s", rows->Place(), std::string(row.flaw));
      if (std::ssize(row.fields) != dialect.columns_size()) {
        return Invalid("%s: has %s, but the file has %s; quote a field that holds the separator",
                       rows->Place(), Counted(std::ssize(row.fields), "field"),
                       Counted(dialect.columns_size(), "column"));
      }
      SHOAL_RETURN_IF_ERROR(TakeLabel(*rows, label));
      if (!features_.is_sparse()) TakeColumns(row, dialect, label, places);
      ++survey_.records;
    }
    for (const std::string& warning : rows->warnings()) LogWarning("%s", warning);
    return absl::OkStatus();
  }

  absl::StatusOr<Survey> Finish() && {
    samples_.push_back(label_);
    for (const Sample& sample : samples_) {
      if (sample.doubtful.empty() || sample.doubtful != sample.first_text) continue;
      return Invalid(
          "column %s: %s could have a fraction or thousands; add --decimal-mark point or comma",
          Quoted(sample.name.empty() ? survey_.label : sample.name), Quoted(sample.doubtful));
    }
    samples_.pop_back();
    survey_.label_is_numeric =
        std::ranges::none_of(label_.numbers, [](double number) { return std::isnan(number); });
    std::vector<double> labels = label_.numbers;
    if (!survey_.label_is_numeric)
      std::ranges::transform(label_.ids, labels.begin(),
                             [&](uint64_t id) { return id == label_.ids[0] ? 1 : 0; });
    const auto records = static_cast<double>(labels.size());
    const double mean = std::reduce(labels.begin(), labels.end()) / records;
    for (const double label : labels)
      survey_.label_deviation += std::pow(label - mean, 2) / records;
    survey_.label_deviation = std::sqrt(survey_.label_deviation);
    for (Sample& sample : samples_) {
      sample.ids.resize(labels.size(), HashBytes(""));
      sample.numbers.resize(labels.size(), kMissing);
      survey_.columns.push_back(Judge(sample, labels));
    }
    return std::move(survey_);
  }

  void NoteUnseenFiles() { survey_.saw_all = false; }

 private:
  absl::Status TakeLabel(const RowReader& rows, int column) {
    const Row::List list = rows.row().ListAt(column);
    const std::string_view text =
        list && list->size() == 1 ? list->front() : rows.row().fields[column];
    if (text.empty()) {
      if (const auto absent = rows.AbsentColumns(); !absent.empty())
        return Invalid("%s", DescribeAbsence(rows.Place(), absent.front()));
      return Invalid("%s, column %s: the label is empty, or a list; mend or remove the record",
                     rows.Place(), Quoted(survey_.label));
    }
    const DecimalMark mark = rows.dialect().decimal_mark();
    std::string scratch;
    const std::string id(CanonicalId(text, mark, scratch));
    const auto known = std::ranges::find_if(
        survey_.classes, [&](const auto& one) { return EqualsInAnyCase(one.first, id); });
    if (known != survey_.classes.end()) {
      ++known->second;
    } else if (survey_.classes.size() < kMostCounted) {
      survey_.classes[id] = 1;
    } else {
      survey_.has_more_classes = true;
    }
    survey_.label_is_yes_or_no = survey_.label_is_yes_or_no && ParseYesOrNo(text, mark);
    label_.Add(FoldCase(AsUtf8(text)), mark, survey_.records);
    return absl::OkStatus();
  }

  void TakeColumns(const Row& row, const pb::Dialect& dialect, int label,
                   std::vector<size_t>& places) {
    for (int column = 0; column < dialect.columns_size(); ++column) {
      if (column == std::ssize(places))
        places.push_back(column == label ? SIZE_MAX : PlaceOf(dialect.columns(column), places));
      if (column == label || samples_[places[column]].is_repeated) continue;
      Sample& sample = samples_[places[column]];
      sample.is_nested = sample.is_nested || std::ranges::count(row.nested, column) > 0;
      const Row::List list = row.ListAt(column);
      sample.Add(list && list->size() == 1 ? list->front() : row.fields[column],
                 dialect.decimal_mark(), survey_.records);
      if (!list || list->size() < 2) continue;
      sample.has_lists = true;
      double number = 0;
      if (ParseNumber(list->front(), pb::Dialect::POINT, number) &&
          std::abs(number - std::floor(number)) > 0)
        sample.has_lists_of_fractions = true;
    }
  }

  size_t PlaceOf(const std::string& name, const std::vector<size_t>& taken) {
    const auto [entry, is_new] = places_.try_emplace(FoldCase(name), samples_.size());
    if (is_new) samples_.push_back({.name = name});
    if (!is_new && std::ranges::count(taken, entry->second) > 0)
      samples_[entry->second].is_repeated = true;
    return entry->second;
  }

  const Features features_;
  Survey survey_;
  Sample label_;
  std::vector<Sample> samples_;
  std::map<std::string, size_t> places_;  // By name, in lower case.
};

}  // namespace

absl::StatusOr<Survey> SurveyFiles(FileSystem& files, std::span<const pb::DataFile> listed,
                                   const pb::DataSpec& data) {
  Surveyor surveyor(data);
  const size_t count = std::min(listed.size(), kMostFiles);
  if (count < listed.size()) surveyor.NoteUnseenFiles();
  for (size_t i = 0; i < count; ++i) {
    const std::string& path = listed[i * listed.size() / count].path();
    SHOAL_ASSIGN_OR_RETURN(const auto file, files.Open(path));
    SHOAL_RETURN_IF_ERROR(surveyor.Read(*file, path, count));
  }
  return std::move(surveyor).Finish();
}

}  // namespace shoal
