#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "absl/status/statusor.h"
#include "lib/data/features/features.h"
#include "lib/data/features/values.h"
#include "lib/data/formats/rows.h"

namespace shoal {

// Turns the rows of one file into labels, numbers and keys.
class Decoder {
 public:
  // `features` must outlive it.
  static absl::StatusOr<Decoder> Create(const Features& features, const pb::ModelSpec& model,
                                        const std::string& path, const pb::Dialect& dialect,
                                        Labels labels);

  // Decodes the reader's row. An error means a bad record, and names the file, the line, the column
  // and the value.
  absl::Status Decode(const RowReader& rows, pb::RawRecord& record);

  // For finding bad records and gathering statistics, to which most ids make no difference: the
  // records' keys then mean nothing.
  void SkipKeys() { skips_keys_ = true; }

  std::string_view LabelText(const Row& row) const;
  std::string ClassName(const Row& row) {
    return std::string(CanonicalId(LabelText(row), mark_, id_));
  }

 private:
  struct Ids {
    std::vector<int> columns;
    uint64_t seed;
    int weights = -1;
    const pb::FeatureSpec* spec;
    bool is_simple;  // It takes a field as it is.
  };

  struct SimpleIds {
    int column;
    uint64_t seed;
    Key key_of_empty;
  };

  explicit Decoder(const Features& features) : features_(&features) {}

  // These errors go after the record's place.
  absl::Status DecodeRow(const Row& row, pb::RawRecord& record);
  void HashPlainIds(const std::string_view* fields, Key* keys);
  absl::Status CheckWidth(const Row& row) const;
  absl::Status ReadLabels(const Row& row, pb::RawRecord& record);
  absl::Status ReadLabel(const Row& row, int column, pb::RawRecord& record);
  absl::Status ReadClass(const Row& row, std::string_view text, pb::RawRecord& record);
  bool RepeatsHeader(const Row& row) const;
  absl::Status ReadNumber(const Row& row, int column, double& number) const;
  absl::Status ReadWeight(int column, std::string_view text, double& weight) const;
  absl::Status ReadIds(const Row& row, const Ids& feature, pb::RawRecord& record);
  absl::Status Weigh(const Row& row, const Ids& feature);
  absl::Status ReadSparse(const Row& row, pb::RawRecord& record);
  absl::StatusOr<std::string_view> OneValue(const Row& row, int column) const;
  std::span<const std::string_view> Values(const Row& row, int column,
                                           const std::string& separator);
  absl::Status NotANumber(int column, std::string_view text, const char* otherwise) const;
  absl::Status BadValue(int column, std::string_view text, const std::string& complaint) const;

  const Features* features_;
  std::vector<std::string> names_;
  pb::Dialect::DecimalMark mark_ = pb::Dialect::POINT;
  pb::ModelSpec::Task task_ = pb::ModelSpec::binary;
  std::vector<std::string> classes_;  // Empty if any label is one.
  absl::flat_hash_set<Key> class_keys_;
  std::vector<std::string> positive_;
  std::vector<int> labels_;
  int weight_ = -1;  // Negative if there is none to read.
  bool weight_is_optional_ = false;
  // Where each record names its own columns, a file lacks the weights until a record has one.
  bool lacks_weights_ = false;
  bool went_without_weights_ = false;
  std::vector<int> numerics_;
  std::vector<Ids> ids_;
  std::vector<SimpleIds> simple_ids_;  // Those of them that are simple, again.
  bool skips_keys_ = false;

  // Scratch.
  std::string id_;
  std::vector<std::string_view> pieces_;
  std::vector<Key> keys_;
  std::vector<Key> crossed_;
  std::vector<float> weights_;
};

}  // namespace shoal
