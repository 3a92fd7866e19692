// The Coordinator's part in a new run of a torch job, which takes up changes to the model's source.
#include "absl/strings/str_join.h"
#include "lib/base/status.h"
#include "lib/base/text.h"
#include "lib/model/calling.h"
#include "master/coordinator.h"

namespace shoal {
namespace {

// The files that are new or changed. One that has only moved is neither.
std::vector<std::string> ChangedFiles(const pb::ModelLayout& before, const pb::ModelLayout& after) {
  std::vector<std::string> changed;
  for (const pb::SourceFile& file : after.source()) {
    const auto old = std::ranges::find(before.source(), file.module(), &pb::SourceFile::module);
    if (old == before.source().end() || old->text() != file.text())
      changed.push_back(Quoted(file.path()));
  }
  return changed;
}

}  // namespace

void Coordinator::CommitSource(const pb::ModelLayout& declared, absl::Time now) {
  constexpr size_t kMostNamed = 5;
  const pb::ModelLayout& stored = manifest_.blueprint().layout();
  if (const absl::Status same = CheckSameVariables(declared, stored); !same.ok())
    return Fail("ModelError", MessageOf(same), now);
  const std::vector<std::string> changed = ChangedFiles(stored, declared);
  const bool is_news = !changed.empty() && !stored.source().empty();
  if (is_news) {
    events_.Add(now, pb::Event::Warning,
                "the model's source has changed (%s%s); training goes on with the new source from "
                "version %d",
                absl::StrJoin(std::span(changed).first(std::min(changed.size(), kMostNamed)), ", "),
                changed.size() > kMostNamed ? " and more" : "", manifest_.checkpoint().version());
  }
  Commit& commit = BeginCommit(Writing::kSource);
  commit.notes_folder = true;
  pb::Manifest& next = commit.manifest;
  next.clear_rereads_source();
  if (is_news && next.has_best() && next.best_source().empty())
    *next.mutable_best_source() = stored.source();
  *next.mutable_blueprint()->mutable_layout()->mutable_source() = declared.source();
}

}  // namespace shoal
