#include "lib/io/s3_client.h"

#include <arrow/util/uri.h>
#include <curl/curl.h>
#include <openssl/sha.h>

#include <array>
#include <memory>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "lib/base/backoff.h"
#include "lib/base/status.h"
#include "lib/base/text.h"

namespace shoal {
namespace {

constexpr Backoff kS3Backoff = {.first = absl::Milliseconds(200), .longest = absl::Seconds(2)};
constexpr RetryLimits kS3Tries = {.tries = 5};

std::string Sha256(std::string_view bytes) {
  std::array<unsigned char, SHA256_DIGEST_LENGTH> digest{};
  SHA256(reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size(), digest.data());
  return absl::BytesToHexString({reinterpret_cast<const char*>(digest.data()), digest.size()});
}

size_t KeepBody(char* bytes, size_t /*one*/, size_t size, void* kept) {
  constexpr size_t kLargest = 16 << 20;
  auto& body = *static_cast<std::string*>(kept);
  return body.append(bytes, size).size() > kLargest ? 0 : size;
}

std::string HeaderOf(CURL* curl, const char* name) {
  curl_header* header = nullptr;
  return curl_easy_header(curl, name, 0, CURLH_HEADER, -1, &header) == CURLHE_OK ? header->value
                                                                                 : "";
}

// A thread keeps its handle, and with that its connections.
CURL* FreshHandle() {
  thread_local const std::unique_ptr<CURL, void (*)(CURL*)> curl(curl_easy_init(),
                                                                 curl_easy_cleanup);
  curl_easy_reset(curl.get());
  return curl.get();
}

absl::Status ErrorIn(const S3Client::Answer& answer) {
  const std::vector<std::string> codes = ElementsIn(answer.body, "Code");
  const long status = answer.status;
  if (status / 100 == 2 && codes.empty()) return absl::OkStatus();
  if (status == 412) return absl::AlreadyExistsError("it exists");
  const std::string code = codes.empty() ? "" : Printable(codes.front());
  const std::string said = absl::StrFormat("S3 answered %d %s", status, code);
  if (status == 403 || code == "ExpiredToken" || code == "InvalidToken")
    return Error(absl::StatusCode::kPermissionDenied, "%s (%s)", kS3Refusal, said);
  // An upload can fail to complete after its answer has begun with 200.
  const bool passes = status == 200 || status == 408 || status == 409 || status == 429 ||
                      (status >= 500 && status != 501) || code == "RequestTimeout" ||
                      code == "NoSuchUpload";
  return passes ? absl::UnavailableError(said) : absl::UnknownError(said);
}

}  // namespace

absl::StatusOr<S3Client::Answer> S3Client::Exchange(const Request& request) const {
  const Credentials keys = credentials ? credentials() : Credentials();
  std::string target = url;
  for (const absl::string_view step : absl::StrSplit(request.key, '/', absl::SkipEmpty()))
    absl::StrAppend(&target, "/", Escaped({step.data(), step.size()}));
  if (!request.query.empty()) absl::StrAppend(&target, "?", request.query);
  curl_slist* list = nullptr;
  for (const std::string& header :
       {std::string(request.only_if_absent ? "If-None-Match: *" : ""),
        std::string("Content-Type: application/octet-stream"),
        "x-amz-content-sha256: " + Sha256(request.body),
        keys.session_token.empty() ? "" : "x-amz-security-token: " + keys.session_token}) {
    if (!header.empty()) list = curl_slist_append(list, header.c_str());
  }
  const std::unique_ptr<curl_slist, void (*)(curl_slist*)> headers(list, curl_slist_free_all);

  CURL* const curl = FreshHandle();
  const auto set = [&](CURLoption option, auto value) { curl_easy_setopt(curl, option, value); };
  const std::string_view method = request.method;
  Answer answer;
  set(CURLOPT_URL, target.c_str());
  set(CURLOPT_CUSTOMREQUEST, request.method);
  set(CURLOPT_HTTPHEADER, headers.get());
  if (method == "HEAD") set(CURLOPT_NOBODY, 1L);
  if (method == "PUT" || method == "POST") {
    set(CURLOPT_POSTFIELDS, request.body.empty() ? "" : request.body.data());
    set(CURLOPT_POSTFIELDSIZE_LARGE, static_cast<curl_off_t>(request.body.size()));
  }
  if (!keys.access_key.empty()) {
    set(CURLOPT_AWS_SIGV4, ("aws:amz:" + region + ":s3").c_str());
    set(CURLOPT_USERNAME, keys.access_key.c_str());
    set(CURLOPT_PASSWORD, keys.secret_key.c_str());
  }
  set(CURLOPT_WRITEFUNCTION, KeepBody);
  set(CURLOPT_WRITEDATA, &answer.body);
  set(CURLOPT_NOSIGNAL, 1L);
  set(CURLOPT_CONNECTTIMEOUT, 10L);
  set(CURLOPT_LOW_SPEED_LIMIT, 1L);  // A large part may take any time, but not stand still.
  set(CURLOPT_LOW_SPEED_TIME, 30L);
  set(CURLOPT_PROXY, "");  // Arrow's client uses none either.
  if (!ca_file.empty()) set(CURLOPT_CAINFO, ca_file.c_str());

  if (const CURLcode result = curl_easy_perform(curl); result != CURLE_OK) {
    const bool lasts = result == CURLE_PEER_FAILED_VERIFICATION ||
                       result == CURLE_SSL_CACERT_BADFILE || result == CURLE_URL_MALFORMAT;
    return absl::Status(lasts ? absl::StatusCode::kUnknown : absl::StatusCode::kUnavailable,
                        curl_easy_strerror(result));
  }
  curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &answer.status);
  answer.etag = HeaderOf(curl, "ETag");
  answer.region = HeaderOf(curl, "x-amz-bucket-region");
  return answer;
}

