#include "lib/data/decoding/decoder.h"

#include "lib/base/status.h"

namespace shoal {

absl::StatusOr<Decoder> Decoder::Create(const Features& features, const std::string& path,
                                        const pb::Dialect& dialect, Labels labels) {
  ColumnLookup find(dialect);
  SHOAL_ASSIGN_OR_RETURN(const auto holdout_time, HoldoutTimeOf(features.data()));
  Decoder decoder(features, dialect.decimal_mark(), labels, holdout_time, find);
  SHOAL_RETURN_IF_ERROR(Within(path, find.status()));
  return decoder;
}

Decoder::Decoder(const Features& features, DecimalMark mark, Labels labels,
                 std::optional<UnixMicros> holdout_time, ColumnLookup& find)
    : is_sparse_(features.is_sparse()),
      values_(features.rules(), mark),
      labels_(features, labels, find),
      numbers_(features, find),
      ids_(features, find),
      tags_(features, labels, holdout_time, find),
      raw_{.widths = {static_cast<uint32_t>(features.labels()),
                      static_cast<uint32_t>(features.numerics().size()),
                      static_cast<uint32_t>(features.ids().size()),
                      static_cast<uint32_t>(tags_.tags())}} {}

const RawBatch& Decoder::Decode(const ColumnReader& reader) {
  arena_.Clear();
  raw_.states.assign(reader.batch().size(), RawBatch::State::kGood);
  raw_.flaws = reader.batch().flaws;
  for (const auto& [record, flaw] : raw_.flaws) raw_.states[record] = RawBatch::State::kBad;
  raw_.starts.clear();
  raw_.ends.clear();
  raw_.key_weights.clear();

  Cells cells(reader, values_, arena_, raw_);
  labels_.Decode(cells);
  tags_.Decode(cells);
  numbers_.Decode(cells);
  is_sparse_ ? DecodeSparseIds(cells, ids_.observer()) : ids_.Decode(cells);
  return raw_;
}

Value Decoder::LabelOf(const ColumnReader& reader, size_t record, size_t label) const {
  const Value& cell = reader.batch().columns[labels_.column(label)][record];
  if (cell.is_single()) return cell;
  return cell.items().empty() ? Value() : cell.items().front();
}

std::string Decoder::LabelText(const ColumnReader& reader, size_t record, size_t label) const {
  return TextOf(LabelOf(reader, record, label));
}

std::string Decoder::ClassName(const ColumnReader& reader, size_t record, size_t label) {
  return std::string(values_.Id(LabelOf(reader, record, label)));
}

}  // namespace shoal
