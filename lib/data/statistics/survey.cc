#include "lib/data/statistics/survey.h"

#include <algorithm>
#include <map>

#include "absl/container/flat_hash_map.h"
#include "lib/base/encoding.h"
#include "lib/base/hash.h"
#include "lib/base/log.h"
#include "lib/base/status.h"
#include "lib/base/text.h"
#include "lib/data/features/values.h"
#include "lib/data/formats/rows.h"
#include "lib/data/sources/record_stream.h"

namespace shoal {
namespace {

constexpr int64_t kMostCells = 10'000'000;
constexpr int64_t kMostRecords = 200'000;
constexpr int64_t kThinning = 101;
constexpr size_t kMostFiles = 64;

class Surveyor {
 public:
  explicit Surveyor(const pb::DataSpec& data)
      : features_(data), survey_{.is_sparse = features_.is_sparse()} {}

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
      ++survey_.records_met;
      const int64_t width = dialect.columns_size() + items_ / (survey_.records() + 1);
      const int64_t allowance =
          std::min(kMostRecords, kMostCells / width) / static_cast<int64_t>(files);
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
      if (features_.is_sparse()) {
        TakeIndices(row);
      } else {
        TakeColumns(row, dialect, label, places);
      }
      SHOAL_RETURN_IF_ERROR(TakeLabel(*rows, label));
    }
    for (const std::string& warning : rows->warnings()) LogWarning("%s", warning);
    return absl::OkStatus();
  }

  absl::StatusOr<Survey> Finish() && {
    samples_.push_back(label_);
    for (const ColumnSample& sample : samples_) {
      if (sample.doubtful.empty() || sample.doubtful != sample.first_text) continue;
      return Invalid(
          "column %s: %s could have a fraction or thousands; add --decimal-mark point or comma",
          Quoted(sample.name.empty() ? survey_.label : sample.name), Quoted(sample.doubtful));
    }
    samples_.pop_back();
    std::vector<double> labels = label_.numbers;
    if (std::ranges::any_of(labels, [](double number) { return std::isnan(number); }))
      std::ranges::transform(survey_.labels, labels.begin(), [](uint32_t at) { return at == 0; });
    for (ColumnSample& sample : samples_) {
      survey_.columns.push_back(features_.is_sparse()
                                    ? SurveyedColumn{std::move(sample)}
                                    : JudgeColumn(std::move(sample), labels, survey_.saw_all));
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
    label_.Add(FoldCase(text), mark, survey_.records());
    const auto [entry, is_new] = classes_.try_emplace(FoldCase(id), survey_.classes.size());
    if (is_new) survey_.classes.push_back({id, label_.numbers.back(), ParseYesOrNo(text, mark)});
    ++survey_.classes[entry->second].records;
    survey_.labels.push_back(entry->second);
    return absl::OkStatus();
  }

  void TakeColumns(const Row& row, const pb::Dialect& dialect, int label,
                   std::vector<size_t>& places) {
    for (int column = 0; column < dialect.columns_size(); ++column) {
      if (column == std::ssize(places))
        places.push_back(column == label ? SIZE_MAX : PlaceOf(dialect.columns(column), places));
      if (column == label || samples_[places[column]].is_repeated) continue;
      ColumnSample& sample = samples_[places[column]];
      sample.is_nested = sample.is_nested || std::ranges::count(row.nested, column) > 0;
      items_ -= std::ssize(sample.items);
      sample.AddList(row.ListAt(column).value_or(row.fields.subspan(column, 1)),
                     dialect.decimal_mark(), survey_.records());
      items_ += std::ssize(sample.items);
    }
  }

  // A bad value is passed over. The job reports it, with its place.
  void TakeIndices(const Row& row) {
    const auto list = [&](SparseColumn column) {
      return row.ListAt(column).value_or(std::span<const std::string_view>());
    };
    for (size_t i = 0; i < list(kSparseIndices).size(); ++i) {
      double value = 0;
      if (!ParseNumber(list(kSparseValues)[i], pb::Dialect::POINT, value) || !std::isnormal(value))
        continue;
      samples_[PlaceOf(std::string(list(kSparseFields)[i]), {})].items.push_back(
          {static_cast<uint32_t>(survey_.records()), static_cast<float>(value),
           HashBytes(list(kSparseIndices)[i])});
      ++items_;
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
  ColumnSample label_;
  absl::flat_hash_map<std::string, uint32_t> classes_;  // Their places, by name in lower case.
  std::vector<ColumnSample> samples_;
  int64_t items_ = 0;                     // In all lists, which count towards the allowance.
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
