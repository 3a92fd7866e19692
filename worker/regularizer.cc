#include "worker/regularizer.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "lib/model/layout.h"
#include "lib/spec/optimizer_rules.h"

namespace shoal {

template <typename Visit>
void Regularizer::ForEachValue(Parameters& gradient, Visit visit) const {
  for (std::vector<float>& table : gradient.tables) std::ranges::for_each(table, visit);
  auto from = gradient.dense.begin();
  for (const auto& [begin, size] : buffers_) {
    std::for_each(from, gradient.dense.begin() + begin, visit);
    from = gradient.dense.begin() + begin + size;
  }
  std::for_each(from, gradient.dense.end(), visit);
}

Regularizer::Regularizer(const pb::JobSpec& spec, const pb::ModelLayout& layout)
    : clip_value_(static_cast<float>(spec.training().clip_value())),
      clip_norm_(spec.training().clip_norm()) {
  for (const auto& [name, place] : PlacesOf(layout)) {
    if (place.variable->part() == pb::Variable::BUFFER)
      buffers_.emplace(place.offset, SizeOf(*place.variable));
    const double l2 = OptimizerOf(place.variable->part(), spec.training().optimizer()).l2();
    if (l2 == 0 || place.variable->is_bias()) continue;
    penalties_.push_back({place.table, place.offset, SizeOf(*place.variable),
                          place.table < 0 ? 0 : WidthOf(layout.tables(place.table)),
                          static_cast<float>(l2)});
  }
}

void Regularizer::Apply(int records, float scale, const Parameters& weights, RowUses& uses,
                        Parameters& gradient) const {
  // The dense weights are as one row that every record uses.
  const std::array dense_uses = {static_cast<uint32_t>(records)};
  for (const Penalty& penalty : penalties_) {
    const bool is_dense = penalty.table < 0;
    const std::vector<float>& from = is_dense ? weights.dense : weights.tables[penalty.table];
    std::vector<float>& to = is_dense ? gradient.dense : gradient.tables[penalty.table];
    std::span<const uint32_t> counts = dense_uses;
    if (!is_dense) counts = uses.CountsIn(penalty.table);
    for (size_t row = 0; row < counts.size(); ++row) {
      const float charge = penalty.l2 * scale * static_cast<float>(counts[row]);
      const size_t begin = row * penalty.stride + penalty.begin;
      for (size_t i = begin; i < begin + penalty.size; ++i) to[i] += charge * from[i];
    }
  }
  Clip(gradient);
}

void Regularizer::Clip(Parameters& gradient) const {
  if (clip_value_ > 0)
    ForEachValue(gradient,
                 [&](float& value) { value = std::clamp(value, -clip_value_, clip_value_); });
  if (clip_norm_ == 0) return;
  double squares = 0;
  ForEachValue(gradient, [&](double value) { squares += value * value; });
  if (squares <= clip_norm_ * clip_norm_) return;
  const auto share = static_cast<float>(clip_norm_ / std::sqrt(squares));
  ForEachValue(gradient, [&](float& value) { value *= share; });
}

}  // namespace shoal
