#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "lib/data/batch.h"
#include "lib/data/delimited_scanner.h"
#include "lib/data/dialect.h"
#include "proto/data.pb.h"
#include "proto/spec.pb.h"

namespace shoal {

// The key of a categorical value: XXH3 of the value, seeded with XXH3 of the column's name.
Key KeyOf(std::string_view column, std::string_view value);

// Turns the fields of one file's records into labels, numbers and keys. An error names the file,
// the line, the column and the value.
class Decoder {
 public:
  static absl::StatusOr<Decoder> Create(const pb::JobSpec& spec, const std::string& path,
                                        const pb::Dialect& dialect, Labels labels);

  // The scanner's current record, as a model takes it.
  absl::Status Decode(const DelimitedScanner& record, const pb::Statistics& statistics,
                      Records& out, size_t position) const;

  // Only the label and the numbers, untransformed. A missing number is NaN.
  absl::Status DecodeRaw(const DelimitedScanner& record, double& label,
                         std::span<double> numbers) const;

  std::string_view LabelText(const DelimitedScanner& record) const {
    return record.fields()[label_field_];
  }

 private:
  struct Numeric {
    int field;
    pb::FeatureSpec::Transform transform;
  };
  struct Categorical {
    int field;
    uint64_t seed;
  };

  Decoder() = default;

  absl::Status CheckWidthAndReadLabel(const DelimitedScanner& record, double& label) const;
  absl::Status BadValue(const DelimitedScanner& record, int field, const char* complaint) const;

  std::vector<std::string> columns_;
  int label_field_ = -1;  // If labels are ignored.
  bool binary_ = true;
  std::vector<std::string> positive_;
  std::vector<Numeric> numerics_;
  std::vector<Categorical> categoricals_;
};

}  // namespace shoal
