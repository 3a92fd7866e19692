#include "lib/data/dialect.h"

#include <algorithm>
#include <array>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "lib/core/status.h"
#include "lib/core/text.h"

namespace shoal {
namespace {

using Position = DelimitedScanner::Position;

constexpr size_t kLinesExamined = 8;

struct Line {
  std::vector<std::string> fields;
  Position begin;
  Position end;
};

// A file's first lines, as one separator splits them.
struct Opening {
  char separator = ',';
  std::vector<Line> lines;
  absl::Status error;
  size_t width = 0;  // The most common number of fields.
};

// Where the text begins, or why the file is not text.
absl::StatusOr<Position> SkipSignature(FileReader& file, const std::string& path) {
  std::array<char, 512> buffer{};
  SHOAL_ASSIGN_OR_RETURN(const size_t size, file.ReadAt(0, buffer));
  const std::string_view head(buffer.data(), size);
  if (head.starts_with("\xef\xbb\xbf")) return Position{.offset = 3};
  if (head.starts_with("\x1f\x8b") || head.starts_with("\x28\xb5\x2f\xfd")) {
    return Invalid("%s is compressed; decompress it first", path);
  }
  if (head.starts_with("\xff\xfe") || head.starts_with("\xfe\xff")) {
    return Invalid("%s is UTF-16; save it as UTF-8", path);
  }
  if (head.find('\0') != std::string_view::npos) {
    return Invalid("%s is not text; it must be CSV or TSV in UTF-8", path);
  }
  return Position{};
}

Opening ReadOpening(FileReader& file, const std::string& path, char separator, Position begin) {
  Opening opening{.separator = separator};
  DelimitedScanner scanner(file, path, separator, begin, file.info().size);
  while (opening.lines.size() < kLinesExamined) {
    const absl::StatusOr<bool> more = scanner.Next();
    opening.error = more.status();
    if (!more.value_or(false)) break;
    opening.lines.push_back({.fields = {scanner.fields().begin(), scanner.fields().end()},
                             .begin = scanner.position(),
                             .end = scanner.next_position()});
  }
  std::pair<ptrdiff_t, size_t> commonest;
  for (const Line& line : opening.lines) {
    const auto same = [&](const Line& other) { return other.fields.size() == line.fields.size(); };
    commonest =
        std::max(commonest, {std::ranges::count_if(opening.lines, same), line.fields.size()});
  }
  opening.width = commonest.second;
  return opening;
}

// The likeliest comes first.
std::string CandidateSeparators(const std::string& path, const pb::DataSpec& data) {
  if (data.has_separator()) return data.separator();
  if (data.has_format()) return data.format() == pb::DataSpec::tsv ? "\t" : ",;\t|";
  return absl::EndsWithIgnoreCase(path, ".csv") ? ",;\t|" : "\t,;|";
}

std::vector<std::string> NeededColumns(const pb::DataSpec& data, Labels labels) {
  std::vector<std::string> needed;
  if (labels == Labels::kNeeded) needed.push_back(data.label().columns(0));
  for (const pb::FeatureSpec& feature : data.features()) {
    needed.insert(needed.end(), feature.columns().begin(), feature.columns().end());
  }
  return needed;
}

size_t CountNamed(const Line& line, std::span<const std::string> needed) {
  std::set<std::string> names;
  for (const std::string& field : line.fields) names.insert(absl::AsciiStrToLower(field));
  return std::ranges::count_if(
      needed, [&](const std::string& name) { return names.contains(absl::AsciiStrToLower(name)); });
}

// Reads a file's opening against the spec.
class Detector {
 public:
  Detector(const std::string& path, const pb::DataSpec& data, Labels labels)
      : path_(path), data_(data), labels_(labels), needed_(NeededColumns(data, labels)) {}

  absl::StatusOr<DetectedDialect> Detect(const Opening& opening) const {
    const auto& lines = opening.lines;
    const auto header = std::ranges::find_if(
        lines, [&](const Line& line) { return CountNamed(line, needed_) == needed_.size(); });
    // A title has fewer fields than the table. A line of data that happens to hold the columns'
    // names is therefore no header.
    if (header != lines.end() && std::all_of(lines.begin(), header, [&](const Line& line) {
          return data_.columns().empty() || line.fields.size() < header->fields.size();
        })) {
      return Found(opening, header - lines.begin(), header->fields, header->end);
    }
    if (lines.empty()) return opening.error;
    return data_.columns().empty() ? MissingFromHeader(opening) : WithoutHeader(opening);
  }

