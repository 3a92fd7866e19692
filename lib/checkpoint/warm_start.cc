#include "lib/checkpoint/warm_start.h"

#include <algorithm>

#include "absl/strings/cord.h"
#include "lib/checkpoint/transplant.h"
#include "lib/core/clock.h"
#include "lib/core/elements.h"
#include "lib/core/optimizer_rules.h"
#include "lib/core/repeated.h"
#include "lib/core/status.h"
#include "lib/core/text.h"
#include "lib/data/features.h"

namespace shoal {
namespace {

constexpr const char* kBlame = "shoal.dev/warm-start";

absl::Status Blamed(const absl::Status& error) {
  absl::Status blamed = Invalid("spec.training.warmStart.from: %s", error.message());
  blamed.SetPayload(kBlame, {});
  return blamed;
}

bool AreAlike(const Features::Numeric& a, const Features::Numeric& b) {
  return a.column == b.column && a.spec->transform() == b.spec->transform() &&
         a.spec->buckets() == b.spec->buckets();
}

absl::Status CarryClasses(const pb::Statistics& source, pb::Statistics& own) {
  for (const std::string& name : own.classes()) {
    if (std::ranges::count(source.classes(), KeyOfClass(name), KeyOfClass) > 0) continue;
    return Invalid("that model lacks the class %s; %s", Quoted(name),
                   Suggestion(name, std::vector(source.classes().begin(), source.classes().end())));
  }
  *own.mutable_classes() = source.classes();
  *own.mutable_class_shares() = source.class_shares();
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<WarmStart> WarmStart::Find(FileSystem& files, const pb::JobSpec& spec) {
  const Output output(files, spec.training().warm_start().from());
  const absl::StatusOr<Output::Contents> contents = output.Read();
  if (!contents.ok()) return Blamed(contents.status());
  if (!contents->damage.empty()) return Blamed(contents->damage.front());
  if (contents->manifests.empty())
    return Blamed(
        Invalid("%s holds no model; give the folder that is a job's output", output.folder()));
  if (!IsFinished(contents->manifests.front()))
    return Blamed(
        Invalid("the job in %s has not finished; run it to its end first", output.folder()));
  return WarmStart(output, contents->manifests.front(), spec);
}

bool WarmStart::Blames(const absl::Status& error) { return error.GetPayload(kBlame).has_value(); }

absl::StatusOr<pb::Statistics> WarmStart::CarryOver(pb::Statistics own) const {
  const pb::Statistics& source = source_.blueprint().statistics();
  const Features before(source_.job().spec().data());
  const Features now(spec_.data());
  for (int i = 0; i < std::ssize(now.numerics()); ++i) {
    const auto match =
        std::ranges::find_if(before.numerics(), std::bind_front(AreAlike, now.numerics()[i]));
    if (match == before.numerics().end()) continue;
    const auto from = static_cast<int>(match - before.numerics().begin());
    own.set_means(i, source.means(from));
    own.set_deviations(i, source.deviations(from));
    if (source.quantiles().contains(from))
      (*own.mutable_quantiles())[i] = source.quantiles().at(from);
  }
  if (now.is_sparse()) own.set_fields(std::max(own.fields(), source.fields()));
  if (own.classes().empty() || source.classes().empty()) return own;
  if (const absl::Status carried = CarryClasses(source, own); !carried.ok()) return Blamed(carried);
  return own;
}

absl::StatusOr<std::vector<std::string>> WarmStart::Fit(pb::Blueprint& blueprint) const {
  const auto before = PlacesOf(source_.blueprint().layout());
  const pb::OptimizerSpec& optimizer = source_.job().spec().training().optimizer();
  std::vector<std::string> warnings;
  int matches = 0;
  for (const auto& [name, place] : PlacesOf(blueprint.layout())) {
    const auto match = before.find(name);
    if (match == before.end()) {
      warnings.push_back(
          absl::StrFormat("%s starts afresh, since %s lacks it", name, output_.folder()));
    } else if (!Fits(match->second, place)) {
      const std::string shapes = absl::StrFormat(
          "has the shape %s in %s, and %s here", ShapeText(View(match->second.variable->shape())),
          output_.folder(), ShapeText(View(place.variable->shape())));
      if (place.table >= 0)
        return Blamed(Invalid("a row of %s %s; give spec.model that job's sizes", name, shapes));
      warnings.push_back(absl::StrFormat("%s starts afresh, since it %s", name, shapes));
    } else {
      ++matches;
      const pb::Variable::Part part = match->second.variable->part();
      // Only Adam counts its steps.
      if (!spec_.training().warm_start().optimizer_state() ||
          OptimizerOf(part, optimizer).type() != pb::OptimizerSpec::adam)
        continue;
      const auto& earlier = source_.blueprint().earlier_steps();
      (*blueprint.mutable_earlier_steps())[place.variable->part()] =
          FinalModelOf(source_).version() + (earlier.contains(part) ? earlier.at(part) : 0);
    }
  }
  if (matches == 0)
    return Blamed(Invalid("the model in %s has none of this one's variables", output_.folder()));
  return warnings;
}

absl::StatusOr<pb::Checkpoint> WarmStart::Write(const Output& output, const pb::Manifest& manifest,
                                                Serial attempt) const {
  pb::Checkpoint checkpoint;
  checkpoint.set_number(1);
  checkpoint.set_attempt(attempt);
  checkpoint.set_time(FormatTimestamp(Now()));
  Transplant transplant(output_, source_, manifest);
  for (int partition = 0; partition < manifest.job().spec().ps().partitions(); ++partition) {
    SHOAL_ASSIGN_OR_RETURN(RecordWriter writer,
                           output.CreateSnapshot(Output::SnapshotName(partition, 0, attempt)));
    const absl::Status written = transplant.Write(partition, writer);
    SHOAL_RETURN_IF_ERROR(absl::IsDataLoss(written) ? Blamed(written) : written);
    SHOAL_ASSIGN_OR_RETURN(*checkpoint.add_snapshots()->add_files(), writer.Finish());
  }
  return checkpoint;
}

}  // namespace shoal
