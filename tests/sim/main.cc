#include <csignal>
#include <map>

#include <array>
#include "absl/flags/flag.h"
#include "absl/flags/parse.h"
#include "absl/strings/str_format.h"
#include "tests/sim/scenario.h"

ABSL_FLAG(uint64_t, first, 0, "The first seed");
ABSL_FLAG(uint64_t, seeds, 1, "How many seeds to run. A single one is told in full");
ABSL_FLAG(std::string, only, "", "Run only the seeds whose job is of epochs, stream or program");

namespace {

// Ready before it is needed, since a failed check leaves no time to write it.
std::string replay_hint;

void PrintReplayHint(int /*signal*/) {
  std::ignore = write(STDOUT_FILENO, replay_hint.data(), replay_hint.size());
}

}  // namespace

int main(int argc, char** argv) {
  absl::ParseCommandLine(argc, argv);
  const uint64_t first = absl::GetFlag(FLAGS_first);
  const uint64_t seeds = absl::GetFlag(FLAGS_seeds);
  const std::string only = absl::GetFlag(FLAGS_only);
  constexpr std::array kKinds = {"epochs", "stream", "program"};
  std::signal(SIGABRT, PrintReplayHint);

  std::map<shoal::pb::Event::Type, int> seeds_with;
  for (uint64_t seed = first; seed < first + seeds; ++seed) {
    if (!only.empty() && only != kKinds.at(static_cast<size_t>(shoal::sim::KindOf(seed)))) continue;
    replay_hint = absl::StrFormat("Replay it with: %s --first %d\n", argv[0], seed);
    const auto seen = shoal::sim::RunScenario(seed, /*verbose=*/seeds == 1);
    if (!seen.ok()) {
      absl::PrintF("Seed %d fails: %s\n%s", seed, seen.status().message(), replay_hint);
      return 1;
    }
    for (const auto type : *seen) ++seeds_with[type];
  }
  absl::PrintF("Seeds %d to %d pass. How many had each event:", first, first + seeds - 1);
  for (const auto& [type, count] : seeds_with)
    absl::PrintF(" %s %d", shoal::pb::Event::Type_Name(type), count);
  absl::PrintF("\n");
}
