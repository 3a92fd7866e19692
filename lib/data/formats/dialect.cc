#include "lib/data/formats/dialect.h"

#include <algorithm>
#include <map>
#include <set>

#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "lib/base/encoding.h"
#include "lib/base/status.h"
#include "lib/base/text.h"
#include "lib/data/formats/delimited_scanner.h"
#include "lib/data/formats/partitions.h"
#include "lib/data/values/numbers.h"
#include "lib/io/codecs.h"

namespace shoal {
namespace {

constexpr size_t kLinesExamined = 20;

struct Line {
  std::vector<std::string> fields;
  Position begin;
  Position end;
  bool begins_with_quote = false;
};

// A file's first lines, as one separator splits them.
struct Opening {
  std::string separator;
  std::vector<Line> lines;
  absl::Status error;
  size_t width = 0;  // The most common number of fields.
};

// The first whole lines of a file.
struct Head {
  std::string_view text;
  bool is_whole;
};

absl::StatusOr<Head> ReadHead(ReadBuffer& text) {
  constexpr size_t kUsualHead = 1 << 20;
  SHOAL_RETURN_IF_ERROR(text.Want(kUsualHead));
  const auto line_breaks = [&] {
    return static_cast<size_t>(
        std::ranges::count_if(text.bytes(), [](char c) { return c == '\n' || c == '\r'; }));
  };
  while (!text.exhausted() && line_breaks() < 2 * kLinesExamined &&
         text.bytes().size() <= kLongestRecord)
    SHOAL_RETURN_IF_ERROR(text.Refill());
  const size_t last_break = text.bytes().find_last_of("\r\n");
  const bool takes_all = text.exhausted() || last_break == std::string_view::npos;
  return Head{takes_all ? text.bytes() : text.bytes().substr(0, last_break + 1), text.exhausted()};
}

Opening ReadOpening(const Head& head, const std::string& path, const std::string& separator) {
  Opening opening{.separator = separator};
  DelimitedScanner scanner(ReadBuffer(StreamOf(head.text)), path, separator, 1);
  while (opening.lines.size() < kLinesExamined) {
    const absl::StatusOr<bool> more = scanner.Next();
    opening.error = more.status();
    if (!more.value_or(false)) break;
    Line& line = opening.lines.emplace_back(
        Line{.begin = scanner.position(), .end = scanner.next_position()});
    line.begins_with_quote = head.text[line.begin.offset] == '"';
    for (const Value& field : scanner.fields()) line.fields.emplace_back(TrimmedText(field.text()));
  }
  std::pair<ptrdiff_t, size_t> commonest;
  for (const Line& line : opening.lines) {
    const auto same = [&](const Line& other) { return other.fields.size() == line.fields.size(); };
    commonest =
        std::max(commonest, {std::ranges::count_if(opening.lines, same), line.fields.size()});
  }
  opening.width = scanner.is_too_wide() && opening.lines.empty() ? kMostColumns : commonest.second;
  return opening;
}

// The likeliest comes first.
std::vector<std::string> UsualSeparators(const std::string& path, const pb::DataSpec& data) {
  if (data.has_separator()) return {data.separator()};
  if (data.format() == pb::DataSpec::tsv) return {"\t"};
  if (data.has_format() || absl::EndsWithIgnoreCase(path, ".csv")) return {",", ";", "\t", "|"};
  return {"\t", ",", ";", "|"};
}

// Every line has the same several fields, except that R leaves the first out of its header.
bool IsEven(const Opening& opening) {
  const auto is_full = [&](const Line& line) { return line.fields.size() == opening.width; };
  return opening.width > 1 && !opening.lines.empty() &&
         opening.lines[0].fields.size() + 1 >= opening.width &&
         std::all_of(opening.lines.begin() + 1, opening.lines.end(), is_full);
}

// R writes a name before each record, and none for that column. Where it could instead be that each
// record has a comma that should have been quoted, the header must be in quotes, as R's are.
bool HasRowNames(const Opening& opening, const Line& header) {
  const std::span records(&header + 1, &opening.lines.back() + 1);
  std::set<std::string> names;
  for (const Line& line : records) {
    if (line.fields.size() != header.fields.size() + 1 || !names.insert(line.fields[0]).second)
      return false;
  }
  const auto ends_empty = [](const Line& line) { return line.fields.back().empty(); };
  return !std::ranges::all_of(records, ends_empty) &&
         (header.begins_with_quote || opening.separator != ",");
}

// Spreadsheets pad every line to the width of the widest.
size_t WidthOf(const Line& line) {
  return line.fields.rend() - std::find_if_not(line.fields.rbegin(), line.fields.rend(),
                                               std::mem_fn(&std::string::empty));
}

// The first number that is written in some way, and how many are.
struct Witness {
  std::string place;
  std::string text;
  int count = 0;
};

std::map<DecimalMark, Witness> FindWitnesses(DelimitedScanner& scanner,
                                             std::span<const size_t> columns) {
  constexpr int kConvincing = 100;
  std::map<DecimalMark, Witness> seen;
  while (seen[pb::Dialect::POINT].count + seen[pb::Dialect::COMMA].count < kConvincing &&
         scanner.Next().value_or(false)) {
    for (const size_t column : columns) {
      if (column >= scanner.fields().size()) break;
      if (scanner.fields()[column].type() == Value::Type::kWord) continue;
      const std::string_view text = scanner.fields()[column].text();
      const std::optional<DecimalMark> mark = DecimalMarkOf(text);
      if (mark && seen[*mark].count++ == 0) seen[*mark] = {scanner.Place(), std::string(text), 1};
    }
  }
  return seen;
}

// By what the first numbers show. A later one that is written the other way is an error, so a wrong
// choice cannot go unnoticed unless every number could be read both ways.
absl::Status ChooseDecimalMark(const Head& head, const ReadRequest& request,
                               DetectedDialect& found) {
  pb::Dialect& dialect = found.dialect;
  if (const pb::DataSpec& data = request.features.data(); data.has_decimal_mark()) {
    dialect.set_decimal_mark(data.decimal_mark() == pb::DataSpec::comma ? pb::Dialect::COMMA
                                                                        : pb::Dialect::POINT);
    return absl::OkStatus();
  }
  std::set<std::string> numeric;
  for (const std::string& name : request.features.NumberColumns()) numeric.insert(FoldCase(name));
  std::vector<size_t> columns;
  for (int i = 0; i < dialect.columns_size(); ++i) {
    if (request.everything || numeric.contains(FoldCase(dialect.columns(i)))) columns.push_back(i);
  }
  const std::string separator = SeparatorOf(dialect);
  DelimitedScanner scanner(ReadBuffer(StreamOf(head.text.substr(found.first_record.offset))),
                           request.path, separator, found.first_record.line);
  std::map<DecimalMark, Witness> seen = FindWitnesses(scanner, columns);
  const Witness& point = seen[pb::Dialect::POINT];
  const Witness& comma = seen[pb::Dialect::COMMA];
  const Witness& doubt = seen[pb::Dialect::UNSURE];
  if (request.everything && point.count > 0 &&
      comma.count > 0) {  // One of them is no number, but which?
    return Invalid("%s has %s, and %s has %s; say with spec.data.decimalMark which is a number",
                   point.place, Quoted(point.text), comma.place, Quoted(comma.text));
  }
  if (point.count > 0 || comma.count > 0) {
    dialect.set_decimal_mark(comma.count > point.count ? pb::Dialect::COMMA : pb::Dialect::POINT);
  } else if (separator == ";" || (absl::StrContains(doubt.text, ',') && separator != ",")) {
    dialect.set_decimal_mark(
        pb::Dialect::UNSURE);  // Spreadsheets use semicolons where the comma is taken.
  } else if (doubt.count > 0) {
    found.warnings.push_back(
        absl::StrFormat("%s: %s is read with a decimal point and commas between thousands; "
                        "spec.data.decimalMark says otherwise, or that this is right",
                        doubt.place, Quoted(doubt.text)));
  }
  return absl::OkStatus();
}

// With 0,5;3,25;0 both a comma and a semicolon make three fields, but only one leaves none behind.
bool LeavesSeparators(const Opening& opening) {
  return std::ranges::any_of(opening.lines, [](const Line& line) {
    return std::ranges::any_of(line.fields, [](const std::string& field) {
      return field.find_first_of(";\t") != std::string::npos;
    });
  });
}

size_t CountNamed(const Line& line, std::span<const std::string> needed) {
  std::set<std::string> names;
  for (const std::string& field : line.fields) names.insert(FoldCase(field));
  return std::ranges::count_if(
      needed, [&](const std::string& name) { return names.contains(FoldCase(name)); });
}

// Reads a file's opening against the spec.
class Detector {
 public:
  explicit Detector(const ReadRequest& request)
      : path_(request.path),
        data_(request.features.data()),
        label_columns_(request.features.label_columns()),
        labels_(request.labels),
        weight_is_optional_(request.features.IsOptional(data_.weight_column(), labels_)),
        partitions_(WantedPartitions(request)),
        needed_(request.features.Columns(labels_)) {
    for (const auto& [name, value] : partitions_) std::erase(needed_, name);
    if (weight_is_optional_) std::erase(needed_, data_.weight_column());
  }

