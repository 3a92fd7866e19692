#include "lib/net/token.h"

#include <openssl/crypto.h>

#include "absl/strings/match.h"
#include "absl/strings/str_format.h"
#include "lib/base/random.h"

namespace shoal {
namespace {

constexpr std::string_view kScheme = "Bearer ";

}  // namespace

std::string NewToken() {
  return absl::StrFormat("%016x%016x%016x", Unguessable(), Unguessable(), Unguessable());
}

std::string Bearer(const std::string& token) { return std::string(kScheme) + token; }

bool Presents(std::string_view authorization, const std::string& token) {
  return !token.empty() && authorization.size() == kScheme.size() + token.size() &&
         absl::EqualsIgnoreCase({authorization.data(), kScheme.size()}, std::string(kScheme)) &&
         CRYPTO_memcmp(&authorization[kScheme.size()], token.data(), token.size()) == 0;
}

}  // namespace shoal
