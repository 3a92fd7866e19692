#include "lib/data/sources/vector_file.h"

#include <algorithm>
#include <cmath>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "lib/base/status.h"
#include "lib/base/text.h"
#include "lib/data/formats/numpy.h"
#include "lib/data/sources/batch_stream.h"

namespace shoal {
namespace {

// Checks each vector on its way to the caller. An error lacks the vector's place.
class VectorChecker {
 public:
  explicit VectorChecker(const TakeVector& take) : take_(take) {}

  bool has_taken_any() const { return !seen_.empty(); }

  absl::Status Take(Key key, std::span<const double> numbers,
                    const std::function<std::string()>& place) {
    vector_.assign(numbers.begin(), numbers.end());
    if (!std::ranges::all_of(vector_, [](float value) { return std::isfinite(value); }))
      return Invalid("%s: the vector is missing, or has a value that is not a finite number",
                     place());
    if (!seen_.insert(key).second)
      return Invalid("%s: an earlier row has the same id; keep one", place());
    return take_(key, vector_);
  }

 private:
  const TakeVector& take_;
  absl::flat_hash_set<Key> seen_;
  std::vector<float> vector_;
};

// The one that is named, or else the only one of that rank. Null if there is none to be had.
absl::StatusOr<const NumpyArray*> ChooseArray(const std::map<std::string, NumpyArray>& arrays,
                                              const std::string& name, size_t rank,
                                              const char* field) {
  const NumpyArray* chosen = nullptr;
  for (const auto& [own, array] : arrays) {
    if (array.shape().size() != rank || (!name.empty() && own != name)) continue;
    if (std::exchange(chosen, &array) != nullptr)
      return Invalid("has several arrays of %s; name one in %s",
                     Counted(static_cast<int64_t>(rank), "dimension"), field);
  }
  if (chosen != nullptr || (name.empty() && rank == 1)) return chosen;
  return Invalid("has no array %sof %s", name.empty() ? "" : Quoted(name) + " ",
                 Counted(static_cast<int64_t>(rank), "dimension"));
}

// Without an array of ids, a vector's id is its row's number, from 0.
absl::Status ReadFromNumpy(FileSystem& files, ValueRules rules, const pb::TableSpec& table,
                           VectorChecker& checker) {
  const std::string& path = table.from();
  SHOAL_ASSIGN_OR_RETURN(const FileInfo info, files.Stat(path));
  SHOAL_ASSIGN_OR_RETURN(std::string bytes, files.ReadRange(path, 0, info.size));
  SHOAL_ASSIGN_OR_RETURN(const auto arrays, NumpyArray::ParseFile(std::move(bytes), path));
  const auto vectors = ChooseArray(arrays, table.vector_column(), 2, "vectorColumn");
  const auto ids = ChooseArray(arrays, table.id_column(), 1, "idColumn");
  SHOAL_RETURN_IF_ERROR(Within(path, vectors.ok() ? ids.status() : vectors.status()));
  const std::vector<size_t>& shape = (*vectors)->shape();
  if (std::cmp_not_equal(shape[1], table.width())) {
    return Invalid("%s: its vectors have %d values, but the table's width is %d; set that to %d",
                   path, shape[1], table.width(), shape[1]);
  }
  if (*ids != nullptr && (*ids)->shape()[0] != shape[0])
    return Invalid("%s: has %d ids for %d vectors", path, (*ids)->shape()[0], shape[0]);
  ValueReader values(rules);
  std::string text;
  std::vector<double> numbers(shape[1]);
  for (size_t row = 0; row < shape[0]; ++row) {
    for (size_t i = 0; i < numbers.size(); ++i) {
      if (!values.Number((*vectors)->At(row, i, text), numbers[i])) numbers[i] = kMissing;
    }
    const Value id =
        *ids != nullptr ? (*ids)->At(row, 0, text) : Value::Integer(static_cast<int64_t>(row));
    SHOAL_RETURN_IF_ERROR(checker.Take(KeyOf(table.name(), values.Id(id)), numbers,
                                       [&] { return absl::StrCat(path, ", row ", row); }));
  }
  return absl::OkStatus();
}

// It is read as data that has two features.
absl::Status ReadFromTable(FileSystem& files, ValueRules rules, const pb::TableSpec& table,
                           VectorChecker& checker) {
  pb::DataSpec data;
  data.set_value_rules(static_cast<int>(rules));
  pb::FeatureSpec& id = *data.add_features();
  id.set_type(pb::FeatureSpec::categorical);
  id.add_columns(table.has_id_column() ? table.id_column() : "id");
  id.set_table(table.name());
  pb::FeatureSpec& vector = *data.add_features();
  vector.set_type(pb::FeatureSpec::vector);
  vector.add_columns(table.has_vector_column() ? table.vector_column() : "vector");
  vector.set_size(table.width());
  const Features features(data);
  SHOAL_ASSIGN_OR_RETURN(const auto file, files.Open(table.from()));
  SHOAL_ASSIGN_OR_RETURN(BatchStream stream,
                         BatchStream::Open(*file, {table.from(), features, Labels::kIgnored}));
  while (true) {
    SHOAL_ASSIGN_OR_RETURN(const bool more, stream.Next());
    if (!more) break;
    const RawBatch& batch = stream.batch();
    if (!batch.flaws.empty())
      return Invalid("%s. The table's width is %d", batch.flaws.begin()->second, table.width());
    for (size_t i = 0; i < batch.size(); ++i) {
      const auto place = [&] { return stream.reader().Place(i); };
      if (batch[i].ids.keys.size() != 1) return Invalid("%s: must have one id", place());
      SHOAL_RETURN_IF_ERROR(checker.Take(batch[i].ids.keys[0], batch[i].numbers, place));
    }
  }
  const std::vector<pb::AbsentColumn> absent = stream.reader().AbsentColumns();
  return absent.empty() ? absl::OkStatus()
                        : Invalid("%s", DescribeAbsence(table.from(), absent[0]));
}

}  // namespace

absl::Status ReadVectors(FileSystem& files, const pb::JobSpec& spec, const pb::TableSpec& table,
                         const TakeVector& take) {
  pb::TableSpec sized = table;
  if (!table.has_width()) sized.set_width(spec.model().embedding_dim());
  const bool is_numpy = absl::EndsWithIgnoreCase(table.from(), ".npy") ||
                        absl::EndsWithIgnoreCase(table.from(), ".npz");
  VectorChecker checker(take);
  SHOAL_RETURN_IF_ERROR(
      (is_numpy ? ReadFromNumpy : ReadFromTable)(files, RulesOf(spec.data()), sized, checker));
  return checker.has_taken_any() ? absl::OkStatus() : Invalid("%s holds no vectors", table.from());
}

}  // namespace shoal
