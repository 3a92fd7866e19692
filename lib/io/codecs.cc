#include "lib/io/codecs.h"

#define ZLIB_CONST
#include <zlib.h>
#include <zstd.h>

#include "absl/strings/cord.h"
#include "lib/base/encoding.h"
#include "lib/base/status.h"
#include "lib/base/text.h"

namespace shoal {
namespace {

class Decompressor : public ByteStream {
 public:
  Decompressor(ReadBuffer source, std::string path, const char* kind)
      : source_(std::move(source)), path_(std::move(path)), kind_(kind) {}

  absl::StatusOr<size_t> Read(std::span<char> buffer) final {
    std::span<char> room = buffer;
    while (!room.empty()) {
      SHOAL_RETURN_IF_ERROR(source_.Want(1));
      if (source_.bytes().empty() && whole_) break;
      const absl::StatusOr<Progress> step = Step(source_.bytes(), room);
      if (!step.ok()) return Damaged(MessageOf(step.status()));
      if (step->read == 0 && step->written == 0) return Damaged("it is cut short");
      source_.Consume(step->read);
      room = room.subspan(step->written);
      written_ += static_cast<int64_t>(step->written);
      whole_ = step->whole;
    }
    SHOAL_RETURN_IF_ERROR(CheckExpansion(path_, source_.offset(), written_));
    return buffer.size() - room.size();
  }

 protected:
  struct Progress {
    size_t read;
    size_t written;
    bool whole;  // The file may end here.
  };

  virtual absl::StatusOr<Progress> Step(std::string_view in, std::span<char> out) = 0;
  bool whole() const { return whole_; }

 private:
  absl::Status Damaged(const std::string& how) const {
    return Invalid("%s: its %s is damaged near byte %s: %s; copy or download it again", path_,
                   kind_, WithCommas(source_.offset()), how);
  }

  ReadBuffer source_;
  const std::string path_;
  const char* const kind_;
  int64_t written_ = 0;
  bool whole_ = false;
};

class Gzip final : public Decompressor {
 public:
  Gzip(ReadBuffer source, std::string path)
      : Decompressor(std::move(source), std::move(path), "gzip") {
    constexpr int kEitherHeader = 32;
    SHOAL_CHECK(inflateInit2(&zlib_, MAX_WBITS + kEitherHeader) == Z_OK);
  }
  ~Gzip() override { inflateEnd(&zlib_); }

 private:
  absl::StatusOr<Progress> Step(std::string_view in, std::span<char> out) override {
    if (whole()) {
      const size_t padding = std::min(in.size(), in.find_first_not_of('\0'));  // As tapes have.
      if (padding > 0) return Progress{padding, 0, true};
      inflateReset(&zlib_);
    }
    zlib_.next_in = reinterpret_cast<const Bytef*>(in.data());
    zlib_.avail_in = in.size();
    zlib_.next_out = reinterpret_cast<Bytef*>(out.data());
    zlib_.avail_out = out.size();
    const int result = inflate(&zlib_, Z_NO_FLUSH);
    if (result != Z_OK && result != Z_STREAM_END && result != Z_BUF_ERROR) {
      return Invalid("%s", zlib_.msg != nullptr ? zlib_.msg : zError(result));
    }
    return Progress{in.size() - zlib_.avail_in, out.size() - zlib_.avail_out,
                    result == Z_STREAM_END};
  }

  z_stream zlib_{};
};

class Zstd final : public Decompressor {
 public:
  Zstd(ReadBuffer source, std::string path)
      : Decompressor(std::move(source), std::move(path), "zstd") {}
  ~Zstd() override { ZSTD_freeDCtx(zstd_); }

 private:
  absl::StatusOr<Progress> Step(std::string_view in, std::span<char> out) override {
    ZSTD_inBuffer from{in.data(), in.size(), 0};
    ZSTD_outBuffer to{out.data(), out.size(), 0};
    const size_t result = ZSTD_decompressStream(zstd_, &to, &from);
    if (ZSTD_isError(result) != 0) return Invalid("%s", ZSTD_getErrorName(result));
    return Progress{from.pos, to.pos, result == 0};
  }

