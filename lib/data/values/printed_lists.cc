#include "lib/data/values/printed_lists.h"

#include <nlohmann/json.hpp>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_split.h"
#include "lib/base/encoding.h"
#include "lib/data/values/numbers.h"

namespace shoal {
namespace {

// What a word without quotes is, unless it is just text.
std::optional<Value> LiteralOf(std::string_view word) {
  if (word == "None" || word == "null" || word == "nan" || word == "NaN") return Value();
  if (word == "True" || word == "False") return Value::Text(word);
  if (!ParsePlainNumber(word)) return std::nullopt;
  return Value::Numeral(word.substr(0, word.find_last_not_of('.') + 1));  // NumPy writes 1.0 as 1.
}

// Python prints some values as calls, such as np.int64(7) and Decimal('1.5').
bool IsCall(std::string_view text) {
  const std::string_view name = text.substr(0, text.find('('));
  return name.size() < text.size() &&
         (name.starts_with("np.") || name == "Decimal" || name == "UUID" || name == "Timestamp");
}

// Each method that returns a bool takes something off the front, and says whether it was there.
class ListParser {
 public:
  ListParser(std::string_view text, ValueArena& arena) : rest_(text), arena_(arena) {}

  std::optional<Value> Parse() {
    const bool is_dictionary = Skip('{');
    if (!is_dictionary && !Skip('[')) return std::nullopt;
    const bool has_pairs = !is_dictionary && (Sees('(') || Sees('['));
    while (!Skip(is_dictionary ? '}' : ']')) {
      const bool taken = is_dictionary ? TakeItem(":") && Skip(':') && TakeItem(",}")
                         : has_pairs   ? TakePair()
                                       : TakeItem(",]");
      if (!taken) return std::nullopt;
      Skip(',');  // NumPy has none.
    }
    if (!rest_.empty()) return std::nullopt;
    const std::span<const Value> items = arena_.Keep(items_);
    if (!is_dictionary && !has_pairs) return Value::List(items);
    return items.size() % 2 == 0 ? std::optional(Value::Map(items)) : std::nullopt;
  }

 private:
  bool Sees(char sign) {
    while (!rest_.empty() && absl::ascii_isspace(rest_.front())) rest_.remove_prefix(1);
    return rest_.starts_with(sign);
  }

  bool Skip(char sign) {
    if (!Sees(sign)) return false;
    rest_.remove_prefix(1);
    return true;
  }

  bool TakePair() {
    const bool is_tuple = Skip('(');
    return (is_tuple || Skip('[')) && TakeItem(",") && Skip(',') && TakeItem(",)]") &&
           Skip(is_tuple ? ')' : ']');
  }

  bool TakeItem(std::string_view ends) {
    if (Sees('\'') || Sees('"')) return TakeQuoted();
    const std::string_view bare = rest_.substr(0, rest_.find_first_of(ends));
    if (IsCall(bare) && ends != ")") {
      rest_.remove_prefix(bare.find('(') + 1);
      return TakeItem(")") && Skip(')');
    }
    rest_.remove_prefix(bare.size());
    return !bare.empty() && bare.find_first_of("[]{}") == std::string_view::npos && AddBare(bare);
  }

  // Spaces part numbers, but not the words of a name.
  bool AddBare(std::string_view bare) {
    const size_t before = items_.size();
    for (const absl::string_view word : absl::StrSplit(absl::string_view(bare.data(), bare.size()),
                                                       absl::ByAnyChar(" \n"), absl::SkipEmpty())) {
      const std::optional<Value> literal = LiteralOf({word.data(), word.size()});
      items_.push_back(literal.value_or(Value()));
      if (literal) continue;
      items_.resize(before);
      items_.push_back(Value::Text(bare));
      break;
    }
    return true;
  }

  bool TakeQuoted() {
    size_t close = 1;
    while (close < rest_.size() && rest_[close] != rest_[0]) close += rest_[close] == '\\' ? 2 : 1;
    if (close >= rest_.size()) return false;
    const std::string_view quoted = rest_.substr(0, close + 1);
    const std::string_view text = rest_.substr(1, close - 1);
    rest_.remove_prefix(quoted.size());
    if (text.find('\\') == std::string_view::npos) {
      items_.push_back(Value::Text(text));
    } else if (const auto json = nlohmann::json::parse(quoted, nullptr, false); json.is_string()) {
      items_.push_back(arena_.Text(json.get<std::string>()));
    } else if (std::string bytes; absl::CUnescape({text.data(), text.size()}, &bytes)) {
      items_.push_back(arena_.Bytes(bytes));
    } else {
      return false;
    }
    return true;
  }

  std::string_view rest_;
  ValueArena& arena_;
  std::vector<Value> items_;
};

}  // namespace

std::optional<Value> ParsePrintedList(std::string_view text, ValueArena& arena) {
  text = TrimmedText(text);
  if (!text.ends_with(']') && !text.ends_with('}')) return std::nullopt;
  return ListParser(text, arena).Parse();
}

}  // namespace shoal
