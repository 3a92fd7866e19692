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
  // `maps` are the objects to read whole, and not by their fields.
  Surveyor(const pb::DataSpec& data, std::vector<std::string> maps)
      : features_(data), maps_(std::move(maps)), survey_{.is_sparse = features_.is_sparse()} {}

  // Of `files` in all, which share the allowance of records.
  absl::Status Read(FileReader& file, const std::string& path, size_t files) {
    SHOAL_ASSIGN_OR_RETURN(
        const auto rows,
        OpenColumns(file,
                    {.path = path, .features = features_, .also = maps_, .everything = true}));
    const pb::Dialect& dialect = rows->dialect();
    if (dialect.columns().empty()) return absl::OkStatus();
    SHOAL_ASSIGN_OR_RETURN(const int label,
                           features_.is_sparse()
                               ? kSparseLabel
                               : ColumnFinder(dialect).Find(features_.data().label().columns(0)));
    survey_.label = dialect.columns(label);
    has_flat_files_ = has_flat_files_ || !rows->HasObjects();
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
      const std::span<const Value> its_label = ItemsOf(row.columns[label][0]);
      if (its_label.empty() || (its_label.size() == 1 && values_.IsMissingLabel(its_label[0]))) {
        ++survey_.unlabelled;
        continue;
      }
      if (features_.is_sparse()) {
        TakeIndices(row);
      } else {
        TakeColumns(row, dialect, label, places);
      }
      SHOAL_RETURN_IF_ERROR(TakeLabel(*rows, label));
    }
    for (const pb::AbsentColumn& absent : rows->AbsentColumns()) {
      if (absent.name() == survey_.label && rows->last_line() > 0)
        return Invalid("%s", DescribeAbsence(path, absent));
    }
    for (const std::string& warning : rows->warnings()) LogWarning("%s", warning);
    return absl::OkStatus();
  }

  // An object with many fields that are numbers, of which a record has few, is a map.
  std::vector<std::string> FindMaps() const {
    struct Fields {
      int64_t count = 0, numbers = 0, others = 0;
    };
    std::map<std::string, Fields> objects;
    for (const ColumnSample& sample : samples_) {
      const size_t dot = sample.name.find('.');
      if (dot == std::string::npos) continue;
      Fields& fields = objects[sample.name.substr(0, dot)];
      ++fields.count;
      fields.numbers +=
          std::ranges::count_if(sample.numbers, [](double number) { return !std::isnan(number); });
      fields.others += sample.texts + std::ssize(sample.items);
    }
    constexpr int64_t kManyFields = 16;
    std::vector<std::string> maps;
    for (const auto& [name, fields] : objects) {
      if (!has_flat_files_ && fields.count > kManyFields && fields.others == 0 &&
          2 * fields.numbers < fields.count * survey_.records() &&
          !survey_.label.starts_with(name + "."))
        maps.push_back(name);
    }
    return maps;
  }

  absl::StatusOr<Survey> Finish() && {
    if (survey_.records() == 0 && survey_.unlabelled > 0)
      return Invalid("no record that was read has a value for the label %s", Quoted(survey_.label));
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
      if (features_.is_sparse()) {
        survey_.columns.push_back({std::move(sample)});
        continue;
      }
      std::ranges::move(JudgeColumn(std::move(sample), labels, survey_.saw_all),
                        std::back_inserter(survey_.columns));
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
    if (items.size() != 1) {
      return Invalid("%s, column %s: the label is a list; mend or remove the record", rows.Place(0),
                     Quoted(survey_.label));
    }
    const std::string id(values_.Id(items[0]));
    label_.AddSingle(items[0], values_, survey_.records());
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
      items_ -= std::ssize(sample.items);
      sample.Add(row.columns[column][0], values_, survey_.records());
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
    // Files may differ in letter case, but two such names in one file are two columns.
    const auto alike = places_.find(FoldCase(name));
    const bool is_another = alike != places_.end() && samples_[alike->second].name != name &&
                            std::ranges::count(taken, alike->second) > 0;
    const auto [entry, is_new] =
        places_.try_emplace(is_another ? "\n" + name : FoldCase(name), samples_.size());
    if (is_new) samples_.push_back({.name = name});
    if (!is_new && std::ranges::count(taken, entry->second) > 0)
      samples_[entry->second].is_repeated = true;
    return entry->second;
  }

  const Features features_;
  const std::vector<std::string> maps_;
  ValueReader values_;
  bool has_flat_files_ = false;  // In which a dot is only part of a name.
  Survey survey_;
  ColumnSample label_;
  absl::flat_hash_map<std::string, uint32_t> classes_;  // Their places, by name in lower case.
  std::vector<ColumnSample> samples_;
  int64_t items_ = 0;                     // In all lists, which count towards the allowance.
  std::map<std::string, size_t> places_;  // By name, in lower case.
};

absl::Status ReadSome(FileSystem& files, std::span<const pb::DataFile> listed, Surveyor& surveyor) {
  const size_t count = std::min(listed.size(), kMostFiles);
  if (count < listed.size()) surveyor.NoteUnseenFiles();
  for (size_t i = 0; i < count; ++i) {
    const std::string& path = listed[i * listed.size() / count].path();
    SHOAL_ASSIGN_OR_RETURN(const auto file, files.Open(path));
    SHOAL_RETURN_IF_ERROR(surveyor.Read(*file, path, count));
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Survey> SurveyFiles(FileSystem& files, std::span<const pb::DataFile> listed,
                                   const pb::DataSpec& data) {
  std::optional<Surveyor> surveyor(std::in_place, data, std::vector<std::string>());
  SHOAL_RETURN_IF_ERROR(ReadSome(files, listed, *surveyor));
  if (std::vector<std::string> maps = surveyor->FindMaps(); !maps.empty())
    SHOAL_RETURN_IF_ERROR(ReadSome(files, listed, surveyor.emplace(data, std::move(maps))));
  return std::move(*surveyor).Finish();
}

}  // namespace shoal
