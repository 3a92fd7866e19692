#include "lib/data/formats/line_reader.h"

#include "lib/base/encoding.h"
#include "lib/base/status.h"
#include "lib/io/codecs.h"

namespace shoal {

absl::StatusOr<bool> LineReader::KeepTo(FileReader& file, const pb::DataFile::Part& part) {
  if (!is_the_file_) return false;
  if (part.begin() > 0) {
    // The file's first record may settle how the others are read.
    SHOAL_RETURN_IF_ERROR(Next(1).status());
    SHOAL_ASSIGN_OR_RETURN(const Position start, StartOf(part, file, path_));
    text_ = ReadBuffer(StreamOf(file, path_, start.offset, file.info().size), start.offset);
    position_.line = start.line - 1;
  }
  stop_ = part.end();
  return true;
}

std::optional<Position> LineReader::next_position() const {
  if (!is_the_file_) return std::nullopt;
  return Position{text_.offset(), position_.line + 1};
}

absl::StatusOr<std::optional<std::string_view>> LineReader::NextLine() {
  while (text_.offset() < stop_ && (!text_.bytes().empty() || !text_.exhausted())) {
    const std::string_view bytes = text_.bytes();
    const char* end = bytes.data();
    while (*end != '\n' && *end != '\r') ++end;
    const std::string_view line(bytes.data(), end);
    if (line.size() > kLongestRecord) {
      return Invalid(
          "%s, line %d: is longer than %d MiB; does the file have one record on each line?", path_,
          position_.line + 1, kLongestRecord >> 20);
    }
    const size_t size = line.size() + (end[0] == '\r' && end[1] == '\n' ? 2 : 1);
    if (size > bytes.size() && !text_.exhausted()) {
      SHOAL_RETURN_IF_ERROR(text_.Refill());
      continue;
    }
    position_ = {text_.offset(), position_.line + 1};
    SHOAL_RETURN_IF_ERROR(CheckUtf8(line, path_, position_.line));
    text_.Consume(std::min(size, bytes.size()));
    if (line.find_first_not_of(" \t") != std::string_view::npos) return line;
  }
  return std::nullopt;
}

absl::StatusOr<Position> StartOf(const pb::DataFile::Part& part, FileReader& file,
                                 const std::string& path) {
  if (part.start_line() > 0) return Position{part.start_offset(), part.start_line()};
  ReadBuffer text(StreamOf(file, path, part.begin() - 1, file.info().size), part.begin() - 1);
  while (true) {
    SHOAL_RETURN_IF_ERROR(text.Want(2));
    const std::string_view bytes = text.bytes();
    if (bytes.starts_with("\r\n")) return Position{text.offset() + 2};
    if (bytes.size() <= 1 || bytes[0] == '\r' || bytes[0] == '\n')
      return Position{std::min(text.offset() + 1, file.info().size)};
    text.Consume(std::min(bytes.find_first_of("\r\n"), bytes.size() - 1));
  }
}

}  // namespace shoal