 private:
  absl::StatusOr<DetectedDialect> WithoutHeader(const Opening& opening) const {
    std::vector<std::string> columns(data_.columns().begin(), data_.columns().end());
    if (labels_ == Labels::kIgnored && opening.width + 1 == columns.size()) {
      std::erase(columns, data_.label().columns(0));
    }
    const bool has_title =
        opening.lines.size() > 1 && opening.lines.front().fields.size() == 1 && columns.size() > 1;
    const Line& first = opening.lines[has_title ? 1 : 0];
    if (first.fields.size() != columns.size()) {
      return Invalid(
          "%s, line %d: has %s, but spec.data.columns names %d; check that list and "
          "spec.data.separator",
          path_, first.begin.line, Counted(std::ssize(first.fields), "field"),
          data_.columns_size());
    }
    DetectedDialect found = Found(opening, has_title ? 1 : 0, columns, first.begin);
    if (std::ssize(columns) < data_.columns_size()) {
      found.warnings.push_back(absl::StrFormat(
          "%s has %d of the %d columns; the one that it lacks is taken to be the label, %s", path_,
          columns.size(), data_.columns_size(), Quoted(data_.label().columns(0))));
    } else if (HasLoneLabel(first, opening)) {
      found.warnings.push_back(absl::StrFormat(
          "%s, line %d: read as a record; if it is a header, give spec.data.columns its names",
          path_, first.begin.line));
    }
    return found;
  }

  // Under `positive` any text is a label, so a header with other names would pass for a record.
  bool HasLoneLabel(const Line& first, const Opening& opening) const {
    const pb::LabelSpec& label = data_.label();
    if (label.positive().empty() || opening.lines.size() < kLinesExamined) return false;
    const size_t field =
        std::ranges::find(data_.columns(), label.columns(0)) - data_.columns().begin();
    const auto same = [&](const std::string& text) {
      return absl::EqualsIgnoreCase(text, first.fields[field]);
    };
    return std::ranges::none_of(label.positive(), same) &&
           std::ranges::count_if(opening.lines, [&](const Line& line) {
             return field < line.fields.size() && same(line.fields[field]);
           }) == 1;
  }

  DetectedDialect Found(const Opening& opening, size_t title_lines,
                        std::span<const std::string> columns, Position first_record) const {
    DetectedDialect found{.first_record = first_record};
    found.dialect.set_separator(static_cast<unsigned char>(opening.separator));
    found.dialect.mutable_columns()->Add(columns.begin(), columns.end());
    for (const Line& title : std::span(opening.lines).first(title_lines)) {
      found.warnings.push_back(absl::StrFormat(
          "%s, line %d: skipped %s, which looks like a title", path_, title.begin.line,
          Quoted(absl::StrJoin(title.fields, std::string(1, opening.separator)))));
    }
    return found;
  }

  absl::Status MissingFromHeader(const Opening& opening) const {
    const Line& header = *std::ranges::max_element(
        opening.lines, {}, [&](const Line& line) { return CountNamed(line, needed_); });
    const std::string& missing = *std::ranges::find_if(needed_, [&](const std::string& name) {
      return CountNamed(header, {&name, 1}) == 0;
    });
    return Invalid("%s, line %d: the header has no column %s; %s%s", path_, header.begin.line,
                   Quoted(missing), Suggestion(missing, header.fields),
                   CountNamed(header, needed_) > 0
                       ? ""
                       : " (if the file has no header, name its columns in spec.data.columns)");
  }

  const std::string& path_;
  const pb::DataSpec& data_;
  const Labels labels_;
  const std::vector<std::string> needed_;
};

}  // namespace

absl::StatusOr<DetectedDialect> DetectDialect(FileReader& file, const std::string& path,
                                              const pb::DataSpec& data, Labels labels) {
  SHOAL_ASSIGN_OR_RETURN(const Position begin, SkipSignature(file, path));
  const Detector detector(path, data, labels);
  // The separator is the one that makes sense of the file with the most columns. If none makes
  // sense of it, the one that yields the most fields has the error worth telling.
  absl::StatusOr<DetectedDialect> best;
  std::optional<std::pair<bool, size_t>> best_merit;
  for (const char separator : CandidateSeparators(path, data)) {
    const Opening opening = ReadOpening(file, path, separator, begin);
    if (opening.lines.empty() && opening.error.ok()) {
      return DetectedDialect{.first_record = {.offset = file.info().size}};
    }
    absl::StatusOr<DetectedDialect> detected = detector.Detect(opening);
    const std::pair<bool, size_t> merit(
        detected.ok(), detected.ok() ? detected->dialect.columns().size() : opening.width);
    if (merit > best_merit) {
      best = std::move(detected);
      best_merit = merit;
    }
  }
  return best;
}

absl::StatusOr<int> FindColumn(const pb::Dialect& dialect, const std::string& name) {
  const auto& columns = dialect.columns();
  const bool exact = std::ranges::find(columns, name) != columns.end();
  const auto matches = [&](const std::string& column) {
    return exact ? column == name : absl::EqualsIgnoreCase(column, name);
  };
  const auto count = std::ranges::count_if(columns, matches);
  if (count == 1) return static_cast<int>(std::ranges::find_if(columns, matches) - columns.begin());
  if (count > 1)
    return Invalid("the header has %d columns %s; rename all but one", count, Quoted(name));
  return Invalid("there is no column %s; %s", Quoted(name),
                 Suggestion(name, std::vector(columns.begin(), columns.end())));
}

}  // namespace shoal
