#pragma once

#include <cstddef>
#include <string>
#include <string_view>

// The little of HTTP/2 that it takes to see a connection's first call before gRPC does. Pure.
namespace shoal::rpc {

inline constexpr const char* kNeedsToken = "this call needs the job's token";

// A client sends no call until the server has said this, or other settings.
std::string Greeting();

// What a client has sent so far, after it was greeted.
struct Opening {
  enum class Verdict { kIncomplete, kHasToken, kRefused };

  static constexpr size_t kLargest = 16 << 10;

  // gRPC's C++ and Python clients spell the token out. One that compresses it is refused.
  static Opening Read(std::string_view received, const std::string& token);

  Verdict verdict;
  // With the token, what gRPC is to get in place of `received`. If refused, the client's answer.
  std::string bytes;
};

}  // namespace shoal::rpc
