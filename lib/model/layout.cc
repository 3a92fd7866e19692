#include "lib/model/layout.h"

#include <algorithm>
#include <functional>
#include <numeric>
#include <set>

#include "absl/strings/str_join.h"
#include "lib/base/status.h"
#include "lib/base/text.h"
#include "lib/spec/spec.h"

namespace shoal {
namespace {

absl::Status Store(const Weights& weights, const std::string& prefix, std::set<std::string>& names,
                   pb::Variable& stored) {
  const std::string name = prefix + weights.name;
  if (weights.name.empty() || Printable(name) != name || !names.insert(name).second)
    return Invalid("the weights %s need a printable name of their own", Quoted(name));
  const double size =
      std::reduce(weights.shape.begin(), weights.shape.end(), 1.0, std::multiplies());
  if (size > kMostValuesInWeights ||
      std::ranges::any_of(weights.shape, [](int64_t extent) { return extent < 1; })) {
    return Invalid("the weights %s have the shape [%s], and must have from 1 to %s values",
                   Quoted(name), absl::StrJoin(weights.shape, ", "),
                   WithCommas(kMostValuesInWeights));
  }
  if (!prefix.empty() && (!weights.values.empty() || weights.part == Part::kBuffer))
    return Invalid("the weights %s are in a table, so they cannot have values or be a buffer",
                   Quoted(name));
  if (!weights.values.empty() && weights.values.size() != weights.size()) {
    return Invalid("the weights %s have %d first values, but their shape needs %d", Quoted(name),
                   weights.values.size(), weights.size());
  }
  stored.set_name(weights.name);
  stored.mutable_shape()->Assign(weights.shape.begin(), weights.shape.end());
  stored.mutable_initializer()->set_center(weights.center);
  stored.mutable_initializer()->set_radius(weights.radius);
  stored.mutable_initializer()->mutable_values()->Assign(weights.values.begin(),
                                                         weights.values.end());
  stored.set_part(static_cast<pb::Variable::Part>(weights.part));
  stored.set_is_bias(weights.is_bias);
  return absl::OkStatus();
}

}  // namespace

size_t Weights::size() const {
  return std::reduce(shape.begin(), shape.end(), int64_t{1}, std::multiplies());
}

absl::StatusOr<pb::ModelLayout> CheckedLayout(const Layout& layout) {
  pb::ModelLayout stored;
  std::set<std::string> names;
  for (const Layout::Table& table : layout.tables) {
    if (table.row.empty() || !names.insert(table.name + "/").second)
      return Invalid("the table %s needs a name of its own, and some weights", Quoted(table.name));
    pb::TableLayout& stored_table = *stored.add_tables();
    stored_table.set_name(table.name);
    for (const Weights& weights : table.row)
      SHOAL_RETURN_IF_ERROR(Store(weights, table.name + "/", names, *stored_table.add_variables()));
  }
  size_t values = 0;
  for (const Weights& weights : layout.dense) {
    SHOAL_RETURN_IF_ERROR(Store(weights, "", names, *stored.add_dense()));
    if ((values += weights.values.size()) > kMostValuesInWeights) {
      return Invalid("with %s the dense weights have more than %s values; put large ones in tables",
                     Quoted(weights.name), WithCommas(kMostValuesInWeights));
    }
  }
  return stored;
}

size_t SizeOf(const pb::Variable& variable) {
  return std::reduce(variable.shape().begin(), variable.shape().end(), int64_t{1},
                     std::multiplies());
}

size_t WidthOf(const pb::TableLayout& table) {
  size_t width = 0;
  for (const pb::Variable& variable : table.variables()) width += SizeOf(variable);
  return width;
}

std::map<std::string, VariablePlace> PlacesOf(const pb::ModelLayout& layout) {
  std::map<std::string, VariablePlace> places;
  const auto locate = [&](const std::string& prefix, const auto& variables, int table) {
    size_t offset = 0;
    for (const pb::Variable& variable : variables) {
      places[prefix + variable.name()] = {&variable, table, offset};
      offset += SizeOf(variable);
    }
  };
  for (int t = 0; t < layout.tables_size(); ++t)
    locate(layout.tables(t).name() + "/", layout.tables(t).variables(), t);
  locate("", layout.dense(), -1);
  return places;
}

DenseBlocks::DenseBlocks(const pb::ModelLayout& layout, int partitions) : partitions_(partitions) {
  for (const pb::Variable& variable : layout.dense()) size_ += SizeOf(variable);
}

size_t DenseBlocks::SizeIn(int partition) const {
  size_t total = 0;
  ForEachBlock(partition, [&](size_t /*at*/, size_t /*local*/, size_t size) { total += size; });
  return total;
}

size_t DenseBlocks::SizeIn(std::span<const uint32_t> partitions) const {
  size_t total = 0;
  for (const uint32_t partition : partitions) total += SizeIn(static_cast<int>(partition));
  return total;
}

DenseBlocks::Location DenseBlocks::Locate(size_t at) const {
  const size_t block = at / kBlockSize;
  return {static_cast<int>(block % partitions_),
          block / partitions_ * kBlockSize + at % kBlockSize};
}

void DenseBlocks::CopyIn(int partition, const float* share, std::span<float> whole) const {
  ForEachBlock(partition, [&](size_t at, size_t local, size_t size) {
    std::copy_n(share + local, size, &whole[at]);
  });
}

}  // namespace shoal
