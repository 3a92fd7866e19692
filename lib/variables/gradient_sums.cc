#include "lib/variables/gradient_sums.h"

namespace shoal {

void GradientSums::Add(const pb::Change& gradient, int64_t divisor) {
  std::vector<double> values(gradient.values().size() / SizeOf(shape_.type()));
  ReadElements(shape_.type(), gradient.values().data(), values);
  const double* value = values.data();
  const pb::Selection& rows = gradient.rows();
  for (int i = 0; i < CountIds(rows.keys()); ++i) {
    const VariableShape::Place place = shape_.PlaceOf(IdAt(rows.keys(), i), rows.by_block());
    const auto [entry, is_new] = positions_.try_emplace(place.block, blocks_.size());
    if (is_new) {
      blocks_.push_back(place.block);
      touched_.resize(blocks_.size() * shape_.block_rows());
      sums_.resize(touched_.size() * shape_.width());
    }
    const size_t first = entry->second * shape_.block_rows() + place.first_row;
    for (size_t row = first; row < first + place.rows; ++row) touched_[row] = true;
    for (size_t at = 0; at < place.rows * shape_.width(); ++at)
      sums_[first * shape_.width() + at] += *value++ / static_cast<double>(divisor);
  }
}

void GradientSums::ForEach(
    const std::function<void(const VariableShape::Place&, std::span<const double>)>& visit) const {
  for (size_t block = 0; block < blocks_.size(); ++block) {
    const size_t first = block * shape_.block_rows();
    for (size_t row = 0; row < shape_.block_rows(); ++row) {
      const size_t begin = row;
      while (row < shape_.block_rows() && touched_[first + row]) ++row;
      if (row == begin) continue;
      visit({blocks_[block], begin, row - begin},
            std::span(sums_).subspan((first + begin) * shape_.width(),
                                     (row - begin) * shape_.width()));
    }
  }
}

}  // namespace shoal
