#include "lib/net/rpc_opening.h"

#include <cstdint>

#include "lib/net/token.h"

namespace shoal::rpc {
namespace {

// From RFC 9113.
constexpr std::string_view kPreface = "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n";
constexpr size_t kFrameHead = 9;
enum Type : char { kHeaders = 1, kSettings = 4, kGoAway = 7, kContinuation = 9 };
enum Flag : char { kAck = 1, kEndStream = 1, kEndHeaders = 4 };

uint32_t FromBigEndian(std::string_view bytes) {
  uint32_t number = 0;
  for (const char byte : bytes) number = number << 8 | static_cast<uint8_t>(byte);
  return number;
}

std::string BigEndian(size_t number, int size) {
  std::string bytes;
  while (size-- > 0) bytes += static_cast<char>(number >> (8 * size));
  return bytes;
}

std::string Frame(Type type, int flags, uint32_t stream, const std::string& payload) {
  return BigEndian(payload.size(), 3) + BigEndian(type, 1) + BigEndian(flags, 1) +
         BigEndian(stream, 4) + payload;
}

// Each must be shorter than 127 bytes.
std::string Field(const std::string& name, const std::string& value) {
  return '\0' + BigEndian(name.size(), 1) + name + BigEndian(value.size(), 1) + value;
}

std::string Unauthenticated(uint32_t stream) {
  return Frame(kGoAway, 0, 0, BigEndian(stream, 4) + BigEndian(0, 4)) +
         Frame(kHeaders, kEndStream | kEndHeaders, stream,
               Field(":status", "200") + Field("content-type", "application/grpc") +
                   Field("grpc-status", "16") + Field("grpc-message", kNeedsToken));
}

bool HasToken(std::string_view fields, const std::string& token) {
  const size_t at = fields.find(Bearer(""));
  return at != std::string_view::npos && Presents(fields.substr(at, Bearer(token).size()), token);
}

}  // namespace

std::string Greeting() { return Frame(kSettings, 0, 0, ""); }

Opening Opening::Read(std::string_view received, const std::string& token) {
  if (!kPreface.starts_with(received.substr(0, kPreface.size()))) return {Verdict::kRefused};
  std::string kept(kPreface);
  std::string fields;
  for (size_t at = kPreface.size(); at + kFrameHead <= received.size();) {
    const size_t size = kFrameHead + FromBigEndian(received.substr(at, 3));
    const std::string_view frame = received.substr(at, size);
    if (frame.size() < size) break;
    at += size;
    const char type = frame[3];
    const char flags = frame[4];
    // That acknowledges the greeting, of which gRPC knows nothing.
    if (type != kSettings || (flags & kAck) == 0) kept += frame;
    if (type != kHeaders && type != kContinuation) continue;
    fields += frame.substr(kFrameHead);
    if ((flags & kEndHeaders) == 0) continue;
    if (HasToken(fields, token)) return {Verdict::kHasToken, kept.append(received.substr(at))};
    return {Verdict::kRefused, Unauthenticated(FromBigEndian(frame.substr(5, 4)))};
  }
  return {received.size() < kLargest ? Verdict::kIncomplete : Verdict::kRefused};
}

}  // namespace shoal::rpc