  absl::StatusOr<DetectedDialect> Detect(const Opening& opening) const {
    const auto& lines = opening.lines;
    const auto header = std::ranges::find_if(lines, [&](const Line& line) {
      const bool is_padded_title = WidthOf(line) == 1 && line.fields.size() > 1;
      return !is_padded_title && CountNamed(line, needed_) == needed_.size();
    });
    // A title has fewer fields than the table. A line of data that happens to hold the columns'
    // names is therefore no header.
    if (header != lines.end() && (!needed_.empty() || data_.columns().empty()) &&
        std::all_of(lines.begin(), header, [&](const Line& line) {
          return data_.columns().empty() || WidthOf(line) < WidthOf(*header);
        })) {
      std::vector<std::string> names = header->fields;
      if (HasRowNames(opening, *header)) names.emplace(names.begin());
      return Found(opening, header - lines.begin(), names, header->end);
    }
    if (lines.empty())
      return opening.error.ok() ? Invalid("%s begins with megabytes of blank lines", path_)
                                : opening.error;
    return data_.columns().empty() ? MissingFromHeader(opening) : WithoutHeader(opening);
  }

 private:
  absl::StatusOr<DetectedDialect> WithoutHeader(const Opening& opening) const {
    std::vector<std::string> columns(data_.columns().begin(), data_.columns().end());
    if (opening.width < columns.size())
      std::erase_if(columns, [&](const std::string& name) { return partitions_.contains(name); });
    const size_t all_columns = columns.size();
    const std::vector<std::string> spare = SpareColumns();
    if (opening.width + spare.size() == columns.size()) {
      for (const std::string& name : spare) std::erase(columns, name);
    }
    size_t titles = 0;
    while (titles + 1 < opening.lines.size() && columns.size() > 1 &&
           IsTitle(opening.lines[titles]))
      ++titles;
    const Line& first = opening.lines[titles];
    const bool rest_is_padding =
        std::all_of(&first, &opening.lines.back() + 1,
                    [&](const Line& line) { return WidthOf(line) <= columns.size(); });
    if (opening.width < columns.size() || (opening.width > columns.size() && !rest_is_padding)) {
      return Invalid(
          "%s, line %d: has %s, but spec.data.columns names %d; check that list and "
          "spec.data.separator",
          path_, first.begin.line, Counted(static_cast<int64_t>(opening.width), "field"),
          data_.columns_size());
    }
    const bool lacks_one = columns.size() < all_columns;
    if (first.fields.size() == opening.width)
      columns.resize(std::max(columns.size(), opening.width));  // Padding has no names.
    DetectedDialect found = Found(opening, titles, columns, first.begin);
    if (lacks_one) {
      found.warnings.push_back(absl::StrFormat(
          "%s has %d of the %d columns; %s taken to be the %s, %s", path_,
          all_columns - spare.size(), all_columns,
          spare.size() == 1 ? "the one that it lacks is" : "those that it lacks are",
          weight_is_optional_ ? "weight"
          : spare.size() == 1 ? "label"
                              : "labels",
          absl::StrJoin(spare, ", ",
                        [](std::string* out, const std::string& name) { *out += Quoted(name); })));
    } else if (HasLoneLabel(first, opening)) {
      found.warnings.push_back(absl::StrFormat(
          "%s, line %d: read as a record; if it is a header, give spec.data.columns its names",
          path_, first.begin.line));
    }
    return found;
  }

