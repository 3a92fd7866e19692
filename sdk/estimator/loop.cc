#include "shoal/loop.h"

#include <algorithm>
#include <set>

#include "lib/base/log.h"
#include "lib/base/status.h"
#include "lib/base/text.h"

namespace shoal {
namespace {

absl::StatusOr<Values> Pick(const Names& names, const Values& computed) {
  Values picked;
  for (const std::string& name : names) {
    if (!computed.contains(name)) {
      Names choices;
      for (const auto& [choice, value] : computed) choices.push_back(choice);
      return Error(absl::StatusCode::kNotFound, "the step has no value %s; %s", Quoted(name),
                   Suggestion(name, choices));
    }
    picked[name] = computed.at(name);
  }
  return picked;
}

}  // namespace

Loop::Loop(Client& client, Compute compute, Hooks hooks)
    : client_(client), compute_(std::move(compute)), hooks_(std::move(hooks)) {
  std::ranges::stable_sort(hooks_, {}, &Hook::priority);
}

absl::StatusOr<std::optional<Values>> Loop::Step(const Names& targets, const Values& fed) {
  if (should_stop_) return std::nullopt;
  absl::StatusOr<Values> values = TryStep(targets, fed);
  if (values.ok()) return *std::move(values);
  SHOAL_RETURN_IF_ERROR(absl::IsOutOfRange(values.status()) ? End() : Absorb(values.status()));
  return std::nullopt;
}

absl::Status Loop::Connect() {
  if (link_ == Link::kConnected) return absl::OkStatus();
  if (link_ == Link::kBroken) SHOAL_RETURN_IF_ERROR(client_.Reconnect());
  for (const auto& hook : hooks_) SHOAL_RETURN_IF_ERROR(hook->OnConnect(client_));
  link_ = Link::kConnected;
  return absl::OkStatus();
}

absl::StatusOr<Values> Loop::TryStep(const Names& targets, const Values& fed) {
  SHOAL_RETURN_IF_ERROR(Connect());
  std::set<std::string> wanted(targets.begin(), targets.end());
  std::vector<Names> fetches;
  for (const auto& hook : hooks_) {
    SHOAL_ASSIGN_OR_RETURN(fetches.emplace_back(), hook->BeforeStep(client_));
    wanted.insert(fetches.back().begin(), fetches.back().end());
  }
  SHOAL_ASSIGN_OR_RETURN(const Values computed, compute_({wanted.begin(), wanted.end()}, fed));
  ++steps_;
  for (size_t i = 0; i < hooks_.size(); ++i) {
    SHOAL_ASSIGN_OR_RETURN(const Values fetched, Pick(fetches[i], computed));
    SHOAL_RETURN_IF_ERROR(hooks_[i]->AfterStep(client_, fetched));
  }
  return Pick(targets, computed);
}

absl::Status Loop::Absorb(const absl::Status& error) {
  if (!NeedsReconnect(error)) return error;
  LogInfo("%s", error.message());
  link_ = Link::kBroken;
  return absl::OkStatus();
}

absl::Status Loop::End() {
  if (should_stop_) return absl::OkStatus();
  absl::Status status = Connect();
  for (const auto& hook : hooks_) {
    if (status.ok()) status = hook->End(client_);
  }
  should_stop_ = !NeedsReconnect(status);
  return Absorb(status);
}

absl::Status Loop::Run(std::optional<int64_t> limit) {
  while (!should_stop_) SHOAL_RETURN_IF_ERROR(limit && steps_ >= *limit ? End() : Step().status());
  return absl::OkStatus();
}

}  // namespace shoal
