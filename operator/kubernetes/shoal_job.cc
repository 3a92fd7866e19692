#include "operator/kubernetes/shoal_job.h"

#include "absl/strings/str_format.h"
#include "lib/base/hash.h"
#include "lib/base/proto_json.h"
#include "lib/spec/spec.h"

namespace shoal::kubernetes {
namespace {

constexpr const char* kApiVersion = "shoal.dev/v1";
constexpr const char* kKind = "ShoalJob";

}  // namespace

ShoalJob::ShoalJob(const Json& object)
    : name_(ObjectName::Of(object)),
      uid_(TextAt(object, "metadata", "uid")),
      metadata_(At(object, "metadata")),
      spec_(At(object, "spec")) {
  absl::StatusOr<pb::Job> parsed = ParseJob(ManifestWith(spec_));
  validity_ = parsed.status();
  if (parsed.ok()) {
    // With its ranges spelled out, it can be large.
    if (parsed->spec().has_data()) parsed->mutable_spec()->mutable_data()->Clear();
    settings_ = *parsed;
  }
  settings_.mutable_metadata()->set_name(name_.name);
}

// The job's image may be older than the CRD, whose newer fields all have their defaults filled in.
std::string ShoalJob::Manifest() const {
  return ManifestWith(WithoutDefaults(spec_, settings_.spec()));
}

std::string ShoalJob::ManifestWith(const Json& spec) const {
  return Dump({{"apiVersion", kApiVersion},
               {"kind", kKind},
               {"metadata", {{"name", name_.name}}},
               {"spec", spec}});
}

std::string ShoalJob::DigestOfPodSettings(const char* role) const {
  Json settings;
  for (const char* field : {"image", "imagePullSecrets", "serviceAccountName", "volumes",
                            "volumeMounts", "env", "envFrom"})
    settings.push_back(At(spec_, field));
  for (const char* field : {"image", "resources", "template"})
    settings.push_back(At(spec_, role, field));
  return absl::StrFormat("%016x", HashBytes(Dump(settings)));
}

Json ShoalJob::MetadataOfPart(const std::string& suffix) const {
  const Json owner = {{"apiVersion", kApiVersion}, {"kind", kKind},
                      {"name", name_.name},        {"uid", uid_},
                      {"controller", true},        {"blockOwnerDeletion", true}};
  return {
      {"namespace", name_.space},
      {"name", NameOfPart(suffix).name},
      {"labels",
       {{kJobLabel, name_.name}, {kJobUidLabel, uid_}, {"app.kubernetes.io/managed-by", "shoal"}}},
      {"ownerReferences", Json::array({owner})}};
}

ObjectName ShoalJob::TlsSecret() const {
  const std::string& given = settings_.spec().security().tls_secret();
  return given.empty() ? NameOfPart("tls") : ObjectName{name_.space, given};
}

}  // namespace shoal::kubernetes
