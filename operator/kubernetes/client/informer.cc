#include "operator/kubernetes/client/informer.h"

#include "absl/strings/str_cat.h"
#include "lib/base/backoff.h"
#include "lib/base/clock.h"
#include "lib/base/log.h"
#include "lib/base/random.h"
#include "lib/base/status.h"

namespace shoal::kubernetes {
namespace {

// A page is parsed whole, so this bounds the memory of a list.
constexpr int kPageSize = 100;

constexpr Backoff kWatchBackoff = {.first = absl::Milliseconds(400), .longest = absl::Seconds(10)};

// Between a half and the whole, so that clients that failed together do not return together.
absl::Duration Jittered(absl::Duration duration) {
  return duration * (1 + Random(Unguessable()).Uniform()) / 2;
}

}  // namespace

void Informer::Run() {
  int short_steps = 0;  // A watch that ends at once counts as a failure, even without an error.
  while (!api_.stop().stop_requested()) {
    const absl::Time began = Now();
    const bool was_watching = !version_.empty();
    const absl::Status status = Step();
    if (status.ok() && !was_watching) continue;
    if (Now() > began + kWatchBackoff.longest) short_steps = 0;
    if (!status.ok() && !api_.stop().stop_requested())
      LogWarning("cannot follow %s: %s", options_.path, status.message());
    Pause(Jittered(kWatchBackoff.DelayAfter(++short_steps)), api_.stop());
  }
}

absl::Status Informer::List() {
  std::set<ObjectName> missing = known_;
  Json page;
  do {
    const std::string from = UrlEncoded(TextAt(page, "metadata", "continue"));
    SHOAL_ASSIGN_OR_RETURN(
        page, api_.Get(PathWith(absl::StrCat("limit=", kPageSize, "&continue=", from))));
    for (Json& object : page["items"]) {
      missing.erase(*known_.insert(ObjectName::Of(object)).first);
      options_.on_present(std::move(object));
    }
  } while (!TextAt(page, "metadata", "continue").empty());

  for (const ObjectName& name : missing) {
    known_.erase(name);
    options_.on_gone(name);
  }
  version_ = TextAt(page, "metadata", "resourceVersion");
  if (version_.empty()) return absl::UnavailableError("a list came without a version");
  options_.on_listed();
  return absl::OkStatus();
}

absl::Status Informer::Watch() {
  const std::string query =
      absl::StrCat("watch=true&allowWatchBookmarks=true&resourceVersion=", UrlEncoded(version_),
                   "&timeoutSeconds=", absl::ToInt64Seconds(Jittered(kLongestWatch)));
  absl::Status status = api_.Watch(PathWith(query), [this](const std::string& type, Json object) {
    version_ = TextAt(object, "metadata", "resourceVersion");
    const ObjectName name = ObjectName::Of(object);
    if (type == "DELETED") {
      known_.erase(name);
      options_.on_gone(name);
    } else if (type != "BOOKMARK") {
      known_.insert(name);
      options_.on_present(std::move(object));
    }
  });
  if (absl::IsOutOfRange(status)) version_.clear();
  return status;
}

std::string Informer::PathWith(const std::string& query) const {
  return absl::StrCat(options_.path, "?labelSelector=", UrlEncoded(options_.label_selector), "&",
                      query);
}

}  // namespace shoal::kubernetes
