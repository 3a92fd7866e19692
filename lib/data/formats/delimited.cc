#include "absl/strings/str_split.h"
#include "lib/base/status.h"
#include "lib/base/text.h"
#include "lib/data/formats/delimited_scanner.h"
#include "lib/data/formats/dialect.h"
#include "lib/data/formats/formats.h"
#include "lib/data/formats/line_reader.h"
#include "lib/data/formats/open.h"

namespace shoal {
namespace {

class DelimitedReader final : public ColumnReader {
 public:
  DelimitedReader(ReadBuffer text, const std::string& path, DetectedDialect detected,
                  bool is_the_file)
      : ColumnReader(path, "line"),
        separator_(SeparatorOf(detected.dialect)),
        width_(detected.dialect.columns_size() - detected.dialect.partition_values_size()),
        scanner_(std::move(text), path, separator_, detected.first_record.line) {
    dialect_ = std::move(detected.dialect);
    warnings_ = std::move(detected.warnings);
    if (!is_the_file) dialect_.clear_separator();
    std::ranges::transform(dialect_.partition_values(), std::back_inserter(constants_),
                           Value::Text);
  }

  absl::StatusOr<bool> KeepTo(FileReader& file, const pb::DataFile::Part& part) override {
    if (dialect_.separator() == 0) return false;
    if (part.begin() > 0) {
      SHOAL_ASSIGN_OR_RETURN(const Position start, StartOf(part, file, path_));
      scanner_.MoveTo(
          ReadBuffer(StreamOf(file, path_, start.offset, file.info().size), start.offset),
          start.line);
      warnings_.clear();  // They are about the opening, and the first part has them.
    }
    scanner_.StopAt(part.end());
    return true;
  }

  std::optional<Position> next_position() const override {
    if (dialect_.separator() == 0) return std::nullopt;
    return scanner_.next_position();
  }

  uint32_t Checksum() override { return scanner_.Checksum(); }
  int64_t empty_rows() const override { return scanner_.empty_rows(); }
  int64_t last_line() const override { return scanner_.next_position().line - 1; }

 private:
  absl::Status Fill(size_t most) override {
    scanner_.Release();
    absl::StatusOr<bool> more = true;
    most = std::min(most, RecordsPerBatch(width_));
    while (batch_.size() < most && (more = scanner_.Next()).value_or(false)) {
      if (scanner_.fields().size() != width_) batch_.flaws[batch_.size()] = WrongWidth();
      if (last_line() > scanner_.position().line) NoteSwallowedRecords();
      batch_.positions.push_back(scanner_.position());
      scanner_.Keep(width_);
    }
    batch_.columns.clear();
    for (size_t field = 0; field < width_ && batch_.size() > 0; ++field)
      batch_.columns.emplace_back(&scanner_.kept()[field], width_);
    for (const Value& constant : constants_) batch_.columns.emplace_back(&constant, 0);
    return more.status();
  }

  std::string WrongWidth() const {
    const std::span<const Value> fields = scanner_.fields();
    if (fields.size() < width_) {
      return absl::StrFormat(
          "%s, column %s: missing, because the record ends after %s with %d of its %d fields; "
          "complete or remove it",
          scanner_.Place(), Quoted(dialect_.columns(static_cast<int>(fields.size()))),
          Quoted(fields.back().text()), fields.size(), width_);
    }
    // Even an empty one may mean that the others have shifted.
    return absl::StrFormat(
        "%s, column %d: %s is one field too many, since the file has %s; quote a field that holds "
        "the separator",
        scanner_.Place(), width_ + 1, Quoted(fields[width_].text()),
        Counted(static_cast<int64_t>(width_), "column"));
  }

  // Two stray quotes make one field of all that lies between them, and that is still valid CSV.
  void NoteSwallowedRecords() {
    constexpr size_t kMostWarnings = 10;
    const int64_t expected =
        (last_line() - scanner_.position().line) * (std::ssize(scanner_.fields()) - 1);
    for (const Value& field : scanner_.fields()) {
      const auto pieces = absl::StrSplit(std::string(field.text()), separator_);
      if (warnings_.size() >= kMostWarnings ||
          std::distance(pieces.begin(), pieces.end()) != expected + 1)
        continue;
      warnings_.push_back(
          absl::StrFormat("%s: a quoted field runs to line %d and looks like whole records; if the "
                          "quotes are text, quote their fields and double them",
                          scanner_.Place(), last_line()));
    }
  }

  const std::string separator_;
  const size_t width_;
  DelimitedScanner scanner_;
  std::vector<Value> constants_;
};

}  // namespace

OpenedReader OpenDelimited(ReadBuffer text, const ReadRequest& request, bool is_the_file) {
  SHOAL_ASSIGN_OR_RETURN(DetectedDialect detected, DetectDialect(text, request));
  text.Consume(detected.first_record.offset);
  return std::make_unique<DelimitedReader>(std::move(text), request.path, std::move(detected),
                                           is_the_file);
}

std::unique_ptr<ColumnReader> ReenterColumns(FileReader& file, const std::string& path,
                                             const pb::Dialect& dialect, Position begin,
                                             int64_t end_offset) {
  return std::make_unique<DelimitedReader>(
      ReadBuffer(StreamOf(file, path, begin.offset, end_offset), begin.offset), path,
      DetectedDialect{.dialect = dialect, .first_record = begin}, /*is_the_file=*/true);
}

}  // namespace shoal
