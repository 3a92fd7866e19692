#include "lib/data/formats/open.h"

#include <algorithm>
#include <map>

#include "absl/strings/ascii.h"
#include "absl/strings/strip.h"
#include "lib/base/encoding.h"
#include "lib/base/status.h"
#include "lib/base/text.h"
#include "lib/data/formats/formats.h"
#include "lib/io/archive.h"
#include "lib/io/codecs.h"

namespace shoal {
namespace {

using Format = pb::DataSpec::Format;

constexpr size_t kSniffed = 4096;

std::optional<Format> FormatByName(const std::string& path) {
  static const std::map<std::string, Format> extensions = {{".csv", pb::DataSpec::csv},
                                                           {".tsv", pb::DataSpec::tsv},
                                                           {".jsonl", pb::DataSpec::jsonl},
                                                           {".ndjson", pb::DataSpec::jsonl},
                                                           {".json", pb::DataSpec::jsonl},
                                                           {".libsvm", pb::DataSpec::libsvm},
                                                           {".svm", pb::DataSpec::libsvm},
                                                           {".libffm", pb::DataSpec::libffm},
                                                           {".ffm", pb::DataSpec::libffm},
                                                           {".tfrecord", pb::DataSpec::tfrecord},
                                                           {".tfrecords", pb::DataSpec::tfrecord},
                                                           {".parquet", pb::DataSpec::parquet},
                                                           {".feather", pb::DataSpec::feather},
                                                           {".orc", pb::DataSpec::orc}};
  const std::string lower = absl::AsciiStrToLower(path);
  absl::string_view name = lower;
  for (const char* compression : {".gz", ".gzip", ".zst", ".zstd", ".zlib", ".bz2", ".xz"})
    absl::ConsumeSuffix(&name, compression);
  const auto found =
      extensions.find(std::string(name.substr(std::min(name.size(), name.rfind('.')))));
  return found == extensions.end() ? std::nullopt : std::optional(found->second);
}

absl::Status RefuseOtherKinds(std::string_view opening, const std::string& path) {
  static const std::map<std::string_view, const char*> kinds = {
      {"PK\x03\x04",
       "an Excel workbook, or a zip archive whose name does not end in .zip; save it as CSV, or "
       "rename it"},
      {"\xd0\xcf\x11\xe0", "an Excel workbook; save it as CSV"},
      {std::string_view("ARROW1\0\0", 8),
       "Feather within an archive or a compressed file; unpack it"},
      {std::string_view("FEA1\0", 5), "Feather of version 1; save it again, as version 2"},
      {"PAR1\x15", "Parquet within an archive or a compressed file; unpack it"},
      {"version https://git-lfs", "a Git LFS pointer; run git lfs pull"}};
  for (const auto& [magic, kind] : kinds) {
    if (opening.starts_with(magic)) return Invalid("%s is %s", path, kind);
  }
  return absl::OkStatus();
}

// A header of text may begin with the same letters as any of these, so each needs more.
absl::StatusOr<std::optional<Format>> ColumnarFormatOf(FileReader& file, std::string_view opening) {
  if (opening.starts_with("PAR1\x15")) return pb::DataSpec::parquet;
  const bool is_arrow_stream = opening.starts_with("\xff\xff\xff\xff");
  if (is_arrow_stream || opening.starts_with(std::string_view("ARROW1\0\0", 8)))
    return pb::DataSpec::feather;
  std::string ending(4, '\0');
  if (!opening.starts_with("ORC") || opening.size() < 2 * ending.size()) return std::nullopt;
  SHOAL_RETURN_IF_ERROR(file.ReadAt(file.info().size - std::ssize(ending), ending).status());
  const bool is_orc = ending.starts_with("ORC") && opening.find('\0') != std::string_view::npos;
  return is_orc ? std::optional(pb::DataSpec::orc) : std::nullopt;
}

// After its level comes the mark of a block, or of the end.
bool IsBzip2(std::string_view opening) {
  return opening.starts_with("BZh") && opening.size() >= 10 &&
         (opening.substr(4, 6) == "1AY&SY" || opening.substr(4, 3) == "\x17rE");
}

bool IsZipOrTar(std::string_view opening) {
  constexpr size_t kTarMagic = 257;
  return opening.starts_with("PK\x03\x04") ||
         (opening.size() > kTarMagic && opening.substr(kTarMagic).starts_with("ustar"));
}

// Returns whether it was compressed.
absl::StatusOr<bool> Decompress(ReadBuffer& bytes, const std::string& path,
                                std::optional<Format> format) {
  const std::string_view opening = bytes.bytes();
  if (LooksLikeTfRecord(opening)) return false;  // Its first length may look like anything.
  const bool is_zlib = format == pb::DataSpec::tfrecord && opening.starts_with('\x78');
  const bool is_skippable_frame =
      opening.size() > 4 && (opening[0] & 0xf0) == 0x50 && opening.substr(1, 3) == "\x2a\x4d\x18";
  if (opening.starts_with("\x1f\x8b") || is_zlib) {
    bytes = ReadBuffer(FromGzip(std::move(bytes), path));
  } else if (opening.starts_with("\x28\xb5\x2f\xfd") || is_skippable_frame) {
    bytes = ReadBuffer(FromZstd(std::move(bytes), path));
  } else if (IsBzip2(opening) || opening.starts_with("\xfd"
                                                     "7zXZ")) {
    SHOAL_ASSIGN_OR_RETURN(auto unpacked, FromBzip2OrXz(std::move(bytes), path));
    bytes = ReadBuffer(std::move(unpacked));
  } else {
    return false;
  }
  SHOAL_RETURN_IF_ERROR(bytes.Want(kSniffed));
  return true;
}

// The same, and also takes the member that `path` names out of an archive.
absl::StatusOr<bool> Unpack(ReadBuffer& bytes, const std::string& path,
                            std::optional<Format> format) {
  SHOAL_ASSIGN_OR_RETURN(const bool was_compressed, Decompress(bytes, path, format));
  const std::optional<MemberPath> split = SplitMemberPath(path);
  if (!split || !IsZipOrTar(bytes.bytes())) return was_compressed;
  SHOAL_ASSIGN_OR_RETURN(auto member, FromMember(std::move(bytes), *split));
  bytes = ReadBuffer(std::move(member));
  SHOAL_RETURN_IF_ERROR(bytes.Want(kSniffed));
  SHOAL_RETURN_IF_ERROR(Decompress(bytes, path, format).status());
  return true;
}

OpenedReader OpenText(ReadBuffer text, const ReadRequest& request, std::optional<Format> format,
                      bool is_the_file) {
  const std::string& path = request.path;
  SHOAL_RETURN_IF_ERROR(RefuseOtherKinds(text.bytes(), path));
  const std::string& declared =
      request.encoding.empty() ? request.features.data().encoding() : request.encoding;
  if (const std::string encoding = EncodingOf(text.bytes(), declared); encoding != kUtf8) {
    SHOAL_ASSIGN_OR_RETURN(auto transcoded, FromEncoding(std::move(text), path, encoding));
    text = ReadBuffer(std::move(transcoded));
    SHOAL_RETURN_IF_ERROR(text.Want(kSniffed));
    is_the_file = false;
  }
  if (text.bytes().starts_with(kUtf8Mark)) text.Consume(kUtf8Mark.size());
  const std::string_view opening = text.bytes().substr(0, kSniffed);
  if (opening.substr(0, 512).find('\0') != std::string_view::npos) {
    return Invalid(
        "%s is not Parquet, Feather, ORC, TFRecord or text; if it is UTF-16 without a byte-order "
        "mark, say "
        "utf-16le or utf-16be with spec.data.encoding or --encoding",
        path);
  }

  const std::string_view first =
      opening.substr(std::min(opening.size(), opening.find_first_not_of(" \t\r\n")));
  if (!format && first.starts_with('{')) format = pb::DataSpec::jsonl;
  const bool is_sparse = format == pb::DataSpec::libsvm || format == pb::DataSpec::libffm ||
                         (!request.features.data().has_format() && LooksLikeSparse(opening));
  if (request.features.is_sparse() && (is_sparse || first.empty() || !format))
    return OpenSparse(std::move(text), request, is_the_file);
  if (request.features.is_sparse()) {
    return Invalid(
        "%s is not libsvm or libffm, so the manifest needs spec.data.label.columns and "
        "spec.data.features",
        path);
  }
  if (is_sparse && !request.features.data().has_separator()) {
    return Invalid(
        "%s is libsvm or libffm, which has no columns; leave out spec.data.label.columns and "
        "spec.data.features",
        path);
  }
  if (format == pb::DataSpec::jsonl) return OpenJsonLines(std::move(text), request, is_the_file);
  return OpenDelimited(std::move(text), request, is_the_file);
}

}  // namespace

OpenedReader OpenColumns(FileReader& file, const ReadRequest& request) {
  const std::string& path = request.path;
  const pb::DataSpec& data = request.features.data();
  ReadBuffer bytes(StreamOf(file, path, 0, file.info().size));
  SHOAL_RETURN_IF_ERROR(bytes.Want(kSniffed));
  if (bytes.bytes().empty()) return OpenDelimited(std::move(bytes), request, /*is_the_file=*/true);

  std::optional<Format> format = data.has_format() ? data.format() : FormatByName(path);
  SHOAL_ASSIGN_OR_RETURN(const auto shown, ColumnarFormatOf(file, bytes.bytes()));
  if (shown) format = shown;
  SHOAL_ASSIGN_OR_RETURN(const bool was_compressed, Unpack(bytes, path, format));
  if (LooksLikeTfRecord(bytes.bytes())) format = pb::DataSpec::tfrecord;
  const bool is_columnar =
      !was_compressed && (format == pb::DataSpec::parquet || format == pb::DataSpec::feather ||
                          format == pb::DataSpec::orc);
  if (format != pb::DataSpec::tfrecord && !is_columnar)
    return OpenText(std::move(bytes), request, format, !was_compressed);
  if (request.features.is_sparse()) {
    return Invalid(
        "%s has columns, so the manifest needs spec.data.label.columns and spec.data.features",
        path);
  }
  if (is_columnar) return OpenWithArrow(file, request, *format);
  return OpenTfRecord(std::move(bytes), request);
}

absl::StatusOr<ReadBuffer> OpenDecompressed(FileReader& file, const std::string& path) {
  ReadBuffer bytes(StreamOf(file, path, 0, file.info().size));
  SHOAL_RETURN_IF_ERROR(bytes.Want(kSniffed));
  SHOAL_RETURN_IF_ERROR(Unpack(bytes, path, std::nullopt).status());
  return bytes;
}

}  // namespace shoal
