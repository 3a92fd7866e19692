#include "lib/data/statistics/column_shapes.h"

#include <map>
#include <set>

namespace shoal {

ColumnShapes::ColumnShapes(const Features& features) {
  std::map<std::string, bool> may_be_single;
  for (const Features::Ids& feature : features.ids()) {
    for (const std::string& column : feature.columns)
      may_be_single.try_emplace(column, true).first->second &= !feature.declares_lists();
  }
  for (const auto& [column, may] : may_be_single) {
    if (may) shapes_.push_back({column});
  }
}

void ColumnShapes::Add(const ColumnReader& reader, const RawBatch& decoded) {
  const bool has_no_list = decoded.starts.empty();
  std::optional<ColumnFinder> finder;
  for (Shape& shape : shapes_) {
    if (shape.has_lists || (shape.has_singles && has_no_list)) continue;
    if (!finder) finder.emplace(reader.dialect());
    const Column& cells = reader.batch().columns[finder->Find(shape.column).value()];
    for (size_t record = 0; record < decoded.size(); ++record) {
      const Value& cell = cells[record];
      if (cell.is_empty() || !decoded.is_good(record)) continue;
      const bool may_be_printed = !has_no_list && cell.is_text() && cell.text().ends_with(']');
      (cell.is_single() && !may_be_printed ? shape.has_singles : shape.has_lists) = true;
    }
  }
}

void ColumnShapes::WriteTo(pb::FileIndex& index) const {
  for (const Shape& shape : shapes_) {
    if (shape.has_singles) index.add_single_columns(shape.column);
    if (shape.has_lists) index.add_list_columns(shape.column);
  }
}

void ColumnShapes::Merge(std::span<const pb::FileIndex* const> files, pb::Statistics& statistics) {
  std::set<std::string> singles;
  for (const pb::FileIndex* file : files)
    singles.insert(file->single_columns().begin(), file->single_columns().end());
  for (const pb::FileIndex* file : files) {
    for (const std::string& column : file->list_columns()) singles.erase(column);
  }
  statistics.mutable_single_columns()->Assign(singles.begin(), singles.end());
}

}  // namespace shoal
