#include <curl/curl.h>

#include <memory>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "lib/base/mutex.h"
#include "lib/base/status.h"
#include "lib/base/text.h"
#include "lib/net/http.h"

namespace shoal {
namespace {

struct CurlFree {
  void operator()(CURL* transfer) const { curl_easy_cleanup(transfer); }
  void operator()(CURLU* url) const { curl_url_cleanup(url); }
  void operator()(curl_slist* list) const { curl_slist_free_all(list); }
};

using Lines = std::unique_ptr<curl_slist, CurlFree>;
// It drives one call at a time, and keeps the connection for the next.
using Driver = std::unique_ptr<CURLM, CURLMcode (*)(CURLM*)>;

Lines ListOf(std::initializer_list<std::string> lines) {
  curl_slist* list = nullptr;
  for (const std::string& line : lines) {
    if (!line.empty()) list = curl_slist_append(list, line.c_str());
  }
  return Lines(list);
}

std::string PartOf(CURLU* url, CURLUPart part) {
  char* text = nullptr;
  curl_url_get(url, part, &text, part == CURLUPART_PORT ? CURLU_DEFAULT_PORT : 0);
  const std::unique_ptr<char, void (*)(void*)> owned(text, curl_free);
  return text == nullptr ? "" : text;
}

size_t KeepPiece(char* bytes, size_t /*one*/, size_t size, void* kept) {
  static_cast<std::string*>(kept)->append(bytes, size);
  return size;
}

class CurlClient final : public HttpClient {
 public:
  CurlClient(std::string url, CURLU* parts, Options options)
      : url_(std::move(url)), root_(url_), options_(std::move(options)) {
    while (root_.ends_with('/')) root_.pop_back();
    if (options_.server_name.empty()) return;
    root_ = absl::StrCat(PartOf(parts, CURLUPART_SCHEME), "://", options_.server_name);
    detour_ = ListOf(
        {absl::StrCat("::", PartOf(parts, CURLUPART_HOST), ":", PartOf(parts, CURLUPART_PORT))});
  }

  absl::StatusOr<HttpResponse> Call(const HttpRequest& request, const Sink& sink) override {
    const Lines headers =
        ListOf({request.authorization.empty() ? "" : "Authorization: " + request.authorization,
                request.body.empty() ? "" : "Content-Type: " + request.content_type, "Expect:"});
    HttpResponse response;
    const std::unique_ptr<CURL, CurlFree> transfer(curl_easy_init());
    Prepare(transfer.get(), request, headers.get(), response.body);
    Driver driver = TakeDriver();
    curl_multi_add_handle(driver.get(), transfer.get());
    const absl::Cleanup give_back = [&] {
      curl_multi_remove_handle(driver.get(), transfer.get());
      const MutexLock lock(mutex_);
      idle_.push_back(std::move(driver));
    };
    try {
      SHOAL_RETURN_IF_ERROR(Drive(driver.get(), transfer.get(), sink, response));
    } catch (const std::exception& error) {  // From the sink, whose input is the server's.
      return NoAnswer(error.what());
    }
    const char* type = nullptr;
    curl_easy_getinfo(transfer.get(), CURLINFO_CONTENT_TYPE, &type);
    response.content_type = type == nullptr ? "" : type;
    if (curl_header* header = nullptr;
        curl_easy_header(transfer.get(), "Retry-After", 0, CURLH_HEADER, -1, &header) == CURLHE_OK)
      response.retry_after = absl::Seconds(std::atoi(header->value));
    return response;
  }

 private:
  Driver TakeDriver() {
    const MutexLock lock(mutex_);
    if (idle_.empty()) return {curl_multi_init(), curl_multi_cleanup};
    Driver driver = std::move(idle_.back());
    idle_.pop_back();
    return driver;
  }