  ZSTD_DCtx* const zstd_ = ZSTD_createDCtx();
};

constexpr const char* kFileInAnotherEncoding = "shoal.dev/FileInAnotherEncoding";

absl::Status NotInEncoding(const std::string& path, int64_t line, std::string_view encoding) {
  absl::Status status = Invalid(
      "%s, line %d: is not valid %s; name the file's encoding, such as windows-1252, with "
      "spec.data.encoding or --encoding",
      path, line, std::string(encoding));
  status.SetPayload(kFileInAnotherEncoding, absl::Cord(path));
  return status;
}

class TranscodedText final : public ByteStream {
 public:
  TranscodedText(ReadBuffer source, std::string path, std::string encoding, Transcoder transcoder)
      : source_(std::move(source)),
        path_(std::move(path)),
        encoding_(std::move(encoding)),
        transcoder_(std::move(transcoder)) {}

  absl::StatusOr<size_t> Read(std::span<char> buffer) override {
    // It stays a byte ahead, so that a CRLF which two reads share is counted once.
    while (text_.size() <= buffer.size() && !ended_) SHOAL_RETURN_IF_ERROR(TranscodeMore());
    const size_t size = text_.copy(buffer.data(), buffer.size());
    line_ += CountLineBreaks(std::string_view(text_).substr(0, size + 1)) -
             CountLineBreaks(std::string_view(text_).substr(size, 1));
    text_.erase(0, size);
    return size;
  }

 private:
  static constexpr size_t kLongestCharacter = 4;

  absl::Status TranscodeMore() {
    SHOAL_RETURN_IF_ERROR(source_.Want(2 * kLongestCharacter));  // It may follow an escape.
    std::string_view rest = source_.bytes();
    ended_ = source_.exhausted();
    if (!transcoder_.Append(rest, ended_, text_))
      return NotInEncoding(path_, line_ + CountLineBreaks(text_), encoding_);
    const size_t taken = source_.bytes().size() - rest.size();
    absl::Status checked = RefuseUtf8(source_.bytes().substr(0, taken));
    source_.Consume(taken);
    return checked;
  }

  // Most encodings take any bytes, so a UTF-8 file among a job's others would be garbled unnoticed.
  // Text of another encoding is hardly ever valid UTF-8 from end to end, unless it is all ASCII.
  absl::Status RefuseUtf8(std::string_view bytes) {
    if (not_utf8_.size() >= kLongestCharacter) return absl::OkStatus();
    const std::string_view valid = Utf8Prefix(not_utf8_.append(bytes));
    all_ascii_ = all_ascii_ && IsAscii(valid);
    not_utf8_.erase(0, valid.size());
    if (!ended_ || all_ascii_ || !not_utf8_.empty()) return absl::OkStatus();
    return Invalid(
        "%s is UTF-8, but is to be read as %s; name utf-8 with spec.data.encoding or --encoding, "
        "or save the file with a byte-order mark",
        path_, encoding_);
  }

  ReadBuffer source_;
  const std::string path_;
  const std::string encoding_;
  Transcoder transcoder_;
  std::string text_;       // Transcoded, and not yet read.
  int64_t line_ = 1;       // In which `text_` begins.
  std::string not_utf8_;   // The bytes from where the file stopped being whole UTF-8 characters.
  bool all_ascii_ = true;  // Before those.
  bool ended_ = false;
};

}  // namespace

std::unique_ptr<ByteStream> FromGzip(ReadBuffer source, std::string path) {
  return std::make_unique<Gzip>(std::move(source), std::move(path));
}

std::unique_ptr<ByteStream> FromZstd(ReadBuffer source, std::string path) {
  return std::make_unique<Zstd>(std::move(source), std::move(path));
}

absl::StatusOr<std::unique_ptr<ByteStream>> FromEncoding(ReadBuffer source, std::string path,
                                                         const std::string& encoding) {
  SHOAL_ASSIGN_OR_RETURN(Transcoder transcoder, Transcoder::From(encoding));
  return std::make_unique<TranscodedText>(std::move(source), std::move(path), encoding,
                                          std::move(transcoder));
}

absl::Status CheckUtf8(std::string_view lines, const std::string& path, int64_t first_line) {
  const std::string_view valid = Utf8Prefix(lines);
  if (valid.size() == lines.size()) return absl::OkStatus();
  return NotInEncoding(path, first_line + CountLineBreaks(valid), kUtf8);
}

std::optional<std::string> FileInAnotherEncoding(const absl::Status& status) {
  const auto path = status.GetPayload(kFileInAnotherEncoding);
  return path ? std::optional(std::string(*path)) : std::nullopt;
}

absl::Status CheckExpansion(const std::string& path, int64_t read, int64_t written) {
  if (written <= kFreeExpansion + kLargestExpansion * read) return absl::OkStatus();
  return Invalid("%s expands more than %d times; if it really is data, decompress it first", path,
                 kLargestExpansion);
}

}  // namespace shoal
