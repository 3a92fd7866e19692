// Each record is its length (u64), a checksum of that (u32), a tf.Example, and a checksum of that.
#include <bit>
#include <cstring>

#include "lib/base/status.h"
#include "lib/base/text.h"
#include "lib/data/formats/formats.h"
#include "lib/data/formats/named_columns.h"
#include "lib/data/formats/tf_example.h"
#include "lib/data/formats/tfrecord_checksum.h"
#include "lib/io/checksum.h"

namespace shoal {
namespace {

constexpr size_t kLengthSize = sizeof(uint64_t);
constexpr size_t kChecksumSize = sizeof(uint32_t);
constexpr size_t kHeaderSize = kLengthSize + kChecksumSize;

template <typename T>
T Load(std::string_view bytes) {
  T number = 0;
  std::memcpy(&number, bytes.data(), sizeof number);
  return number;
}

// Whether the first `size` bytes are followed by their checksum.
bool IsIntact(std::string_view bytes, size_t size) {
  return TfRecordChecksum(bytes.substr(0, size)) == Load<uint32_t>(bytes.substr(size));
}

class TfRecordReader final : public RecordwiseReader {
 public:
  TfRecordReader(ReadBuffer bytes, const ReadRequest& request)
      : RecordwiseReader(request.path, "record", request.everything),
        bytes_(std::move(bytes)),
        columns_(request, dialect_) {}

  std::vector<pb::AbsentColumn> AbsentColumns() const override { return columns_.Absent(); }
  bool HasHad(int column, int64_t line) const override { return columns_.HasHad(column, line); }

 private:
  absl::StatusOr<bool> ReadRecord() override {
    SHOAL_RETURN_IF_ERROR(bytes_.Want(kHeaderSize));
    if (bytes_.bytes().empty()) return false;
    position_ = {bytes_.offset(), position_.line + 1};
    if (bytes_.bytes().size() < kHeaderSize) return Damaged("it is cut short");
    if (!IsIntact(bytes_.bytes(), kLengthSize))
      return Damaged("the checksum of its length does not match");
    const auto length = Load<uint64_t>(bytes_.bytes());
    if (length > kLongestRecord)
      return Invalid("%s: is longer than %d MiB", PlaceOfRecord(), kLongestRecord >> 20);
    const size_t size = kHeaderSize + length + kChecksumSize;
    SHOAL_RETURN_IF_ERROR(bytes_.Want(size));
    if (bytes_.bytes().size() < size) return Damaged("it is cut short");
    const std::string_view record = bytes_.bytes().substr(kHeaderSize);
    if (!IsIntact(record, length)) return Damaged("its checksum does not match");

    example_.Parse(record.substr(0, length), position_.line, columns_, builder_);
    bytes_.Consume(size);
    return true;
  }

  absl::Status Damaged(const char* how) const {
    return Invalid("%s: the TFRecord is damaged at byte %s: %s; copy or download it again",
                   PlaceOfRecord(), WithCommas(position_.offset), how);
  }

  ReadBuffer bytes_;
  NamedColumns columns_;
  TfExampleParser example_;
};

}  // namespace

uint32_t TfRecordChecksum(std::string_view bytes) {
  return std::rotr(Crc32c(bytes), 15) + 0xa282ead8;
}

bool LooksLikeTfRecord(std::string_view opening) {
  return opening.size() >= kHeaderSize && IsIntact(opening, kLengthSize);
}

OpenedReader OpenTfRecord(ReadBuffer bytes, const ReadRequest& request) {
  return std::make_unique<TfRecordReader>(std::move(bytes), request);
}

}  // namespace shoal
