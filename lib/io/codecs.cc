#include "lib/io/codecs.h"

#define ZLIB_CONST
#include <zlib.h>
#include <zstd.h>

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
    if (written_ > kFreeExpansion + kLargestExpansion * source_.offset()) {
      return Invalid("%s expands more than %d times; if it really is data, decompress it first",
                     path_, kLargestExpansion);
    }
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

class Utf16 final : public ByteStream {
 public:
  Utf16(ReadBuffer source, std::string path, ByteOrder order)
      : source_(std::move(source)), path_(std::move(path)), order_(order) {}

  absl::StatusOr<size_t> Read(std::span<char> buffer) override {
    constexpr size_t kLongestCharacter = 4;
    while (converted_.size() < buffer.size()) {
      SHOAL_RETURN_IF_ERROR(source_.Want(kLongestCharacter));
      std::string_view rest = source_.bytes();
      if (rest.empty()) break;
      const bool valid =
          AppendUtf16(rest, order_, converted_) && rest.size() < source_.bytes().size();
      source_.Consume(source_.bytes().size() - rest.size());
      if (!valid)
        return Invalid("%s: its UTF-16 is damaged or cut short at byte %s", path_,
                       WithCommas(source_.offset()));
    }
    const size_t size = converted_.copy(buffer.data(), buffer.size());
    converted_.erase(0, size);
    return size;
  }

 private:
  ReadBuffer source_;
  const std::string path_;
  const ByteOrder order_;
  std::string converted_;
};

}  // namespace

std::unique_ptr<ByteStream> FromGzip(ReadBuffer source, std::string path) {
  return std::make_unique<Gzip>(std::move(source), std::move(path));
}

std::unique_ptr<ByteStream> FromZstd(ReadBuffer source, std::string path) {
  return std::make_unique<Zstd>(std::move(source), std::move(path));
}

std::unique_ptr<ByteStream> FromUtf16(ReadBuffer source, std::string path, ByteOrder order) {
  return std::make_unique<Utf16>(std::move(source), std::move(path), order);
}

std::string ToZstd(std::string_view bytes) {
  thread_local const std::unique_ptr<ZSTD_CCtx, size_t (*)(ZSTD_CCtx*)> zstd(ZSTD_createCCtx(),
                                                                             ZSTD_freeCCtx);
  ZSTD_CCtx_setParameter(zstd.get(), ZSTD_c_compressionLevel, 1);
  ZSTD_CCtx_setParameter(zstd.get(), ZSTD_c_checksumFlag, 1);
  std::string frame(ZSTD_compressBound(bytes.size()), '\0');
  const size_t size =
      ZSTD_compress2(zstd.get(), frame.data(), frame.size(), bytes.data(), bytes.size());
  SHOAL_CHECK(ZSTD_isError(size) == 0);
  frame.resize(size);
  return frame;
}

}  // namespace shoal