absl::StatusOr<S3Client::Answer> S3Client::Send(const Request& request) const {
  Answer answer;
  bool is_retry = false;
  SHOAL_RETURN_IF_ERROR(RetryWhileUnavailable(kS3Backoff, kS3Tries, [&]() -> absl::Status {
    const bool may_be_ours = std::exchange(is_retry, true);
    SHOAL_ASSIGN_OR_RETURN(answer, Exchange(request));
    if (answer.status == 404 && std::string_view(request.method) == "DELETE")
      return absl::OkStatus();
    if (answer.status != 412 || !may_be_ours) return ErrorIn(answer);
    // It may be that only the answer to an earlier try was lost.
    SHOAL_ASSIGN_OR_RETURN(const Answer there, Exchange({.method = "GET", .key = request.key}));
    if (there.status == 200 && there.body == request.body) return absl::OkStatus();
    return ErrorIn(there.status >= 500 ? there : answer);
  }));
  return answer;
}

absl::StatusOr<std::string> S3Client::FindRegion() const {
  Answer answer;
  SHOAL_RETURN_IF_ERROR(RetryWhileUnavailable(kS3Backoff, kS3Tries, [&]() -> absl::Status {
    SHOAL_ASSIGN_OR_RETURN(answer, Exchange({.method = "HEAD"}));
    return answer.status >= 500 && answer.status != 501 ? ErrorIn(answer) : absl::OkStatus();
  }));
  return answer.region.empty() ? region : answer.region;
}

std::vector<std::string> ElementsIn(std::string_view xml, const std::string& name) {
  const std::string tag = "<" + name + ">";
  std::vector<std::string> texts;
  for (size_t at = 0; (at = xml.find(tag, at)) != std::string_view::npos;) {
    at += tag.size();
    texts.emplace_back(xml.substr(at, xml.find("</" + name + ">", at) - at));
  }
  return texts;
}

std::string Escaped(std::string_view text) { return arrow::util::UriEscape(text); }

}  // namespace shoal
