// Each record is its length (u64), a checksum of that (u32), a tf.Example, and a checksum of that.
#include <isa-l/crc.h>

#include <bit>
#include <cstring>

#include "lib/base/status.h"
#include "lib/base/text.h"
#include "lib/data/formats/formats.h"
#include "lib/data/formats/row_builder.h"
#include "lib/data/formats/tfrecord_checksum.h"
#include "proto/tf_example.pb.h"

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

class TfRecordReader final : public RowReader {
 public:
  TfRecordReader(ReadBuffer bytes, const RowRequest& request)
      : RowReader(request.path, "record"), bytes_(std::move(bytes)), columns_(request, dialect_) {}

  absl::StatusOr<bool> Next() override {
    SHOAL_RETURN_IF_ERROR(bytes_.Want(kHeaderSize));
    if (bytes_.bytes().empty()) return false;
    position_ = {bytes_.offset(), position_.line + 1};
    if (bytes_.bytes().size() < kHeaderSize) return Damaged("it is cut short");
    if (!IsIntact(bytes_.bytes(), kLengthSize))
      return Damaged("the checksum of its length does not match");
    const auto length = Load<uint64_t>(bytes_.bytes());
    if (length > kLongestRecord)
      return Invalid("%s: is longer than %d MiB", Place(), kLongestRecord >> 20);
    const size_t size = kHeaderSize + length + kChecksumSize;
    SHOAL_RETURN_IF_ERROR(bytes_.Want(size));
    if (bytes_.bytes().size() < size) return Damaged("it is cut short");
    const std::string_view record = bytes_.bytes().substr(kHeaderSize);
    if (!IsIntact(record, length)) return Damaged("its checksum does not match");

    builder_.Clear();
    if (example_.ParseFromArray(record.data(), static_cast<int>(length))) {
      for (const pb::TfExample::Feature& feature : example_.features().features()) Take(feature);
    } else {
      builder_.Spoil("is not a tf.Example");
    }
    row_ = builder_.Finish(dialect_.columns_size());
    bytes_.Consume(size);
    return true;
  }

  std::vector<pb::AbsentColumn> AbsentColumns() const override { return columns_.Absent(); }
  bool HasHad(int column) const override { return columns_.HasHad(column); }

 private:
  void Take(const pb::TfExample::Feature& feature) {
    const int column = columns_.Find(feature.name());
    if (column < 0) return;
    if (builder_.Has(column))
      return builder_.Spoil(
          absl::StrFormat("has %s twice, in some letter case; rename one", Quoted(feature.name())));
    const pb::TfExample::Value& value = feature.value();
    const int count =
        value.texts().values_size() + value.floats().values_size() + value.integers().values_size();
    const bool has_kind = value.has_texts() || value.has_floats() || value.has_integers();
    builder_.Begin(column, /*is_list=*/has_kind && count != 1);
    for (const std::string& bytes : value.texts().values()) builder_.AddBytes(bytes);
    for (const float number : value.floats().values()) builder_.Add(number);
    for (const int64_t number : value.integers().values()) builder_.Add(number);
  }

  absl::Status Damaged(const char* how) const {
    return Invalid("%s: the TFRecord is damaged at byte %s: %s; copy or download it again", Place(),
                   WithCommas(position_.offset), how);
  }

  ReadBuffer bytes_;
  NamedColumns columns_;
  pb::TfExample example_;
  RowBuilder builder_;
};

}  // namespace

uint32_t TfRecordChecksum(std::string_view bytes) {
  auto* data = reinterpret_cast<unsigned char*>(const_cast<char*>(bytes.data()));
  const uint32_t crc = ~crc32_iscsi(data, static_cast<int>(bytes.size()), ~0U);
  return std::rotr(crc, 15) + 0xa282ead8;
}

bool LooksLikeTfRecord(std::string_view opening) {
  return opening.size() >= kHeaderSize && IsIntact(opening, kLengthSize);
}

std::unique_ptr<RowReader> OpenTfRecord(ReadBuffer bytes, const RowRequest& request) {
  return std::make_unique<TfRecordReader>(std::move(bytes), request);
}

}  // namespace shoal
