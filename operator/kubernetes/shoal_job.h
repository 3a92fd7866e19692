#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "operator/kubernetes/client/object.h"
#include "proto/spec.pb.h"

namespace shoal::kubernetes {

inline constexpr const char* kJobLabel = "shoal.dev/job";
inline constexpr const char* kJobUidLabel = "shoal.dev/job-uid";
inline constexpr const char* kRoleLabel = "shoal.dev/role";
inline constexpr const char* kMemberLabel = "shoal.dev/member";

inline constexpr const char* kSettingsAnnotation = "shoal.dev/settings";
inline constexpr const char* kAvoidedNodesAnnotation = "shoal.dev/avoided-nodes";

inline constexpr int kRestPort = 8080;
inline constexpr int kRpcPort = 8081;

// A ShoalJob, at one generation of its spec.
class ShoalJob {
 public:
  explicit ShoalJob(const Json& object);

  const ObjectName& name() const { return name_; }
  const std::string& uid() const { return uid_; }
  int64_t generation() const { return NumberAt(metadata_, "generation"); }
  const Json& metadata() const { return metadata_; }

  // As it was written, with the parts of pods.
  const Json& spec() const { return spec_; }

  // What the master is given.
  std::string Manifest() const;

  // Why the master would refuse that, if it would. Then settings() has only defaults.
  const absl::Status& validity() const { return validity_; }

  // The parsed job, but for its data.
  const pb::Job& settings() const { return settings_; }

  // Changes with every edit of the settings of that role's pods.
  std::string DigestOfPodSettings(const char* role) const;

  // For the object NAME-`suffix`, which is deleted with the job.
  ObjectName NameOfPart(const std::string& suffix) const {
    return {name_.space, name_.name + "-" + suffix};
  }
  Json MetadataOfPart(const std::string& suffix) const;

  // The Secret that holds its certificates, if it has mutual TLS.
  ObjectName TlsSecret() const;

  // The labels of one role's pods. Those of an earlier job of the same name differ.
  Json Selector(const std::string& role) const {
    return {{kJobUidLabel, uid_}, {kRoleLabel, role}};
  }

 private:
  std::string ManifestWith(const Json& spec) const;

  ObjectName name_;
  std::string uid_;
  Json metadata_;
  Json spec_;
  pb::Job settings_;
  absl::Status validity_;
};

}  // namespace shoal::kubernetes
