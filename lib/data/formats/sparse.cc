// libsvm, whose lines are like `1 7:0.5 9:1`, and libffm, whose are like `1 0:7:0.5 1:9:1`.
// A label may have the record's weight after it, as in `1:2.5`.
#include <algorithm>
#include <array>
#include <set>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "lib/base/status.h"
#include "lib/base/text.h"
#include "lib/data/formats/formats.h"
#include "lib/data/formats/line_reader.h"

namespace shoal {
namespace {

std::string_view WithoutComment(std::string_view line) { return line.substr(0, line.find('#')); }

// Takes it off the front of `text`. Empty at the end.
std::string_view NextWord(std::string_view& text) {
  const auto is_blank = [](char c) { return c == ' ' || c == '\t'; };
  const auto begin = std::ranges::find_if_not(text, is_blank);
  const auto end = std::find_if(begin, text.end(), is_blank);
  text = {end, text.end()};
  return {begin, end};
}

std::vector<std::string_view> LinesOf(std::string_view opening) {
  std::vector<std::string_view> lines;
  for (const absl::string_view line :
       absl::StrSplit(absl::string_view(opening.data(), opening.size()), absl::ByAnyChar("\r\n")))
    lines.push_back(WithoutComment({line.data(), line.size()}));
  return lines;
}

// Whether a line that begins like `1:2.5` has a label and a weight there. In a file without labels
// that is an index, and indices are whole numbers that a line has once each.
bool BeginsWithLabels(std::string_view opening) {
  std::set<std::string_view> firsts;
  bool all_weigh_one = true;
  for (std::string_view line : LinesOf(opening.substr(0, opening.find_last_of("\r\n")))) {
    const std::string_view word = NextWord(line);
    const std::string_view next = NextWord(line);
    const size_t colon = word.find(':');
    if (word.empty() || word.starts_with("qid:") || colon != word.rfind(':')) continue;
    uint64_t first = 0;
    uint64_t second = 0;
    if (colon == std::string_view::npos || !absl::SimpleAtoi({word.data(), colon}, &first) ||
        next.find(':') != next.rfind(':') || next.starts_with("qid:"))
      return true;
    firsts.insert(word.substr(0, colon));
    all_weigh_one = all_weigh_one && ParsePlainNumber(word.substr(colon + 1)) == 1;
    if (absl::SimpleAtoi(std::string(next.substr(0, next.find(':'))), &second) && first == second)
      return true;
  }
  return firsts == std::set<std::string_view>{"0", "1"} && !all_weigh_one;
}

class SparseReader final : public LineReader {
 public:
  SparseReader(ReadBuffer text, const ReadRequest& request, bool is_the_file)
      : LineReader(std::move(text), request.path, /*one_by_one=*/false, is_the_file),
        has_labels_(request.features.rules() != ValueRules::kFirst &&
                    BeginsWithLabels(text_.bytes())) {
    for (const char* column : {"label", "field", "index", "value", "weight"})
      dialect_.add_columns(column);
    const pb::DataSpec& data = request.features.data();
    if (data.has_format()) colons_ = data.format() == pb::DataSpec::libffm ? 2 : 1;
  }

 private:
  absl::StatusOr<bool> ReadRecord() override {
    for (auto& list : items_) list.clear();
    for (bool found = false; !found;) {
      SHOAL_ASSIGN_OR_RETURN(const std::optional<std::string_view> line, NextLine());
      if (!line) return false;
      std::string_view rest = builder_.arena().Keep(WithoutComment(*line));
      for (std::string_view word; !(word = NextWord(rest)).empty();)
        Take(word, !std::exchange(found, true));
    }
    for (const int column : {kSparseFields, kSparseIndices, kSparseValues})
      builder_[column] = Value::List(builder_.arena().Keep(items_[column]));
    return true;
  }

  void Take(std::string_view word, bool is_first) {
    const auto colons = std::ranges::count(word, ':');
    if (word.starts_with("qid:") || builder_.is_spoilt()) return;
    if (is_first && (colons == 0 || (colons == 1 && has_labels_))) {
      builder_[kSparseLabel] = Value::Text(word.substr(0, word.find(':')));
      if (colons == 1) builder_[kSparseWeight] = Value::Text(word.substr(word.find(':') + 1));
      return;
    }
    if (colons_ == 0 && (colons == 1 || colons == 2)) colons_ = colons;
    if (colons != colons_ || colons == 0) {
      return builder_.Spoil(
          absl::StrFormat("%s is not like %s", Quoted(word),
                          colons_ == 2 ? "libffm's field:index:value" : "libsvm's index:value"));
    }
    const size_t index = colons == 2 ? word.find(':') + 1 : 0;
    const size_t value = word.rfind(':') + 1;
    items_[kSparseFields].push_back(colons == 2 ? Value::Text(word.substr(0, index - 1))
                                                : Value::Integer(0));
    items_[kSparseIndices].push_back(Value::Text(word.substr(index, value - 1 - index)));
    items_[kSparseValues].push_back(Value::Text(word.substr(value)));
  }

  const bool has_labels_;  // For sure.
  ptrdiff_t colons_ = 0;   // In each item. Unless the spec says, the first item does.
  std::array<std::vector<Value>, 4> items_;
};

}  // namespace

bool LooksLikeSparse(std::string_view opening) {
  const auto is_numeric = [](std::string_view word) {
    return word.find_first_not_of("0123456789+-.eE:qid") == std::string_view::npos;
  };
  bool has_items = false;
  for (std::string_view rest : LinesOf(opening)) {
    int position = 0;
    for (std::string_view word; !(word = NextWord(rest)).empty();) {
      const bool is_item = word.find(':') != std::string_view::npos;
      const bool is_cut_short = word.end() == opening.data() + opening.size();
      if (!is_numeric(word) || word.find("::") != std::string_view::npos ||
          (position++ > 0 && !is_item && !is_cut_short))
        return false;
      has_items = has_items || is_item;
    }
  }
  return has_items;
}

OpenedReader OpenSparse(ReadBuffer text, const ReadRequest& request, bool is_the_file) {
  return std::make_unique<SparseReader>(std::move(text), request, is_the_file);
}

}  // namespace shoal
