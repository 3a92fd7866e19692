#include "operator/kubernetes/pod_spec.h"

#include <filesystem>
#include <set>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "lib/base/proto_json.h"
#include "lib/base/status.h"
#include "lib/base/text.h"
#include "lib/io/file_system.h"
#include "lib/net/address.h"
#include "lib/net/certificates.h"
#include "lib/net/token.h"
#include "lib/spec/member_name.h"
#include "lib/spec/spec.h"

namespace shoal::kubernetes {
namespace {

constexpr const char* kContainer = "shoal";
constexpr std::array kKueueLabels = {"kueue.x-k8s.io/queue-name", "kueue.x-k8s.io/priority-class"};
constexpr const char* kManifestAnnotation = "shoal.dev/manifest";
constexpr const char* kManifestVolume = "shoal-manifest";
constexpr const char* kTlsVolume = "shoal-tls";
constexpr const char* kTlsFolder = "/etc/shoal-tls";
constexpr const char* kZoneLabel = "topology.kubernetes.io/zone";
constexpr int kMetricsPort = 8082;
constexpr int kUser = 65532;

struct Defaults {
  const char* cpu;
  const char* memory;
  int grace_seconds;
};

// The requests suit a first job. A leaving ps has its partitions to hand over, and the master waits
// for it.
Defaults DefaultsOf(Role role) {
  switch (role) {
    case Role::kMaster: return {"50m", "128Mi", 120};
    case Role::kPs: return {"200m", "512Mi", 120};
    case Role::kWorker:
    case Role::kModelServer: return {"250m", "256Mi", 30};
  }
  return {};
}

Json FromPod(const char* variable, const std::string& field) {
  return {{"name", variable}, {"valueFrom", {{"fieldRef", {{"fieldPath", field}}}}}};
}

Json Arguments(Role role, const std::string& member, const Launch& launch) {
  if (role == Role::kMaster) {
    const std::string any = launch.master_host.find(':') == std::string::npos ? "0.0.0.0" : "::";
    return {"master",     "/etc/shoal/job.json",
            "--listen",   Address{any, kRestPort}.ToString(),
            "--rpc",      Address{any, kRpcPort}.ToString(),
            "--restarts", std::to_string(launch.master_restarts)};
  }
  Json arguments = {NameOf(role), "--name", member, "--master",
                    Address{launch.master_host, kRpcPort}.ToString()};
  if (role == Role::kPs)
    arguments.insert(arguments.end(), {"--listen", absl::StrCat("[$(SHOAL_POD_IP)]:", kRpcPort)});
  return arguments;
}

// Copies those of `fields` that the user has given.
Json Picked(const Json& from, std::initializer_list<const char*> fields) {
  Json picked = Json::object();
  for (const char* field : fields) {
    if (from.contains(field)) picked[field] = from.at(field);
  }
  return picked;
}

void RunProgram(const ShoalJob& job, const std::string& member, const Launch& launch,
                Json& container) {
  container.erase("args");
  container["command"] = Json::array();
  // Kubernetes would expand each $(NAME), and the same manifest is to do the same everywhere.
  for (const std::string& word : CommandOf(member, job.settings().spec()))
    container["command"].push_back(absl::StrReplaceAll(word, {{"$", "$$"}}));
  container["env"].push_back({{"name", kNameVariable}, {"value", member}});
  container["env"].push_back(
      {{"name", kMasterVariable}, {"value", Address{launch.master_host, kRpcPort}.ToString()}});
}

// On the node's network a fixed port would leave room for one such pod on each node.
void OfferMetrics(const ShoalJob& job, Role role, Json& container) {
  const bool shares_ports =
      At(job.spec(), SectionOf(role), "template", "spec", "hostNetwork") == true;
  container["env"].push_back(
      {{"name", kMetricsVariable},
       {"value", absl::StrCat("[$(SHOAL_POD_IP)]:", shares_ports ? 0 : kMetricsPort)}});
  if (!shares_ports)
    container["ports"].push_back({{"name", "metrics"}, {"containerPort", kMetricsPort}});
}

Json OwnContainer(const ShoalJob& job, Role role, const std::string& member, const Launch& launch) {
  const Json token = {
      {"name", kTokenVariable},
      {"valueFrom",
       {{"secretKeyRef", {{"name", job.NameOfPart("token").name}, {"key", "token"}}}}}};
  Json container = Picked(job.spec(), {"env", "envFrom", "volumeMounts"});
  container["name"] = kContainer;
  container["command"] = Json::array({"shoal"});
  container["args"] = Arguments(role, member, launch);
  if (role == Role::kWorker && IsTorch(job.settings().spec()))
    container["args"].push_back("--torch");
  container["env"].push_back(token);
  container["env"].push_back(FromPod(kUidVariable, "metadata.uid"));
  container["env"].push_back(FromPod(kHostVariable, "status.podIP"));
  if (role == Role::kPs) {
    container["env"].push_back(FromPod(kNodeVariable, "spec.nodeName"));
    // Kubernetes copies the label from the node, which the operator has no right to look at.
    container["env"].push_back(
        FromPod(kZoneVariable, absl::StrCat("metadata.labels['", kZoneLabel, "']")));
  }
  const bool is_own = role == Role::kMaster || role == Role::kPs;
  if (!is_own && IsCustom(job.settings().spec())) RunProgram(job, member, launch, container);
  if (is_own) container["ports"].push_back({{"name", "grpc"}, {"containerPort", kRpcPort}});
  if (role != Role::kMaster) OfferMetrics(job, role, container);
  if (role == Role::kMaster) {
    container["ports"].push_back({{"name", "http"}, {"containerPort", kRestPort}});
    container["readinessProbe"] = {{"httpGet", {{"path", "/readyz"}, {"port", "http"}}},
                                   {"periodSeconds", 2}};
    container["volumeMounts"].push_back(
        {{"name", kManifestVolume}, {"mountPath", "/etc/shoal"}, {"readOnly", true}});
  }
  container.update(Picked(At(job.spec(), SectionOf(role)), {"resources"}));
  return container;
}

void MountCertificates(const ShoalJob& job, Json& spec) {
  spec["volumes"].push_back(
      {{"name", kTlsVolume}, {"secret", {{"secretName", job.TlsSecret().name}}}});
  Json& container = spec["containers"][0];
  container["volumeMounts"].push_back(
      {{"name", kTlsVolume}, {"mountPath", kTlsFolder}, {"readOnly", true}});
  container["env"].push_back({{"name", kTlsVariable}, {"value", kTlsFolder}});
}

Json GeneratedSpec(const ShoalJob& job, Role role, const std::string& member,
                   const Launch& launch) {
  Json spec = Picked(job.spec(), {"volumes", "imagePullSecrets", "serviceAccountName"});
  spec["containers"].push_back(OwnContainer(job, role, member, launch));
  spec["automountServiceAccountToken"] = false;
  spec["enableServiceLinks"] = false;
  spec["terminationGracePeriodSeconds"] = DefaultsOf(role).grace_seconds;
  spec["securityContext"] = {{"runAsNonRoot", true},
                             {"fsGroupChangePolicy", "OnRootMismatch"},
                             {"seccompProfile", {{"type", "RuntimeDefault"}}}};
  if (launch.names_user)
    spec["securityContext"].update(
        {{"runAsUser", kUser}, {"runAsGroup", kUser}, {"fsGroup", kUser}});
  if (role == Role::kPs) {
    spec["topologySpreadConstraints"].push_back(
        {{"maxSkew", 1},
         {"topologyKey", "kubernetes.io/hostname"},
         {"whenUnsatisfiable", "ScheduleAnyway"},
         {"labelSelector", {{"matchLabels", job.Selector("ps")}}}});
  }
  // A second spread constraint would make the first count for nothing on nodes without a zone.
  if (role == Role::kPs && job.settings().spec().ps().copies() > 1) {
    spec["affinity"]["podAntiAffinity"]["preferredDuringSchedulingIgnoredDuringExecution"]
        .push_back({{"weight", 100},
                    {"podAffinityTerm",
                     {{"topologyKey", kZoneLabel},
                      {"labelSelector", {{"matchLabels", job.Selector("ps")}}}}}});
  }
  if (role == Role::kMaster) {
    // As a file, since Kubernetes would expand each $(NAME) in a variable.
    const Json file = {
        {"path", "job.json"},
        {"fieldRef",
         {{"fieldPath", absl::StrCat("metadata.annotations['", kManifestAnnotation, "']")}}}};
    spec["volumes"].push_back(
        {{"name", kManifestVolume}, {"downwardAPI", {{"items", Json::array({file})}}}});
  }
  if (job.settings().spec().security().mutual_tls()) MountCertificates(job, spec);
  return spec;
}

// Above all, a template has no say in a pod's name, namespace or owner.
absl::Status CheckTemplate(const Json& given, const std::string& path) {
  const auto only = [](const Json& json, const std::string& where,
                       const std::vector<std::string>& keys) -> absl::Status {
    if (!json.is_null() && !json.is_object()) return Invalid("%s: expected a map", where);
    for (const auto& [key, value] : json.items()) {
      if (std::ranges::count(keys, key) == 0)
        return Invalid("%s.%s: cannot be set; %s", where, Printable(key), Suggestion(key, keys));
      if (!value.is_null() && !value.is_object())
        return Invalid("%s.%s: expected a map", where, key);
    }
    return absl::OkStatus();
  };
  SHOAL_RETURN_IF_ERROR(only(given, path, {"metadata", "spec"}));
  SHOAL_RETURN_IF_ERROR(only(At(given, "metadata"), path + ".metadata", {"labels", "annotations"}));
  for (const char* list : {"containers", "initContainers"}) {
    const Json& all = At(given, "spec", list);
    const bool named = all.is_array() && std::ranges::none_of(all, [](const Json& one) {
                         return TextAt(one, "name").empty();
                       });
    if (At(given, "spec").contains(list) && !named) {
      return Invalid(
          "%s.spec.%s: must be a list of containers, each with a name; Shoal's own is %s", path,
          list, kContainer);
    }
  }
  if (const Json& policy = At(given, "spec", "restartPolicy");
      !policy.is_null() && policy != "Never") {
    return Invalid("%s.spec.restartPolicy: the operator replaces pods itself; remove it", path);
  }
  return absl::OkStatus();
}

// A pod that its node's loss catches while it starts may show no other sign, and by default would
// be evicted only after 300 s. This comes after the template, whose list would replace it.
void ShortenTolerations(Json& spec) {
  if (!At(spec, "tolerations").is_null() && !At(spec, "tolerations").is_array()) return;
  for (const char* taint : {"node.kubernetes.io/unreachable", "node.kubernetes.io/not-ready"}) {
    const bool is_covered = std::ranges::any_of(At(spec, "tolerations"), [&](const Json& given) {
      const std::string key = TextAt(given, "key");
      const std::string effect = TextAt(given, "effect");
      return (key.empty() || key == taint) && (effect.empty() || effect == "NoExecute");
    });
    if (is_covered) continue;
    spec["tolerations"].push_back({{"key", taint},
                                   {"operator", "Exists"},
                                   {"effect", "NoExecute"},
                                   {"tolerationSeconds", 30}});
  }
}

// A mere preference would lose to a spread constraint, for which a dead node is the emptiest.
void KeepOff(const std::set<std::string>& nodes, Json& pod) {
  if (nodes.empty() || At(pod, "spec").contains("nodeName")) return;
  pod["metadata"]["annotations"][kAvoidedNodesAnnotation] = absl::StrJoin(nodes, ",");
  Json& terms = pod["spec"]["affinity"]["nodeAffinity"]
                   ["requiredDuringSchedulingIgnoredDuringExecution"]["nodeSelectorTerms"];
  if (terms.empty()) terms.push_back(Json::object());
  for (Json& term : terms) {  // A node needs to meet only one of them.
    for (const std::string& node : nodes) {
      term["matchFields"].push_back(
          {{"key", "metadata.name"}, {"operator", "NotIn"}, {"values", Json::array({node})}});
    }
  }
}

// Such as nvidia.com/gpu, nvidia.com/mig-1g.5gb and amd.com/gpu.
bool IsGpu(const std::string& resource) {
  return absl::StrContains(resource, "/gpu") || resource.starts_with("nvidia.com/mig-");
}

// Comes after the template, so that it gives way to whatever the user has set.
void FillGaps(Json& container, Role role, const std::string& image) {
  Json filled = {
      {"image", image},
      {"terminationMessagePolicy", "FallbackToLogsOnError"},
      {"securityContext",
       {{"allowPrivilegeEscalation", false}, {"capabilities", {{"drop", Json::array({"ALL"})}}}}}};
  if (At(container, "securityContext", "privileged") == true) filled.erase("securityContext");
  if (At(container, "name") == kContainer) {
    const Json& limits = At(container, "resources", "limits");  // A limit is a request too.
    if (!limits.contains("cpu")) filled["resources"]["requests"]["cpu"] = DefaultsOf(role).cpu;
    if (!limits.contains("memory"))
      filled["resources"]["requests"]["memory"] = DefaultsOf(role).memory;
    const Json cpus = {
        {"resource", limits.contains("cpu") ? "limits.cpu" : "requests.cpu"}};  // Rounded up.
    filled["env"].push_back({{"name", kCpusVariable}, {"valueFrom", {{"resourceFieldRef", cpus}}}});
    for (const auto& [resource, count] : limits.items()) {
      if (IsGpu(resource) && count != 0 && count != "0" &&
          FindIn(filled["env"], "name", kGpuVariable).is_null())
        filled["env"].push_back({{"name", kGpuVariable}, {"value", resource}});
    }
    if (limits.contains("memory")) {
      filled["env"].push_back(
          {{"name", kMemoryLimitVariable},
           {"valueFrom", {{"resourceFieldRef", {{"resource", "limits.memory"}}}}}});
    }
  }
  MergeOver(filled, container);
  container = std::move(filled);
}

// The part of `path` below `folder`, if it is there.
std::optional<std::string> Below(const std::string& folder, const std::string& path) {
  using Path = std::filesystem::path;
  const Path rest =
      Path(path + "/").lexically_normal().lexically_relative(Path(folder + "/").lexically_normal());
  if (rest.empty() || *rest.begin() == "..") return std::nullopt;
  return rest.string();
}

absl::StatusOr<std::string> LocateIn(const Json& pod, const std::string& output) {
  const Json* mount = nullptr;
  for (const Json& one :
       At(FindIn(At(pod, "spec", "containers"), "name", kContainer), "volumeMounts")) {
    const bool deeper =
        mount == nullptr || Below(TextAt(*mount, "mountPath"), TextAt(one, "mountPath"));
    if (deeper && Below(TextAt(one, "mountPath"), output)) mount = &one;
  }
  if (mount == nullptr)
    return Invalid(
        "is on the pod's own disk, which goes with it; put it under one of spec.volumeMounts");
  const std::string name = TextAt(*mount, "name");
  Json source = FindIn(At(pod, "spec", "volumes"), "name", name);
  if (source.is_null())
    return Invalid("is on the volume %s, which spec.volumes lacks", Quoted(name));
  source.erase("name");
  const std::string kind = source.empty() ? "emptyDir" : source.begin().key();
  if (kind == "emptyDir" || kind == "ephemeral") {
    return Invalid("is on %s, an %s volume, which goes with its pod; use a persistentVolumeClaim",
                   Quoted(name), kind);
  }
  const std::set<std::string> never_writable = {"configMap", "secret", "downwardAPI", "projected",
                                                "image"};
  if (never_writable.contains(kind) || At(*mount, "readOnly") == true ||
      At(source, kind.c_str(), "readOnly") == true) {
    return Invalid("is on %s, which is read-only; use a volume that can be written", Quoted(name));
  }
  const std::string within =
      absl::StrCat("/", TextAt(*mount, "subPath"), TextAt(*mount, "subPathExpr"), "/",
                   *Below(TextAt(*mount, "mountPath"), output), "/");
  return Dump(source) + std::filesystem::path(within).lexically_normal().string();
}

}  // namespace

absl::StatusOr<Json> BuildPod(const ShoalJob& job, Role role, const std::string& member,
                              const Launch& launch) {
  const Json& given = At(job.spec(), SectionOf(role), "template");
  SHOAL_RETURN_IF_ERROR(CheckTemplate(given, absl::StrCat("spec.", SectionOf(role), ".template")));
  Json pod = {
      {"apiVersion", "v1"}, {"kind", "Pod"}, {"spec", GeneratedSpec(job, role, member, launch)}};
  for (const char* label : kKueueLabels) {
    if (const Json& value = At(job.metadata(), "labels", label); value.is_string())
      pod["metadata"]["labels"][label] = value;
  }
  for (const auto& [part, patch] : given.items()) {
    if (!patch.is_null()) MergeOver(pod[part], patch);
  }

  Json own = job.MetadataOfPart(member);
  own["labels"].update({{kRoleLabel, NameOf(role)}, {kMemberLabel, member}});
  own["annotations"]["kubectl.kubernetes.io/default-container"] = kContainer;
  own["annotations"][kSettingsAnnotation] = job.DigestOfPodSettings(SectionOf(role));
  if (role == Role::kMaster) own["annotations"][kManifestAnnotation] = job.Manifest();
  MergeOver(pod["metadata"], own);
  KeepOff(launch.avoided_nodes, pod);

  Json& spec = pod["spec"];
  spec["restartPolicy"] = "Never";
  ShortenTolerations(spec);
  std::string image = TextAt(job.spec(), SectionOf(role), "image");
  if (image.empty()) image = TextAt(job.spec(), "image");
  for (const char* list : {"containers", "initContainers"}) {
    if (!spec.contains(list)) continue;
    for (Json& container : spec[list])
      FillGaps(container, role, image.empty() ? launch.image : image);
  }
  return pod;
}

absl::StatusOr<std::string> LocateOutput(const ShoalJob& job) {
  const std::string output = TextAt(job.spec(), "output");
  if (!output.starts_with('/') && !IsOnS3(output)) {
    return Invalid(
        "spec.output: must be an s3:// URL or an absolute path on a mounted volume, such as "
        "/data/runs/%s, but is "
        "%s",
        job.name().name, output.empty() ? "unset" : Quoted(output));
  }
  std::set<std::string> places;
  for (const Role role : kRoles) {
    SHOAL_ASSIGN_OR_RETURN(const Json pod, BuildPod(job, role, NameOf(role), {}));
    const absl::StatusOr<std::string> place =
        IsOnS3(output) ? JoinPath(output, "") : LocateIn(pod, output);
    if (!place.ok()) return Invalid("spec.output: %s %s", Quoted(output), place.status().message());
    places.insert(*place);
  }
  if (places.size() > 1)
    return Invalid(
        "spec.output: %s is not the same folder for every role; mount one volume there in all",
        Quoted(output));
  return *places.begin();
}

}  // namespace shoal::kubernetes
