#include "lib/base/status.h"
#include "lib/data/formats/delimited_scanner.h"
#include "lib/data/formats/dialect.h"
#include "lib/data/formats/formats.h"

namespace shoal {
namespace {

class DelimitedReader final : public RowReader {
 public:
  DelimitedReader(ReadBuffer text, const std::string& path, DetectedDialect detected,
                  bool is_the_file)
      : RowReader(path, "line"),
        separator_(static_cast<char>(detected.dialect.separator())),
        scanner_(std::move(text), path, separator_, detected.first_record.line) {
    dialect_ = std::move(detected.dialect);
    warnings_ = std::move(detected.warnings);
    if (!is_the_file) dialect_.clear_separator();
  }

  absl::StatusOr<bool> Next() override {
    absl::StatusOr<bool> more = scanner_.Next();
    row_ = {.fields = scanner_.fields(), .plain = scanner_.plain()};
    position_ = scanner_.position();
    if (more.value_or(false) && last_line() > position_.line) NoteSwallowedRecords();
    return more;
  }

  int64_t empty_rows() const override { return scanner_.empty_rows(); }
  int64_t last_line() const override { return scanner_.next_position().line - 1; }

 private:
  // Two stray quotes make one field of all that lies between them, and that is still valid CSV.
  void NoteSwallowedRecords() {
    constexpr size_t kMostWarnings = 10;
    const int64_t expected = (last_line() - position_.line) * (std::ssize(row_.fields) - 1);
    for (const std::string_view field : row_.fields) {
      if (warnings_.size() >= kMostWarnings || std::ranges::count(field, separator_) != expected)
        continue;
      warnings_.push_back(
          absl::StrFormat("%s: a quoted field runs to line %d and looks like whole records; if the "
                          "quotes are text, quote their fields and double them",
                          Place(), last_line()));
    }
  }

  const char separator_;
  DelimitedScanner scanner_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<RowReader>> OpenDelimited(ReadBuffer text, const RowRequest& request,
                                                         bool is_the_file) {
  SHOAL_ASSIGN_OR_RETURN(DetectedDialect detected, DetectDialect(text, request));
  text.Consume(detected.first_record.offset);
  return std::make_unique<DelimitedReader>(std::move(text), request.path, std::move(detected),
                                           is_the_file);
}

std::unique_ptr<RowReader> ReenterRows(FileReader& file, const std::string& path, char separator,
                                       Position begin, int64_t end_offset) {
  DetectedDialect known{.first_record = begin};
  known.dialect.set_separator(static_cast<unsigned char>(separator));
  return std::make_unique<DelimitedReader>(
      ReadBuffer(StreamOf(file, path, begin.offset, end_offset), begin.offset), path,
      std::move(known), /*is_the_file=*/true);
}

}  // namespace shoal
