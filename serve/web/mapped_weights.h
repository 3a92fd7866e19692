#pragma once

#include <memory>

#include "lib/io/mapped_file.h"
#include "serve/export/row_coding.h"
#include "serve/saved_model.h"
#include "serve/web/served_weights.h"

namespace shoal {

// The weights of an export in safetensors. The tables stay in their file, and a row is found among
// its sorted keys, so nothing has to be read or built before the first request.
class MappedWeights final : public ServedWeights {
 public:
  // `saved` is the export's model, and must outlive it.
  static absl::StatusOr<std::shared_ptr<MappedWeights>> Open(const std::string& folder,
                                                             const pb::ExportedModel& exported,
                                                             const SavedModel& saved);
  MappedWeights(MappedFile file, const SavedModel& saved);

  const Facts& facts() const override { return facts_; }
  void Read(int table, const KeySet& keys, std::vector<float>& rows) const override;
  bool HasRow(Key key) const override;

 private:
  struct Variable {
    size_t offset;  // In a row of its table.
    RowCoding coding;
    const char* values;
    const float* scales;  // Null unless the coding has any.
  };
  struct MappedTable {
    std::span<const int64_t> keys;
    std::vector<Variable> variables;
  };

  absl::Status FindTensors(const pb::ExportedModel& exported);

  const MappedFile file_;
  const SavedModel& saved_;
  Facts facts_;
  std::vector<MappedTable> tables_;
};

// The position of a key among rising ones.
std::optional<size_t> FindSortedKey(std::span<const int64_t> keys, int64_t key);

}  // namespace shoal
