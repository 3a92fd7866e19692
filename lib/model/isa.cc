#include "lib/model/isa.h"

#include <vector>

#include "lib/base/process.h"
#include "lib/base/status.h"
#include "lib/base/text.h"

namespace shoal {

std::span<const Isa> AllIsas() {
  static const Isa all[] = {
      {"baseline", &baseline::kKernels, true},
#ifdef __x86_64__
      {"avx2", &avx2::kKernels, __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")},
      {"avx512", &avx512::kKernels,
       __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
           __builtin_cpu_supports("avx512vl")},
#endif
  };
  return all;
}

absl::StatusOr<Isa> ChooseIsa(const std::string& demanded) {
  const std::string forced = EnvironmentValue(kIsaVariable);
  const std::string source = demanded.empty() ? kIsaVariable : "this sync job's instruction set";
  if (!demanded.empty() && !forced.empty() && demanded != forced) {
    return Invalid("%s is %s, and another would change its bits, but %s is %s; unset it", source,
                   demanded, kIsaVariable, Quoted(forced));
  }
  const std::string& wanted = demanded.empty() ? forced : demanded;
  std::vector<std::string> names;
  Isa fastest = AllIsas().front();
  for (const Isa& isa : AllIsas()) {
    if (isa.name == wanted) {
      if (isa.usable) return isa;
      return Invalid("%s is %s, which this CPU lacks; use a machine that has it", source, wanted);
    }
    if (isa.usable) fastest = isa;
    names.emplace_back(isa.name);
  }
  if (wanted.empty()) return fastest;
  return Invalid("%s is %s, which is unknown; %s", source, Quoted(wanted),
                 Suggestion(wanted, names));
}

}  // namespace shoal
