#include "cli/init/encoding_guess.h"

#include <uchardet.h>

#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "lib/base/encoding.h"
#include "lib/base/status.h"
#include "lib/data/formats/open.h"

namespace shoal::cli {
namespace {

// The first lines that are not UTF-8, wherever they begin. The others tell the detector nothing.
// There are none if most of the lines outside ASCII are UTF-8: that is a UTF-8 file with damage,
// and any guess would garble its good lines.
absl::StatusOr<std::string> SampleForeignLines(ReadBuffer text) {
  constexpr size_t kLargestSample = 256 << 10;
  constexpr int64_t kLongestSearchForMore = 64 << 20;
  std::string sample;
  int64_t first_found = 0;
  int64_t foreign_lines = 0;
  int64_t utf8_lines = 0;
  while (sample.size() < kLargestSample && text.bytes().size() <= kLongestRecord &&
         text.offset() - first_found < kLongestSearchForMore) {
    const std::string_view bytes = text.bytes();
    const size_t whole_lines = text.exhausted() ? bytes.size() : bytes.find_last_of("\r\n") + 1;
    for (const absl::string_view line :
         absl::StrSplit(absl::string_view(bytes.data(), whole_lines), absl::ByAnyChar("\r\n"))) {
      if (!IsUtf8({line.data(), line.size()})) {
        absl::StrAppend(&sample, line, "\n");
        ++foreign_lines;
      } else if (!IsAscii({line.data(), line.size()})) {
        ++utf8_lines;
      }
    }
    if (text.exhausted()) break;
    text.Consume(whole_lines);
    if (sample.empty()) first_found = text.offset();
    SHOAL_RETURN_IF_ERROR(text.Refill());
  }
  return foreign_lines > utf8_lines ? sample : "";
}

std::string FirstValueOutsideAscii(const std::string& text) {
  for (const absl::string_view value : absl::StrSplit(text, absl::ByAnyChar(",;|\"\t\n"))) {
    if (!IsAscii({value.data(), value.size()})) return std::string(value);
  }
  return "";
}

}  // namespace

absl::StatusOr<std::optional<EncodingGuess>> GuessEncoding(FileSystem& files,
                                                           const std::string& path) {
  SHOAL_ASSIGN_OR_RETURN(const auto file, files.Open(path));
  SHOAL_ASSIGN_OR_RETURN(ReadBuffer bytes, OpenDecompressed(*file, path));
  if (bytes.bytes().starts_with(kUtf8Mark) || EncodingOf(bytes.bytes(), "") != kUtf8)
    return std::nullopt;
  SHOAL_ASSIGN_OR_RETURN(const std::string sample, SampleForeignLines(std::move(bytes)));
  if (sample.empty()) return std::nullopt;
  const std::unique_ptr<uchardet, void (*)(uchardet_t)> detector(uchardet_new(), uchardet_delete);
  uchardet_handle_data(detector.get(), sample.data(), sample.size());
  uchardet_data_end(detector.get());
  const std::string encoding = StandardEncoding(uchardet_get_charset(detector.get()));

  absl::StatusOr<Transcoder> transcoder = Transcoder::From(encoding);
  std::string_view rest = sample;
  std::string text;
  if (!transcoder.ok() || !transcoder->Append(rest, /*is_last=*/true, text)) return std::nullopt;
  return EncodingGuess{absl::AsciiStrToLower(encoding), FirstValueOutsideAscii(text)};
}

}  // namespace shoal::cli
