#include "shoal/gradients.h"

#include <map>

#include "lib/base/status.h"
#include "lib/base/text.h"
#include "lib/variables/elements.h"
#include "sdk/client/conversions.h"

namespace shoal {

absl::StatusOr<Gradients::Entry> Gradients::SumOf(const std::string& variable) const {
  const auto first = std::ranges::find(entries_, variable, &Entry::variable);
  if (first == entries_.end())
    return Error(absl::StatusCode::kNotFound, "there is no gradient for %s", Quoted(variable));
  const Tensor& like = first->values;
  // A dense gradient is summed as if it were one row.
  const size_t row_bytes = first->ids ? RowBytesOf(like) : like.bytes().size();
  const Ids whole = {0};
  Ids ids;
  std::map<Id, size_t> offsets;
  std::string sums;
  for (const Entry& entry : entries_) {
    if (entry.variable != variable) continue;
    if (entry.ids.has_value() != first->ids.has_value())
      return Invalid("%s has both dense and sparse gradients", Quoted(variable));
    SHOAL_RETURN_IF_ERROR(
        CheckTensor("a gradient for " + Quoted(variable), entry.values, like.type(),
                    entry.ids ? WithRows(like.shape(), entry.ids->size()) : like.shape()));
    const char* row = entry.values.bytes().data();
    for (const Id id : entry.ids ? *entry.ids : whole) {
      const auto [offset, is_new] = offsets.try_emplace(id, sums.size());
      if (is_new) ids.push_back(id);
      sums.resize(ids.size() * row_bytes);
      AddElements(like.type(), std::exchange(row, row + row_bytes), row_bytes / SizeOf(like.type()),
                  &sums[offset->second]);
    }
  }
  Tensor values(like.type(), first->ids ? WithRows(like.shape(), ids.size()) : like.shape(),
                std::move(sums));
  return Entry{variable, first->ids ? std::optional(std::move(ids)) : std::nullopt,
               std::move(values), first->optimizer};
}

}  // namespace shoal
