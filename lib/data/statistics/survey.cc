#include "lib/data/statistics/survey.h"

#include <algorithm>
#include <map>

#include "absl/container/flat_hash_map.h"
#include "lib/base/encoding.h"
#include "lib/base/hash.h"
#include "lib/base/log.h"
#include "lib/base/status.h"
#include "lib/base/text.h"
#include "lib/data/formats/open.h"
#include "lib/data/sources/batch_stream.h"
#include "lib/data/values/value_reader.h"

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
        const auto rows,
        OpenColumns(file, {.path = path, .features = features_, .everything = true}));
    const pb::Dialect& dialect = rows->dialect();
    if (dialect.columns().empty()) return absl::OkStatus();
    SHOAL_ASSIGN_OR_RETURN(const int label,
                           features_.is_sparse()
                               ? kSparseLabel
                               : ColumnFinder(dialect).Find(features_.data().label().columns(0)));
    survey_.label = dialect.columns(label);
    values_ = ValueReader(features_.rules(), dialect.decimal_mark());
    std::vector<size_t> places;  // In `samples_`, by column.
    for (int64_t read = 0;; ++read) {
      SHOAL_ASSIGN_OR_RETURN(const bool more, rows->Next(1));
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
      const ColumnBatch& row = rows->batch();
      if (!row.flaws.empty()) return Invalid("%s", row.flaws.at(0));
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
  static std::span<const Value> ItemsOf(const Value& cell) {
    return cell.is_single() ? std::span(&cell, 1) : cell.items();
  }

  absl::Status TakeLabel(const ColumnReader& rows, int column) {
    const std::span<const Value> items = ItemsOf(rows.batch().columns[column][0]);
    if (items.size() != 1 || items[0].is_empty()) {
      if (const auto absent = rows.AbsentColumns(); !absent.empty())
        return Invalid("%s", DescribeAbsence(rows.Place(0), absent.front()));
      return Invalid("%s, column %s: the label is empty, or a list; mend or remove the record",
                     rows.Place(0), Quoted(survey_.label));
    }
    const std::string id(values_.Id(items[0]));
    label_.Add(items[0], values_, survey_.records());
    const auto [entry, is_new] = classes_.try_emplace(FoldCase(id), survey_.classes.size());
    if (is_new) survey_.classes.push_back({id, label_.numbers.back(), values_.YesOrNo(items[0])});
    ++survey_.classes[entry->second].records;
    survey_.labels.push_back(entry->second);
    return absl::OkStatus();
  }

  void TakeColumns(const ColumnBatch& row, const pb::Dialect& dialect, int label,
                   std::vector<size_t>& places) {
    for (int column = 0; column < dialect.columns_size(); ++column) {
      if (column == std::ssize(places))
        places.push_back(column == label ? SIZE_MAX : PlaceOf(dialect.columns(column), places));
      if (column == label || samples_[places[column]].is_repeated) continue;
      ColumnSample& sample = samples_[places[column]];
      const Value& cell = row.columns[column][0];
      sample.is_nested = sample.is_nested || cell.type() > Value::Type::kList;
      items_ -= std::ssize(sample.items);
      sample.AddList(ItemsOf(cell), values_, survey_.records());
      items_ += std::ssize(sample.items);
    }
  }

  // A bad value is passed over. The job reports it, with its place.
  void TakeIndices(const ColumnBatch& row) {
    const auto list = [&](SparseColumn column) { return row.columns[column][0].items(); };
    for (size_t i = 0; i < list(kSparseIndices).size(); ++i) {
      double value = 0;
      if (!values_.Number(list(kSparseValues)[i], value) || !std::isnormal(value)) continue;
      samples_[PlaceOf(TextOf(list(kSparseFields)[i]), {})].items.push_back(
          {static_cast<uint32_t>(survey_.records()), static_cast<float>(value),
           HashBytes(list(kSparseIndices)[i].text())});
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
  ValueReader values_;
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
