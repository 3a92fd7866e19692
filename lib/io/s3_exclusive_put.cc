#include <curl/curl.h>
#include <openssl/sha.h>

#include <array>
#include <memory>
#include <mutex>

#include "absl/strings/escaping.h"
#include "lib/base/status.h"
#include "lib/base/text.h"
#include "lib/io/s3.h"

namespace shoal {
namespace {

std::string Sha256(std::string_view bytes) {
  std::array<unsigned char, SHA256_DIGEST_LENGTH> digest{};
  SHA256(reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size(), digest.data());
  return absl::BytesToHexString({reinterpret_cast<const char*>(digest.data()), digest.size()});
}

size_t KeepOpening(char* bytes, size_t /*one*/, size_t size, void* kept) {
  if (auto& text = *static_cast<std::string*>(kept); text.size() < 4096) text.append(bytes, size);
  return size;
}

// The code in S3's XML, such as AccessDenied.
std::string CodeIn(const std::string& answer) {
  const size_t tag = answer.find("<Code>");
  if (tag == std::string::npos) return "";
  const size_t begin = answer.find('>', tag) + 1;
  return Printable(answer.substr(begin, answer.find('<', begin) - begin));
}

}  // namespace

absl::Status ExclusivePut::Send(std::string_view bytes) const {
  static std::once_flag ready;
  std::call_once(ready, curl_global_init, CURL_GLOBAL_DEFAULT);
  curl_slist* list = nullptr;
  for (const std::string& header :
       {std::string("If-None-Match: *"), std::string("Content-Type: application/octet-stream"),
        "x-amz-content-sha256: " + Sha256(bytes),
        session_token.empty() ? "" : "x-amz-security-token: " + session_token}) {
    if (!header.empty()) list = curl_slist_append(list, header.c_str());
  }
  const std::unique_ptr<curl_slist, void (*)(curl_slist*)> headers(list, curl_slist_free_all);
  const std::unique_ptr<CURL, void (*)(CURL*)> curl(curl_easy_init(), curl_easy_cleanup);
  const auto set = [&](CURLoption option, auto value) {
    curl_easy_setopt(curl.get(), option, value);
  };
  std::string answer;
  set(CURLOPT_URL, url.c_str());
  set(CURLOPT_CUSTOMREQUEST, "PUT");
  set(CURLOPT_HTTPHEADER, headers.get());
  set(CURLOPT_POSTFIELDS, bytes.data());
  set(CURLOPT_POSTFIELDSIZE_LARGE, static_cast<curl_off_t>(bytes.size()));
  set(CURLOPT_AWS_SIGV4, ("aws:amz:" + region + ":s3").c_str());
  set(CURLOPT_USERNAME, access_key.c_str());
  set(CURLOPT_PASSWORD, secret_key.c_str());
  set(CURLOPT_WRITEFUNCTION, KeepOpening);
  set(CURLOPT_WRITEDATA, &answer);
  set(CURLOPT_NOSIGNAL, 1L);
  set(CURLOPT_CONNECTTIMEOUT, 10L);
  set(CURLOPT_TIMEOUT, 120L);
  set(CURLOPT_PROXY, "");  // Arrow's client uses none either.
  if (!ca_file.empty()) set(CURLOPT_CAINFO, ca_file.c_str());

  if (const CURLcode result = curl_easy_perform(curl.get()); result != CURLE_OK) {
    return absl::UnavailableError(curl_easy_strerror(result));
  }
  long status = 0;
  curl_easy_getinfo(curl.get(), CURLINFO_RESPONSE_CODE, &status);
  if (status == 200) return absl::OkStatus();
  if (status == 412) return absl::AlreadyExistsError("it exists");
  const bool passing = status == 409 || status == 429 || (status >= 500 && status != 501);
  return Error(passing ? absl::StatusCode::kUnavailable : absl::StatusCode::kPermissionDenied,
               "S3 answered %d %s", status, CodeIn(answer));
}

}  // namespace shoal
