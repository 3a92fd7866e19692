#include "lib/variables/variable_blocks.h"

#include <cmath>
#include <cstring>

#include "lib/base/hash.h"
#include "lib/base/status.h"
#include "lib/rows/admission.h"

namespace shoal {
namespace {

using Change = pb::Change;

// A model may have hundreds of variables, each with a few blocks in every partition.
constexpr size_t kSlabBytes = 8 << 10;

char* BytesOf(float* row) { return reinterpret_cast<char*>(row); }

double Draw(pb::VariableSpec::Draw draw, Random random) {
  if (draw == pb::VariableSpec::UNIFORM) return 2 * random.Uniform() - 1;
  while (true) {
    const double candidate = 4 * random.Uniform() - 2;
    if (candidate > -2 && random.Uniform() < std::exp(-candidate * candidate / 2)) return candidate;
  }
}

template <typename T>
bool Holds(T argument, Change::Comparison comparison, T value) {
  switch (comparison) {
    case Change::EQUAL: return argument == value;
    case Change::UNEQUAL: return argument != value;
    case Change::LESS: return argument < value;
    case Change::AT_MOST: return argument <= value;
    case Change::GREATER: return argument > value;
    default: return argument >= value;
  }
}

// A double would blur a large mark.
bool Matches(const Change& filter, Type type, const char* bytes) {
  if (filter.has_integer() && type == Type::kInt64) {
    int64_t mark = 0;
    if (bytes != nullptr) std::memcpy(&mark, bytes, sizeof mark);
    return Holds(filter.integer(), filter.comparison(), mark);
  }
  double value = 0;
  if (bytes != nullptr) ReadElements(type, bytes, {&value, 1});
  return Holds(filter.has_integer() ? static_cast<double>(filter.integer()) : filter.real(),
               filter.comparison(), value);
}

}  // namespace

VariableBlocks::Column::Column(Type element_type, size_t block_elements, int64_t sequence)
    : type(element_type),
      elements(block_elements),
      created_at(sequence),
      blocks((block_elements * SizeOf(element_type) + sizeof(float) - 1) / sizeof(float),
             kSlabBytes) {}

VariableBlocks::VariableBlocks(pb::VariableSpec spec, uint64_t seed)
    : spec_(std::move(spec)),
      shape_(spec_),
      seed_(SubSeed(seed, Purpose::kVariables, HashBytes(spec_.name()))) {}

size_t VariableBlocks::blocks() const {
  const auto values = columns_.find("");
  return values == columns_.end() ? 0 : values->second->blocks.size();
}

void VariableBlocks::AppendIds(Ids& ids) const {
  for (WideTable::Row row = 0; row < blocks(); ++row)
    ids.push_back(columns_.at("")->blocks.KeyAt(row));
}

absl::Status VariableBlocks::Check(const pb::Selection& rows) const {
  for (int i = 0; i < CountIds(rows.keys()); ++i) {
    if (const Id id = IdAt(rows.keys(), i); !shape_.Has(id, rows.by_block()))
      return Invalid("%s is %s, and has no row or block %d", spec_.name(), Describe(spec_), id.low);
  }
  return absl::OkStatus();
}

absl::Status VariableBlocks::Check(const Change& change) const {
  const pb::Selection& rows = change.rows();
  SHOAL_RETURN_IF_ERROR(Check(rows));
  if (change.operation() == Change::MARK || change.operation() == Change::FILTER) {
    if (shape_.is_hashed() && !change.slot().empty()) return absl::OkStatus();
    return Invalid("to mark or filter %s needs a slot's name, and a hashed variable", spec_.name());
  }
  size_t bytes = 0;
  for (int i = 0; i < CountIds(rows.keys()) && change.operation() <= Change::GRADIENT; ++i)
    bytes += shape_.PlaceOf(IdAt(rows.keys(), i), rows.by_block()).rows * shape_.row_bytes();
  if (bytes == change.values().size()) return absl::OkStatus();
  return Invalid("a change of %s has %d bytes, and needs %d", spec_.name(), change.values().size(),
                 bytes);
}

void VariableBlocks::Read(const VariableShape::Place& place, const std::string& slot,
                          const std::string& blank_row, std::string& out) const {
  const size_t row_bytes = blank_row.size();
  if (const char* block = Find(slot, place.block)) {
    out.append(block + place.first_row * row_bytes, place.rows * row_bytes);
    return;
  }
  for (size_t row = 0; row < place.rows; ++row) out += blank_row;
  if (slot.empty() && spec_.admission() == 1)
    FirstValues(place, &out[out.size() - place.rows * row_bytes]);
}

void VariableBlocks::Apply(const Change& change, int64_t sequence) {
  if (change.operation() == Change::RESET) return columns_.clear();
  if (change.operation() == Change::FILTER) return Filter(change);
  const char* given = change.values().data();
  for (int i = 0; i < CountIds(change.rows().keys()); ++i) {
    const VariableShape::Place place =
        shape_.PlaceOf(IdAt(change.rows().keys(), i), change.rows().by_block());
    const size_t offset = place.first_row * shape_.row_bytes();
    const size_t bytes = place.rows * shape_.row_bytes();
    if (change.operation() == Change::ASSIGN) {
      std::memcpy(Values(place.block, sequence) + offset, std::exchange(given, given + bytes),
                  bytes);
    } else if (change.operation() == Change::ADD) {
      if (HasOrAdmits(place.block, sequence))
        AddElements(shape_.type(), given, place.rows * shape_.width(),
                    Values(place.block, sequence) + offset);
      given += bytes;
    } else if (change.operation() == Change::CREATE) {
      if (HasOrAdmits(place.block, sequence)) Values(place.block, sequence);
    } else if (Find("", place.block) != nullptr) {
      const int64_t mark = change.integer();
      std::memcpy(Slot(ColumnFor(change.slot(), Type::kInt64, 1, sequence), place.block, 0), &mark,
                  sizeof mark);
    }
  }
}

// In double precision whatever the type, and rounded as it is stored.
void VariableBlocks::Optimize(const Kernels& kernels, const pb::OptimizerSpec& optimizer,
                              const RateInputs& inputs, const GradientSums& sums,
                              int64_t sequence) {
  const Update update = UpdateAt(inputs, optimizer);
  std::vector<Column*> slots;
  for (const char* name : SlotNamesOf(optimizer))
    slots.push_back(
        &ColumnFor(name, SlotTypeOf(optimizer, shape_.type()), shape_.width(), sequence));
  std::vector<std::pair<Type, char*>> stored;
  std::vector<double> numbers;
  sums.ForEach([&](const VariableShape::Place& place, std::span<const double> gradient) {
    if (!HasOrAdmits(place.block, sequence)) return;
    stored.assign(1, {shape_.type(), Values(place.block, sequence)});
    for (size_t i = 0; i < slots.size(); ++i)
      stored.emplace_back(slots[i]->type,
                          Slot(*slots[i], place.block, FirstValueOfSlot(optimizer, i)));
    const size_t size = gradient.size();
    numbers.resize(stored.size() * size);
    for (size_t i = 0; i < stored.size(); ++i) {
      auto& [type, bytes] = stored[i];
      bytes += place.first_row * shape_.width() * SizeOf(type);
      ReadElements(type, bytes, std::span(numbers).subspan(i * size, size));
    }
    double* const row = numbers.data();
    kernels.optimize_doubles(update, {&row, 1, 0, size, size, gradient.data(), size});
    for (size_t i = 0; i < stored.size(); ++i)
      WriteElements(stored[i].first, std::span(numbers).subspan(i * size, size), stored[i].second);
  });
}

const char* VariableBlocks::Find(const std::string& slot, Id block) const {
  const auto column = columns_.find(slot);
  if (column == columns_.end()) return nullptr;
  return reinterpret_cast<const char*>(column->second->blocks.Lookup(block));
}

VariableBlocks::Column& VariableBlocks::ColumnFor(const std::string& slot, Type type, size_t width,
                                                  int64_t sequence) {
  std::shared_ptr<Column>& column = columns_[slot];
  const size_t elements = width * shape_.block_rows();
  if (!column || column->type != type || column->elements != elements)
    column = std::make_shared<Column>(type, elements, sequence);
  return *column;
}

char* VariableBlocks::Values(Id block, int64_t sequence) {
  Column& column = ColumnFor("", shape_.type(), shape_.width(), sequence);
  const size_t before = column.blocks.size();
  char* bytes = Slot(column, block, 0);
  if (column.blocks.size() > before) FirstValues(shape_.PlaceOf(block, /*is_block=*/true), bytes);
  return bytes;
}

char* VariableBlocks::Slot(Column& column, Id block, double first_value) {
  WideTable& table = column.blocks;
  if (const WideTable::Row row = table.Find(block); row != WideTable::kAbsent)
    return BytesOf(table.Write(row));
  char* bytes = BytesOf(table.Write(table.Insert(block)));
  std::memset(bytes, 0, table.floats_per_row() * sizeof(float));
  if (first_value != 0)
    WriteElements(column.type, std::vector(column.elements, first_value), bytes);
  return bytes;
}

bool VariableBlocks::HasOrAdmits(Id block, int64_t sequence) const {
  return spec_.admission() == 1 || Find("", block) != nullptr ||
         DrawAdmission(spec_.admission(), /*uses=*/1, seed_, Folded(block), sequence);
}

void VariableBlocks::FirstValues(const VariableShape::Place& place, char* out) const {
  std::vector values(place.rows * shape_.width(), spec_.center());
  const uint64_t seed = SubSeed(seed_, place.block.high, place.block.low);
  for (size_t i = 0; i < values.size() && spec_.draw() != pb::VariableSpec::NONE; ++i)
    values[i] += spec_.spread() *
                 Draw(spec_.draw(), Random(SubSeed(seed, place.first_row * shape_.width() + i)));
  WriteElements(shape_.type(), values, out);
}

void VariableBlocks::Filter(const Change& change) {
  if (blocks() == 0) return;
  const auto slot = columns_.find(change.slot());
  const Type type = slot == columns_.end() ? Type::kInt64 : slot->second->type;
  WideTable& values = columns_.at("")->blocks;
  values.EraseIf([&](WideTable::Row row) {
    const Id id = values.KeyAt(row);
    if (!Matches(change, type, Find(change.slot(), id))) return false;
    // The slots go too, so that a key which comes back starts afresh.
    for (const auto& [name, column] : columns_) {
      if (!name.empty()) column->blocks.EraseKey(id);
    }
    return true;
  });
}

}  // namespace shoal
