#pragma once

#include <string>
#include <vector>

#include "proto/spec.pb.h"

// A program learns from its environment who it is. Its name is worker-INDEX or server-GROUP-INDEX,
// and then another number if an earlier process still has that name.
namespace shoal {

inline constexpr const char* kNameVariable = "SHOAL_NAME";
inline constexpr const char* kMasterVariable = "SHOAL_MASTER";
inline constexpr const char* kUidVariable = "SHOAL_POD_UID";
inline constexpr const char* kHostVariable = "SHOAL_POD_IP";
inline constexpr const char* kNodeVariable = "SHOAL_NODE";
inline constexpr const char* kZoneVariable = "SHOAL_ZONE";
inline constexpr const char* kCpusVariable = "SHOAL_CPUS";
inline constexpr const char* kMemoryLimitVariable = "SHOAL_MEMORY_LIMIT";  // In bytes.
inline constexpr const char* kGpuVariable = "SHOAL_GPU";  // The resource, if its pod was given one.
inline constexpr const char* kMetricsVariable = "SHOAL_METRICS";  // HOST:PORT, to serve them on.

// What the names of a group's processes begin with. The workers' group has no name.
std::string PrefixOfGroup(const std::string& group);

std::string GroupIn(const std::string& name);

// Negative if it has none.
int IndexIn(const std::string& name);

// What it runs.
std::vector<std::string> CommandOf(const std::string& name, const pb::JobSpec& spec);

}  // namespace shoal
