#include "lib/store/step_sums.h"

namespace shoal {

void StepSums::Sum(const Kernels& kernels, const std::map<int, pb::StagedLane>& lanes, int table,
                   size_t width) {
  of_all_lanes_.clear();
  for (const auto& [lane, staged] : lanes) {
    const auto& keys = staged.tables(table).keys();
    of_all_lanes_.insert(of_all_lanes_.end(), keys.data(), keys.data() + keys.size());
  }
  keys_.Build(of_all_lanes_, /*partitions=*/1);
  values_.assign(keys().size() * width, 0);
  uses_.assign(keys().size(), 0);
  const uint32_t* positions = keys_.positions().data();
  for (const auto& [lane, staged] : lanes) {
    const pb::Rows& rows = staged.tables(table);
    kernels.add_rows(rows.values().data(), rows.keys_size(), width, positions, values_.data());
    for (int i = 0; i < rows.uses_size(); ++i) uses_[positions[i]] += rows.uses(i);
    positions += rows.keys_size();
  }
}

void StepSums::Divide(size_t divisor) {
  for (float& value : values_) value /= static_cast<float>(divisor);
}

}  // namespace shoal
