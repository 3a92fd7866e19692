// libsvm, whose lines are like `1 7:0.5 9:1`, and libffm, whose are like `1 0:7:0.5 1:9:1`.
#include <algorithm>
#include <array>

#include "absl/strings/str_split.h"
#include "lib/base/status.h"
#include "lib/base/text.h"
#include "lib/data/formats/formats.h"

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

class SparseReader final : public RowReader {
 public:
  SparseReader(ReadBuffer text, const RowRequest& request)
      : RowReader(request.path, "line"), text_(std::move(text)) {
    for (const char* column : {"label", "field", "index", "value"}) dialect_.add_columns(column);
    const pb::DataSpec& data = request.features.data();
    if (data.has_format()) colons_ = data.format() == pb::DataSpec::libffm ? 2 : 1;
  }

  absl::StatusOr<bool> Next() override {
    for (bool found = false; !found;) {
      SHOAL_ASSIGN_OR_RETURN(const std::optional<std::string_view> line,
                             NextLine(text_, path_, position_));
      if (!line) return false;
      fields_[kSparseLabel] = {};
      for (auto& list : items_) list.clear();
      flaw_.clear();
      std::string_view rest = WithoutComment(*line);
      for (std::string_view word; !(word = NextWord(rest)).empty();)
        Take(word, !std::exchange(found, true));
    }
    for (const int column : {kSparseFields, kSparseIndices, kSparseValues})
      lists_[column] = items_[column];
    row_ = {.fields = fields_, .lists = lists_, .flaw = flaw_};
    return true;
  }

 private:
  void Take(std::string_view word, bool is_first) {
    const auto colons = std::ranges::count(word, ':');
    if (is_first && colons == 0) {
      fields_[kSparseLabel] = word;
      return;
    }
    if (word.starts_with("qid:") || !flaw_.empty()) return;
    if (colons_ == 0 && (colons == 1 || colons == 2)) colons_ = colons;
    if (colons != colons_ || colons == 0) {
      flaw_ = absl::StrFormat("%s is not like %s", Quoted(word),
                              colons_ == 2 ? "libffm's field:index:value" : "libsvm's index:value");
      return;
    }
    const size_t index = colons == 2 ? word.find(':') + 1 : 0;
    const size_t value = word.rfind(':') + 1;
    items_[kSparseFields].push_back(colons == 2 ? word.substr(0, index - 1) : "0");
    items_[kSparseIndices].push_back(word.substr(index, value - 1 - index));
    items_[kSparseValues].push_back(word.substr(value));
  }

  ReadBuffer text_;
  ptrdiff_t colons_ = 0;  // In each item. Unless the spec says, the first item does.
  std::array<std::string_view, 4> fields_;
  std::array<std::vector<std::string_view>, 4> items_;
  std::array<Row::List, 4> lists_;
  std::string flaw_;
};

}  // namespace

bool LooksLikeSparse(std::string_view opening) {
  const auto is_numeric = [](std::string_view word) {
    return word.find_first_not_of("0123456789+-.eE:qid") == std::string_view::npos;
  };
  bool has_items = false;
  for (const absl::string_view line :
       absl::StrSplit(absl::string_view(opening.data(), opening.size()), absl::ByAnyChar("\r\n"))) {
    int position = 0;
    std::string_view rest = WithoutComment({line.data(), line.size()});
    for (std::string_view word; !(word = NextWord(rest)).empty();) {
      const bool is_item = word.find(':') != std::string_view::npos;
      const bool is_cut_short = word.end() == opening.data() + opening.size();
      if (!is_numeric(word) || (position++ > 0 && !is_item && !is_cut_short)) return false;
      has_items = has_items || is_item;
    }
  }
  return has_items;
}

std::unique_ptr<RowReader> OpenSparse(ReadBuffer text, const RowRequest& request) {
  return std::make_unique<SparseReader>(std::move(text), request);
}

}  // namespace shoal