  // Those that a file without a header may lack, all together.
  std::vector<std::string> SpareColumns() const {
    if (weight_is_optional_) return {data_.weight_column()};
    std::vector<std::string> spare;
    for (const Features::Label& label : label_columns_) {
      if (labels_ == Labels::kIgnored && std::ranges::count(spare, label.column) == 0)
        spare.push_back(label.column);
    }
    return spare;
  }

  // A padded line with only its first field may also be a record whose other values are missing.
  static bool IsTitle(const Line& line) {
    return line.fields.size() == 1 ||
           (WidthOf(line) == 1 && line.fields.front().find(' ') != std::string::npos);
  }

  // Under `positive` any text is a label, so a header with other names would pass for a record.
  bool HasLoneLabel(const Line& first, const Opening& opening) const {
    if (label_columns_.empty() || opening.lines.size() < kLinesExamined) return false;
    const Features::Label& label = label_columns_.front();
    if (label.positive.empty()) return false;
    const size_t field = std::ranges::find(data_.columns(), label.column) - data_.columns().begin();
    if (field >= first.fields.size()) return false;
    const auto same = [&](const std::string& text) {
      return absl::EqualsIgnoreCase(text, first.fields[field]);
    };
    return std::ranges::none_of(label.positive, same) &&
           std::ranges::count_if(opening.lines, [&](const Line& line) {
             return field < line.fields.size() && same(line.fields[field]);
           }) == 1;
  }

