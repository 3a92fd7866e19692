#pragma once

#include <google/protobuf/message_lite.h>
#include <google/protobuf/repeated_field.h>

#include <memory>
#include <string>
#include <vector>

namespace shoal {

// A message's bytes, put together field by field so that large arrays are sent from where they are
// rather than copied. A reader cannot tell the difference.
class ZeroCopyMessage {
 public:
  using Floats = google::protobuf::RepeatedField<float>;
  struct Piece {
    std::string head;
    std::unique_ptr<Floats> floats;  // Null if only the head is left.
  };

  // Shorter arrays are cheaper to copy.
  static constexpr int kFewestFloats = 2048;

  // Appends all of the message's fields.
  void Add(const google::protobuf::MessageLite& message);
  // Appends a field that is itself a message.
  void Add(int field, ZeroCopyMessage inner);
  // Takes the values and leaves `floats` empty, unless they are few.
  void Take(int field, Floats& floats);

  size_t size() const { return size_; }
  std::vector<Piece>& pieces() { return pieces_; }

 private:
  std::string& Head();
  void AddHeader(int field, size_t size);

  std::vector<Piece> pieces_;
  size_t size_ = 0;
};

}  // namespace shoal
