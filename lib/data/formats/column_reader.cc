#include "lib/data/formats/column_reader.h"

#include <algorithm>

#include "lib/base/encoding.h"
#include "lib/base/status.h"
#include "lib/base/text.h"

namespace shoal {

absl::StatusOr<bool> ColumnReader::Next(size_t most) {
  batch_.positions.clear();
  batch_.flaws.clear();
  if (coming_error_.ok()) coming_error_ = Fill(most);
  if (batch_.size() > 0) return true;
  SHOAL_RETURN_IF_ERROR(std::exchange(coming_error_, absl::OkStatus()));
  return false;
}

std::string ColumnReader::PlaceOfLine(int64_t line) const {
  return absl::StrFormat("%s, %s %d", path_, unit_, line);
}

std::vector<std::string> ReadRequest::Columns() const {
  std::vector<std::string> columns = features.Columns(labels);
  for (const std::string& column : also) {
    const auto same = [&](const std::string& other) { return FoldCase(other) == FoldCase(column); };
    if (std::ranges::none_of(columns, same)) columns.push_back(column);
  }
  return columns;
}

DecimalMark ReadRequest::DeclaredMark() const {
  const bool is_comma = features.data().decimal_mark() == pb::DataSpec::comma;
  return is_comma && features.rules() != ValueRules::kFirst ? pb::Dialect::COMMA
                                                            : pb::Dialect::POINT;
}

ColumnFinder::ColumnFinder(const pb::Dialect& dialect) : dialect_(dialect) {
  for (int i = 0; i < dialect.columns_size(); ++i)
    by_folded_name_[FoldCase(dialect.columns(i))].push_back(i);
}

bool ColumnFinder::Has(const std::string& name) const {
  return by_folded_name_.contains(FoldCase(name));
}

absl::StatusOr<int> ColumnFinder::Find(const std::string& name) const {
  const auto& columns = dialect_.columns();
  const auto alike = by_folded_name_.find(FoldCase(name));
  if (alike == by_folded_name_.end())
    return Invalid("there is no column %s; %s", Quoted(name),
                   Suggestion(name, std::vector(columns.begin(), columns.end())));
  std::vector<int> found = alike->second;
  const auto differs = [&](int column) { return columns[column] != name; };
  if (!std::ranges::all_of(found, differs)) std::erase_if(found, differs);
  if (found.size() == 1) return found.front();
  return Invalid("the header has %d columns %s; rename all but one", found.size(), Quoted(name));
}

}  // namespace shoal