  DetectedDialect Found(const Opening& opening, size_t title_lines,
                        std::span<const std::string> columns, Position first_record) const {
    DetectedDialect found{.first_record = first_record};
    found.dialect.set_separator(static_cast<unsigned char>(opening.separator[0]));
    if (opening.separator.size() > 1) found.dialect.set_long_separator(opening.separator);
    found.dialect.mutable_columns()->Add(columns.begin(), columns.end());
    for (const auto& [name, value] : partitions_) {
      if (std::ranges::count(columns, FoldCase(name), FoldCase) > 0) continue;
      found.dialect.add_columns(name);
      found.dialect.add_partition_values(value);
    }
    for (const Line& title : std::span(opening.lines).first(title_lines)) {
      found.warnings.push_back(absl::StrFormat(
          "%s, line %d: skipped %s, which looks like a title", path_, title.begin.line,
          Quoted(absl::StrJoin(title.fields,
                               opening.separator == kAnySpaces ? " " : opening.separator))));
    }
    return found;
  }

  absl::Status MissingFromHeader(const Opening& opening) const {
    const Line& header = *std::ranges::max_element(
        opening.lines, {}, [&](const Line& line) { return CountNamed(line, needed_); });
    std::set<std::string> present;
    for (const std::string& field : header.fields) present.insert(FoldCase(field));
    const auto absent = std::ranges::find_if(
        needed_, [&](const std::string& name) { return !present.contains(FoldCase(name)); });
    const std::string& missing = absent == needed_.end() ? needed_.front() : *absent;
    return Invalid("%s, line %d: the header has no column %s; %s%s", path_, header.begin.line,
                   Quoted(missing), Suggestion(missing, header.fields),
                   CountNamed(header, needed_) > 0
                       ? ""
                       : " (if the file has no header, name its columns in spec.data.columns)");
  }

  const std::string& path_;
  const pb::DataSpec& data_;
  const std::vector<Features::Label>& label_columns_;
  const Labels labels_;
  const bool weight_is_optional_;
  const Partitions partitions_;
  std::vector<std::string> needed_;
};

}  // namespace

std::string SeparatorOf(const pb::Dialect& dialect) {
  return dialect.long_separator().empty() ? std::string(1, static_cast<char>(dialect.separator()))
                                          : dialect.long_separator();
}

absl::StatusOr<DetectedDialect> DetectDialect(ReadBuffer& text, const ReadRequest& request) {
  SHOAL_ASSIGN_OR_RETURN(const Head head, ReadHead(text));
  // First, or else a header in another encoding would seem to lack its columns.
  SHOAL_RETURN_IF_ERROR(CheckUtf8(head.text, request.path, 1));
  const Detector detector(request);
  // The separator is the one that makes sense of the file with the most columns. If none makes
  // sense of it, the one that yields the most fields has the error worth telling.
  absl::StatusOr<DetectedDialect> best;
  std::optional<std::tuple<bool, size_t, bool>> best_merit;
  size_t best_width = 0;
  for (const std::string& separator : UsualSeparators(request.path, request.features.data())) {
    const Opening opening = ReadOpening(head, request.path, separator);
    if (opening.lines.empty() && opening.error.ok() && head.is_whole) {
      return DetectedDialect{.first_record = {.offset = std::ssize(head.text)}};
    }
    absl::StatusOr<DetectedDialect> detected = detector.Detect(opening);
    const std::tuple<bool, size_t, bool> merit(
        detected.ok(), detected.ok() ? detected->dialect.columns().size() : opening.width,
        !LeavesSeparators(opening));
    if (merit > best_merit) {
      best = std::move(detected);
      best_merit = merit;
      best_width = opening.width;
    }
  }
  // Text is full of spaces, so these count only where the usual ones make no table.
  for (const std::string_view separator : {std::string_view("\x01"), {"::"}, {" "}, kAnySpaces}) {
    if ((best.ok() && best_width > 1) || request.features.data().has_separator()) break;
    const Opening opening = ReadOpening(head, request.path, std::string(separator));
    if (!IsEven(opening)) continue;
    absl::StatusOr<DetectedDialect> detected = detector.Detect(opening);
    if (!detected.ok() && (best.ok() || best_width > 1)) continue;
    best = std::move(detected);
    best_width = opening.width;
  }
  if (best.ok()) SHOAL_RETURN_IF_ERROR(ChooseDecimalMark(head, request, *best));
  return best;
}

}  // namespace shoal
