#include "lib/data/formats/row_builder.h"

#include <array>
#include <charconv>
#include <cmath>

#include "lib/base/encoding.h"
#include "lib/base/text.h"

namespace shoal {

void RowBuilder::Clear() {
  cells_.assign(cells_.size(), {});
  text_.clear();
  ends_.clear();
  nested_.clear();
  flaw_.clear();
}

void RowBuilder::Begin(int column, bool is_list) {
  current_ = column;
  if (current_ >= cells_.size()) cells_.resize(current_ + 1);
  cells_[current_] = {.begun = true, .is_list = is_list, .first = ends_.size()};
}

void RowBuilder::Add(std::string_view text) {
  ends_.push_back(text_.append(text).size());
  ++cells_[current_].count;
}

void RowBuilder::AddBytes(std::string_view bytes) {
  IsAscii(bytes) ? Add(bytes) : Add(TextOfBytes(bytes));
}

template <typename Number>
void RowBuilder::AddNumber(Number number) {
  if constexpr (std::is_floating_point_v<Number>) {
    if (std::isnan(number)) return Add(std::string_view());
    // The shortest form of 100000 is 1e+05, which would be another id.
    if (number == std::floor(number) && std::abs(number) < 0x1p63)
      return Add(static_cast<int64_t>(number));
  }
  std::array<char, 32> digits;
  Add(std::string_view(digits.data(),
                       std::to_chars(digits.data(), digits.data() + digits.size(), number).ptr));
}

void RowBuilder::Add(int64_t number) { AddNumber(number); }
void RowBuilder::Add(uint64_t number) { AddNumber(number); }
void RowBuilder::Add(float number) { AddNumber(number); }
void RowBuilder::Add(double number) { AddNumber(number); }

void RowBuilder::Spoil(std::string flaw) {
  if (flaw_.empty()) flaw_ = std::move(flaw);
}

Row RowBuilder::Finish(size_t columns) {
  cells_.resize(columns);
  const bool plain = std::ranges::none_of(
      text_, [](char c) { return c == '.' || static_cast<signed char>(c) < '-'; });
  text_.append(sizeof(uint64_t), '\0');
  values_.clear();
  for (size_t begin = 0; const size_t end : ends_) {
    values_.push_back(std::string_view(text_).substr(begin, end - begin));
    begin = end;
  }
  fields_.assign(columns, std::string_view(text_).substr(text_.size() - sizeof(uint64_t), 0));
  lists_.assign(columns, std::nullopt);
  for (size_t column = 0; column < columns; ++column) {
    const Cell& cell = cells_[column];
    if (cell.is_list) {
      lists_[column] = std::span(values_).subspan(cell.first, cell.count);
    } else if (cell.count > 0) {
      fields_[column] = values_[cell.first];
    }
  }
  if (std::ranges::none_of(cells_, &Cell::is_list)) lists_.clear();
  return {.fields = fields_, .lists = lists_, .nested = nested_, .plain = plain, .flaw = flaw_};
}

NamedColumns::NamedColumns(const RowRequest& request, pb::Dialect& dialect)
    : dialect_(dialect), everything_(request.everything) {
  for (const std::string& column : request.Columns()) {
    if (request.features.IsOptional(column, request.labels)) optional_ = dialect.columns_size();
    wanted_[column] = dialect.columns_size();
    wanted_.try_emplace(FoldCase(column), dialect.columns_size());
    dialect.add_columns(column);
  }
}

int NamedColumns::Find(std::string_view name) {
  if (const auto met = met_.find(absl::string_view(name.data(), name.size())); met != met_.end()) {
    met->second.round = round_;
    return met->second.column;
  }
  const std::string tidy(TrimmedText(TextOfBytes(name)));
  auto wanted = wanted_.find(tidy);
  if (wanted == wanted_.end()) wanted = wanted_.find(FoldCase(tidy));
  int column = wanted == wanted_.end() ? -1 : wanted->second;
  if (column < 0 && met_.size() >= kMostColumns) return column;  // Names may be ids themselves.
  if (column < 0 && everything_) {
    column = dialect_.columns_size();
    dialect_.add_columns(tidy);
  }
  had_.insert(column);
  met_[std::string(name)] = {column, round_};
  return column;
}

// The same names are likely to come again, so a few stay at hand.
void NamedColumns::Forget() {
  constexpr size_t kMostOthersKept = 256;
  if (met_.size() > wanted_.size() + kMostOthersKept) met_.clear();
  ++round_;
}

bool NamedColumns::IsWanted(const std::string& name) const { return wanted_.contains(name); }

std::vector<pb::AbsentColumn> NamedColumns::Absent() const {
  std::vector<bool> present(dialect_.columns_size());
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
