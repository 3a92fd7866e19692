#include "master/dashboard/page.h"

#include <openssl/sha.h>

#include "absl/strings/escaping.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "lib/base/proto_json.h"
#include "master/dashboard/assets.h"

namespace shoal {
namespace {

std::string HashSource(std::string_view text) {
  std::string digest(SHA256_DIGEST_LENGTH, '\0');
  SHA256(reinterpret_cast<const unsigned char*>(text.data()), text.size(),
         reinterpret_cast<unsigned char*>(digest.data()));
  return absl::StrFormat("'sha256-%s'", absl::Base64Escape(digest));
}

// Only the page's own scripts and style count, and they cannot turn text into markup.
std::string Policy(const char* may_ask) {
  return absl::StrFormat(
      "default-src 'none'; script-src %s %s; style-src %s; img-src data:; connect-src %s; "
      "base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'",
      HashSource(kChartLibrary), HashSource(kPageScript), HashSource(kPageStyle), may_ask);
}

std::string Page(const std::string& policy, const std::string& summary_json) {
  // Within a script element only `<` means anything to HTML, and JSON has it only in strings.
  const std::string inert = absl::StrReplaceAll(summary_json, {{"<", "\\u003c"}});
  return absl::StrReplaceAll(kPageMarkup, {{"{{policy}}", policy},
                                           {"{{style}}", kPageStyle},
                                           {"{{account}}", inert},
                                           {"{{library}}", kChartLibrary},
                                           {"{{script}}", kPageScript}});
}

}  // namespace

HttpResponse DashboardPage() {
  const std::string policy = Policy("'self'");
  return {.body = Page(policy, "null"),
          .content_type = "text/html; charset=utf-8",
          .headers = {{"Content-Security-Policy", policy + "; frame-ancestors 'none'"},
                      {"X-Content-Type-Options", "nosniff"},
                      {"Referrer-Policy", "no-referrer"}}};
}

std::string ReportPage(const JobSummary& summary) {
  return Page(
      Policy("'none'"),
      absl::StrFormat(R"({"status":%s,"events":%s,"history":%s})", ToJsonText(summary.status),
                      ToJsonText(summary.events), ToJsonText(summary.history)));
}

bool IsReportPage(std::string_view text) {
  return text.find(R"(<meta name="generator" content="Shoal">)") != std::string_view::npos;
}

}  // namespace shoal
