#include "lib/spec/member_name.h"

#include <algorithm>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"

namespace shoal {
namespace {

std::string PartOf(const std::string& name, size_t position) {
  const std::vector<std::string> parts = absl::StrSplit(name, '-');
  return position < parts.size() ? parts[position] : "";
}

}  // namespace

std::string PrefixOfGroup(const std::string& group) {
  return group.empty() ? "worker-" : "server-" + group + "-";
}

std::string GroupIn(const std::string& name) {
  return name.starts_with("server-") ? PartOf(name, 1) : "";
}

int IndexIn(const std::string& name) {
  int index = 0;
  return absl::SimpleAtoi(PartOf(name, GroupIn(name).empty() ? 1 : 2), &index) ? index : -1;
}

std::vector<std::string> CommandOf(const std::string& name, const pb::JobSpec& spec) {
  const auto group =
      std::ranges::find(spec.model_servers(), GroupIn(name), &pb::ModelServerSpec::name);
  const auto& command =
      group == spec.model_servers().end() ? spec.worker().command() : group->command();
  return {command.begin(), command.end()};
}

}  // namespace shoal
