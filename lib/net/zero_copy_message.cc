#include "lib/net/zero_copy_message.h"

#include <google/protobuf/io/coded_stream.h>

#include <array>
#include <bit>

#include "lib/base/status.h"

namespace shoal {

static_assert(std::endian::native == std::endian::little);

void ZeroCopyMessage::Add(const google::protobuf::MessageLite& message) {
  SHOAL_CHECK(message.AppendToString(&Head()));
  size_ += message.GetCachedSize();
}

void ZeroCopyMessage::Add(int field, ZeroCopyMessage inner) {
  AddHeader(field, inner.size_);
  for (Piece& piece : inner.pieces_) {
    Head() += piece.head;
    pieces_.back().floats = std::move(piece.floats);
  }
  size_ += inner.size_;
}

void ZeroCopyMessage::Take(int field, Floats& floats) {
  if (floats.size() < kFewestFloats) return;
  AddHeader(field, floats.size() * sizeof(float));
  size_ += floats.size() * sizeof(float);
  (pieces_.back().floats = std::make_unique<Floats>())->Swap(&floats);
}

std::string& ZeroCopyMessage::Head() {
  if (pieces_.empty() || pieces_.back().floats) pieces_.emplace_back();
  return pieces_.back().head;
}

void ZeroCopyMessage::AddHeader(int field, size_t size) {
  using Coded = google::protobuf::io::CodedOutputStream;
  constexpr uint32_t kHasLength = 2;
  std::array<uint8_t, 16> header{};
  uint8_t* end = Coded::WriteVarint64ToArray(
      size, Coded::WriteTagToArray(field << 3 | kHasLength, header.data()));
  Head().append(header.data(), end);
  size_ += end - header.data();
}

}  // namespace shoal
