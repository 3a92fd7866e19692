#include "lib/data/formats/named_columns.h"

#include "absl/strings/str_format.h"
#include "lib/base/encoding.h"
#include "lib/base/text.h"

namespace shoal {

NamedColumns::NamedColumns(const ReadRequest& request, pb::Dialect& dialect)
    : dialect_(dialect), everything_(request.everything), rules_(request.features.rules()) {
  dialect.set_decimal_mark(request.DeclaredMark());
  const auto add = [&](const std::string& column) {
    if (request.features.IsOptional(column, request.labels)) optional_ = dialect.columns_size();
    wanted_[column] = dialect.columns_size();
    wanted_.try_emplace(FoldCase(column), dialect.columns_size());
    for (size_t dot = 0; (dot = column.find('.', dot + 1)) != std::string::npos;)
      parents_.insert(column.substr(0, dot));
    dialect.add_columns(column);
    columns_.emplace_back();
  };
  std::ranges::for_each(request.Columns(), add);
  for (const auto& [name, value] : WantedPartitions(request)) {
    if (!wanted_.contains(name)) add(name);
    constants_[wanted_.at(name)] = value;
    columns_[wanted_.at(name)].first_line = 0;
  }
}

void NamedColumns::BeginRecord(int64_t line, BatchBuilder& builder) {
  ++record_;
  line_ = line;
  unwanted_.clear();
  for (const auto& [column, value] : constants_) builder[column] = Value::Text(value);
}

NamedColumns::Name* NamedColumns::Meet(std::string_view name) {
  if (const auto met = met_.find(absl::string_view(name.data(), name.size())); met != met_.end()) {
    met->second.round = round_;
    return &met->second;
  }
  const std::string tidy(TrimmedText(TextOfBytes(name)));
  auto wanted = wanted_.find(tidy);
  if (wanted == wanted_.end()) wanted = wanted_.find(FoldCase(tidy));
  int column = wanted == wanted_.end() ? -1 : wanted->second;
  if (column < 0 && met_.size() >= kMostColumns) return nullptr;  // Names may be ids themselves.
  if (column < 0 && everything_) {
    column = dialect_.columns_size();
    dialect_.add_columns(tidy);
    columns_.emplace_back();
  }
  auto& [text, met] = *met_.try_emplace(std::string(name)).first;
  return &(met = {column, column >= 0 && dialect_.columns(column) == tidy, round_, text});
}

int NamedColumns::Take(std::string_view name, BatchBuilder& builder) {
  Name* const met = Meet(name);
  if (met == nullptr || met->column < 0) {
    unwanted_.push_back(met == nullptr ? "" : met->text);
    return -1;
  }
  Wanted& wanted = columns_[met->column];
  if (wanted.last_record == record_) {
    if (met->is_exact == wanted.last_name->is_exact) {
      builder.Spoil(absl::StrFormat("has %s twice, in some letter case; rename one", Quoted(name)));
      return -1;
    }
    (met->is_exact ? wanted.last_name : met)->column = -1;
    has_dropped_names_ = true;
    if (!met->is_exact) return -1;
  }
  wanted = {std::min(wanted.first_line, line_), record_, met};
  return met->column;
}

// The same names are likely to come again, so a few stay at hand.
void NamedColumns::Forget() {
  constexpr size_t kMostOthersKept = 256;
  if (std::exchange(has_dropped_names_, false) || met_.size() > wanted_.size() + kMostOthersKept)
    met_.clear();
  ++round_;
}

bool NamedColumns::IsWanted(const std::string& name) const {
  return wanted_.contains(name) || (!HasWantedField(name) && wanted_.contains(FoldCase(name)));
}

std::vector<pb::AbsentColumn> NamedColumns::Absent() const {
  std::vector<bool> present(dialect_.columns_size());
  for (const auto& [column, value] : constants_) present[column] = true;
  std::vector<std::string> others;
  for (const auto& [name, met] : met_) {
    if (met.round != round_) continue;
    if (met.column >= 0) present[met.column] = true;
    if (met.column < 0 || everything_) others.push_back(name);
  }
  std::ranges::sort(others);
  constexpr size_t kMostHints = 20;
  std::vector<pb::AbsentColumn> absent;
  for (int column = 0; column < dialect_.columns_size(); ++column) {
    if (present[column] || column == optional_) continue;
    absent.emplace_back().set_name(dialect_.columns(column));
    if (!others.empty() && absent.size() <= kMostHints)
      absent.back().set_hint(Suggestion(dialect_.columns(column), others));
  }
  return absent;
}

}  // namespace shoal