  void Prepare(CURL* transfer, const HttpRequest& request, curl_slist* headers,
               std::string& body) const {
    const auto set = [&](CURLoption option, auto value) {
      curl_easy_setopt(transfer, option, value);
    };
    set(CURLOPT_URL, (root_ + request.path).c_str());
    set(CURLOPT_CONNECT_TO, detour_.get());
    set(CURLOPT_CUSTOMREQUEST, request.method.c_str());
    set(CURLOPT_HTTPHEADER, headers);
    set(CURLOPT_USERAGENT, "shoal");
    if (!request.body.empty()) {
      set(CURLOPT_POSTFIELDS, request.body.data());
      set(CURLOPT_POSTFIELDSIZE_LARGE, static_cast<curl_off_t>(request.body.size()));
    }
    set(CURLOPT_WRITEFUNCTION, KeepPiece);
    set(CURLOPT_WRITEDATA, &body);
    // With HTTP/2, a call that times out would leave its dead connection for the next.
    set(CURLOPT_HTTP_VERSION, long{CURL_HTTP_VERSION_1_1});
    set(CURLOPT_TIMEOUT_MS, static_cast<long>(absl::ToInt64Milliseconds(options_.timeout)));
    set(CURLOPT_TCP_KEEPALIVE, 1L);
    set(CURLOPT_NOSIGNAL, 1L);
    set(CURLOPT_PROXY, "");
    if (options_.ca_file.empty() && options_.authority.empty()) return;
    // A file is read for each connection, so it may be replaced.
    set(CURLOPT_CA_CACHE_TIMEOUT, 0L);
    set(CURLOPT_CAPATH, nullptr);
    set(CURLOPT_CAINFO, options_.ca_file.empty() ? nullptr : options_.ca_file.c_str());
    std::string authority = options_.authority;
    curl_blob blob{authority.data(), authority.size(), CURL_BLOB_COPY};
    if (!authority.empty()) set(CURLOPT_CAINFO_BLOB, &blob);
  }

  absl::Status Drive(CURLM* driver, CURL* transfer, const Sink& sink,
                     HttpResponse& response) const {
    const std::stop_callback wake(options_.stop, [driver] { curl_multi_wakeup(driver); });
    for (int running = 1; !options_.stop.stop_requested();
         curl_multi_poll(driver, nullptr, 0, /*timeout_ms=*/60'000, nullptr)) {
      curl_multi_perform(driver, &running);
      long status = 0;
      curl_easy_getinfo(transfer, CURLINFO_RESPONSE_CODE, &status);
      response.status = static_cast<int>(status);
      if (sink && status == 200 && !response.body.empty())
        SHOAL_RETURN_IF_ERROR(sink(std::exchange(response.body, {})));
      if (response.body.size() > kLargestResponse) return NoAnswer("it is too large");
      if (running > 0) continue;
      const CURLMsg* end = curl_multi_info_read(driver, &running);
      const CURLcode result = end != nullptr ? end->data.result : CURLE_FAILED_INIT;
      if (result == CURLE_PEER_FAILED_VERIFICATION)
        return absl::UnauthenticatedError(NoAnswer(curl_easy_strerror(result)).message());
      return result == CURLE_OK ? absl::OkStatus() : NoAnswer(curl_easy_strerror(result));
    }
    return NoAnswer("cancelled");
  }

  absl::Status NoAnswer(const char* why) const {
    return Error(absl::StatusCode::kUnavailable, "no answer from %s: %s", url_, why);
  }

  const std::string url_;
  std::string root_;  // What requests are for. `detour_` leads there if it is not the URL.
  Lines detour_;
  const Options options_;

  Mutex mutex_;
  std::vector<Driver> idle_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace

absl::StatusOr<std::unique_ptr<HttpClient>> HttpClient::WithCurl(const std::string& url,
                                                                 Options options) {
  const std::unique_ptr<CURLU, CurlFree> parts(curl_url());
  if (const CURLUcode error = curl_url_set(parts.get(), CURLUPART_URL, url.c_str(), 0);
      error != CURLUE_OK) {
    return Invalid("%s is not a URL such as http://127.0.0.1:8080: %s", Quoted(url),
                   curl_url_strerror(error));
  }
  return std::make_unique<CurlClient>(url, parts.get(), std::move(options));
}

}  // namespace shoal
