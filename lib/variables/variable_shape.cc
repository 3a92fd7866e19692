#include "lib/variables/variable_shape.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>

#include "lib/base/hash.h"
#include "lib/base/repeated.h"
#include "lib/base/status.h"
#include "lib/base/text.h"
#include "lib/spec/epoch_shape.h"

namespace shoal {
namespace {

constexpr size_t kBlockElements = 1024;

}  // namespace

VariableShape::VariableShape(const pb::VariableSpec& spec)
    : type_(TypeFrom(spec.type())),
      is_hashed_(spec.kind() != pb::VariableSpec::INDEXED),
      rows_(spec.shape().empty() ? 1 : spec.shape(0)),
      first_partition_(HashBytes(spec.name()) >> 32) {
  for (int i = 1; i < spec.shape_size(); ++i) width_ *= spec.shape(i);
  if (!is_hashed_) block_rows_ = std::clamp<size_t>(kBlockElements / width_, 1, rows_);
}

int64_t VariableShape::blocks() const { return DivideUp(rows_, static_cast<int64_t>(block_rows_)); }

VariableShape::Place VariableShape::PlaceOf(Id id, bool is_block) const {
  if (is_hashed_) return {id, 0, 1};
  const auto each = static_cast<int64_t>(block_rows_);
  if (is_block) return {id, 0, static_cast<size_t>(std::min(each, rows_ - id.low * each))};
  return {id.low / each, static_cast<size_t>(id.low % each), 1};
}

bool VariableShape::Has(Id id, bool is_block) const {
  return is_hashed_ || (id.high == 0 && 0 <= id.low && id.low < (is_block ? blocks() : rows_));
}

int VariableShape::PartitionOf(Id block, int partitions) const {
  if (is_hashed_) return shoal::PartitionOf(Folded(block), partitions);
  return static_cast<int>((first_partition_ + block.low) % partitions);
}

size_t RowKind::bytes() const {
  return std::reduce(shape.begin(), shape.end(), SizeOf(type), std::multiplies());
}

std::string RowKind::BlankRow() const {
  return Tensor::From(type, shape, std::vector(bytes() / SizeOf(type), blank)).bytes();
}

Shape RowKind::ShapeOf(size_t rows) const {
  Shape whole = shape;
  whole.insert(whole.begin(), static_cast<int64_t>(rows));
  return whole;
}

absl::StatusOr<RowKind> RowKindOf(const pb::VariableFacts& facts, const std::string& slot) {
  const auto& shape = facts.spec().shape();
  const Shape row(shape.begin() + (shape.empty() ? 0 : 1), shape.end());
  if (slot.empty()) return RowKind{TypeFrom(facts.spec().type()), row};
  std::vector<std::string> names;
  for (const pb::VariableFacts::Slot& known : facts.slots()) {
    if (known.name() == slot)
      return RowKind{TypeFrom(known.type()), known.is_mark() ? Shape() : row, known.first_value()};
    names.push_back(known.name());
  }
  return Error(absl::StatusCode::kNotFound, "the variable %s has no slot %s; %s",
               Quoted(facts.spec().name()), Quoted(slot),
               names.empty() ? "it has none yet" : Suggestion(slot, names));
}

absl::Status CheckSpec(const pb::VariableSpec& spec) {
  constexpr size_t kLongestName = 200;  // It becomes a file's name, with that of a slot.
  constexpr double kWidestRow = 1 << 22;
  constexpr double kMostElements = 0x1p53;
  if (spec.name().empty() || spec.name().size() > kLongestName || spec.name().starts_with('.') ||
      Printable(spec.name()) != spec.name() || spec.name().find('&') != std::string::npos) {
    return Invalid(
        "a variable's name must be 1 to %d bytes of printable text, with no & and no full stop "
        "first, but is %s",
        kLongestName, Quoted(spec.name()));
  }
  const std::string name = Quoted(spec.name());
  if (!pb::VariableSpec::Type_IsValid(spec.type()) || !pb::VariableSpec::Kind_IsValid(spec.kind()))
    return Invalid("the variable %s has an unknown type or kind", name);
  const bool is_hashed = spec.kind() != pb::VariableSpec::INDEXED;
  double width = 1;
  for (int i = 1; i < spec.shape_size(); ++i) width *= static_cast<double>(spec.shape(i));
  const bool has_extents = spec.shape().empty()
                               ? !is_hashed
                               : spec.shape(0) >= (is_hashed ? 0 : 1) &&
                                     width * static_cast<double>(spec.shape(0)) <= kMostElements &&
                                     std::all_of(spec.shape().begin() + 1, spec.shape().end(),
                                                 [](int64_t extent) { return extent > 0; });
  if (!has_extents || width > kWidestRow) {
    return Invalid("the variable %s has the shape %s, but needs rows of 1 to %s elements", name,
                   ShapeText(View(spec.shape())), WithCommas(static_cast<int64_t>(kWidestRow)));
  }
  const bool is_a_chance = 0 <= spec.admission() && spec.admission() <= 1;
  if (!is_a_chance || (!is_hashed && spec.admission() != 1)) {
    return Invalid(
        "the variable %s has the admission %g, which must be from 0 to 1, and 1 unless it is "
        "hashed",
        name, spec.admission());
  }
  if (!std::isfinite(spec.center()) || !std::isfinite(spec.spread()))
    return Invalid("the initializer of the variable %s is not finite", name);
  return absl::OkStatus();
}

std::string Describe(const pb::VariableSpec& spec) {
  const char* kind = spec.kind() == pb::VariableSpec::INDEXED    ? "indexed"
                     : spec.kind() == pb::VariableSpec::HASHED64 ? "hashed (64-bit)"
                                                                 : "hashed (128-bit)";
  return absl::StrFormat("%s %s %s", kind, NameOf(TypeFrom(spec.type())),
                         ShapeText(View(spec.shape())));
}

}  // namespace shoal
