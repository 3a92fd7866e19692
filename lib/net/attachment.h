#pragma once

#include <algorithm>
#include <memory>
#include <span>

namespace shoal {

// An array of numbers that travels beside a message. Weights and gradients are far larger than the
// rest of a message, so they are written and read where the transport has them, and never parsed.
// Copies share the numbers, and keep them alive.
class Attachment {
 public:
  // Arrays that are to be sent one after the other, as one attachment.
  using Pieces = std::span<const std::span<const float>>;

  Attachment() = default;
  Attachment(std::shared_ptr<void> owner, std::span<float> values)
      : owner_(std::move(owner)), values_(values) {}

  // Its values are yet to be written.
  static Attachment OnHeap(size_t size) {
    if (size == 0) return {};
    auto values = std::make_unique_for_overwrite<float[]>(size);
    const std::span all(values.get(), size);
    return {std::move(values), all};
  }

  // `make(size)` gives the room for them.
  template <typename Make>
  static Attachment Join(Pieces pieces, Make make) {
    size_t size = 0;
    for (const std::span<const float> piece : pieces) size += piece.size();
    Attachment joined = make(size);
    float* to = joined.values_.data();
    for (const std::span<const float> piece : pieces)
      to = std::copy_n(piece.data(), piece.size(), to);
    return joined;
  }

  std::span<const float> values() const { return values_; }
  // Only for one that is yet to be sent.
  std::span<float> mutable_values() { return values_; }

 private:
  std::shared_ptr<void> owner_;
  std::span<float> values_;
};

}  // namespace shoal
