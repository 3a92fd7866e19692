#include "worker/exchange.h"

#include <algorithm>
#include <limits>

#include "lib/base/repeated.h"
#include "lib/base/status.h"
#include "lib/member/wire.h"

namespace shoal {
namespace {

absl::Status Misshapen(const PsCall& call) {
  return Error(absl::StatusCode::kInternal, "the reply of the ps at %s does not fit the request",
               call.address);
}

}  // namespace

Exchange::Exchange(uint64_t job_id, const pb::JobSpec& spec, const pb::ModelLayout& layout,
                   const Kernels& kernels)
    : job_id_(job_id),
      kernels_(kernels),
      narrows_(spec.training().precision().wire() == pb::PrecisionSpec::bfloat16),
      dense_(layout, spec.ps().partitions()),
      pulled_versions_(spec.ps().partitions()) {
  for (const pb::TableLayout& table : layout.tables()) widths_.push_back(WidthOf(table));
}

void Exchange::Begin(const pb::Routes& routes) {
  SHOAL_CHECK(routes.owners_size() == std::ssize(pulled_versions_));
  calls_.resize(routes.addresses_size());
  shares_.resize(calls_.size());
  for (int ps = 0; ps < routes.addresses_size(); ++ps) {
    calls_[ps].address = routes.addresses(ps);
    calls_[ps].request.Clear();
    calls_[ps].request.set_job_id(job_id_);
    shares_[ps].Clear();
  }
  for (int partition = 0; partition < routes.owners_size(); ++partition) {
    shares_[routes.owners(partition)].add_partitions(partition);
    shares_[routes.owners(partition)].add_ownerships(routes.ownerships(partition));
  }
}

void Exchange::Fill(size_t ps, std::span<const KeySet> keys, pb::Slice& slice) const {
  slice.MergeFrom(shares_[ps]);
  for (const KeySet& set : keys) {
    pb::Slice::Table& table = *slice.add_tables();
    for (const int partition : slice.partitions()) {
      table.add_counts(set.count(partition));
      Append(set.keys().subspan(set.begin(partition), set.count(partition)), *table.mutable_keys());
    }
  }
}

void Exchange::AddPull(std::span<const KeySet> keys, std::optional<int64_t> version,
                       bool for_prediction) {
  for (size_t ps = 0; ps < calls_.size(); ++ps) {
    pb::Pull& pull = *calls_[ps].request.add_pulls();
    Fill(ps, keys, *pull.mutable_slice());
    if (version) pull.set_version(*version);
    pull.set_for_prediction(for_prediction);
    pull.set_without_dense(calls_[ps].request.pulls_size() > 1);
  }
}

void Exchange::AddPush(std::span<const KeySet> keys, const BatchGradient& gradient) {
  for (size_t ps = 0; ps < calls_.size(); ++ps) {
    pb::Push& push = *calls_[ps].request.add_pushes();
    Fill(ps, keys, *push.mutable_slice());
    *push.mutable_batch() = gradient.batch.ToProto();
    push.set_trained(gradient.trained);
    push.set_skipped(gradient.skipped);
    push.set_lag(gradient.contention.lag);
    push.set_crowding(gradient.contention.crowding);
    push.set_rate_cuts(gradient.rate_cuts);
    if (gradient.place) *push.mutable_place() = *gradient.place;
    if (push.slice().partitions(0) == 0)
      Append(std::span(gradient.score_sums), *push.mutable_score_sums());
    for (int t = 0; t < std::ssize(keys); ++t)
      push.add_tables()->mutable_values()->Reserve(push.slice().tables(t).keys_size() *
                                                   static_cast<int>(widths_[t]));
    push.mutable_dense()->Reserve(static_cast<int>(dense_.SizeIn(View(push.slice().partitions()))));
    for (const int partition : push.slice().partitions()) {
      push.add_versions(pulled_versions_[partition]);
      for (int t = 0; t < std::ssize(keys); ++t) {
        const size_t first = keys[t].begin(partition);
        const size_t count = keys[t].count(partition);
        Append(std::span(gradient.values.tables[t]).subspan(first * widths_[t], count * widths_[t]),
               *push.mutable_tables(t)->mutable_values());
        if (gradient.uses.empty()) continue;
        Append(std::span(gradient.uses[t]).subspan(first, count),
               *push.mutable_tables(t)->mutable_uses());
      }
      dense_.CopyOut(partition, gradient.values.dense,
                     Extend(*push.mutable_dense(), dense_.SizeIn(partition)));
    }
    if (narrows_) NarrowValues(kernels_, push);
  }
}

const pb::PsReply* Exchange::Refusal() const {
  const PsCall& gravest = *std::ranges::max_element(
      calls_, {}, [](const PsCall& call) { return call.reply.refusal(); });
  return gravest.reply.refusal() == pb::PsReply::NONE ? nullptr : &gravest.reply;
}

absl::Status Exchange::TakePull(int pull, std::span<const KeySet> keys, Parameters& weights) {
  weights.tables.resize(keys.size());
  for (PsCall& call : calls_) {
    const pb::Slice& slice = call.request.pulls(pull).slice();
    if (call.reply.pulls_size() != call.request.pulls_size()) return Misshapen(call);
    pb::Pulled& pulled = *call.reply.mutable_pulls(pull);
    if (pulled.tables_size() != slice.tables_size()) return Misshapen(call);
    if (narrows_) WidenValues(kernels_, pulled);
    if (pull == 0) SHOAL_RETURN_IF_ERROR(TakeDense(call, weights));
    for (int t = 0; t < slice.tables_size(); ++t) {
      const auto& values = pulled.tables(t).values();
      if (std::cmp_not_equal(values.size(), slice.tables(t).keys_size() * widths_[t]))
        return Misshapen(call);
      weights.tables[t].resize(keys[t].keys().size() * widths_[t]);
      const float* from = values.data();
      for (const int partition : slice.partitions()) {
        const size_t size = keys[t].count(partition) * widths_[t];
        std::copy_n(from, size, weights.tables[t].data() + keys[t].begin(partition) * widths_[t]);
        from += size;
      }
    }
  }
  return absl::OkStatus();
}

// The first pull's versions are the oldest, and so stand for all.
absl::Status Exchange::TakeDense(const PsCall& call, Parameters& weights) {
  const pb::Slice& slice = call.request.pulls(0).slice();
  const pb::Pulled& pulled = call.reply.pulls(0);
  if (pulled.versions_size() != slice.partitions_size()) return Misshapen(call);
  weights.dense.resize(dense_.size());
  std::span<const float> dense = View(pulled.dense());
  for (int i = 0; i < slice.partitions_size(); ++i) {
    const auto partition = static_cast<int>(slice.partitions(i));
    pulled_versions_[partition] = pulled.versions(i);
    if (dense.size() < dense_.SizeIn(partition)) return Misshapen(call);
    dense_.CopyIn(partition, dense.data(), weights.dense);
    dense = dense.subspan(dense_.SizeIn(partition));
  }
  return absl::OkStatus();
}

absl::StatusOr<Exchange::Verdict> Exchange::VerdictOn(int push) const {
  Verdict verdict{.next = std::numeric_limits<int>::max(), .duplicate = true};
  for (size_t ps = 0; ps < calls_.size(); ++ps) {
    const PsCall& call = calls_[ps];
    const int partitions = shares_[ps].partitions_size();
    if (call.reply.pushes_size() <= push) return Misshapen(call);
    const pb::Pushed& pushed = call.reply.pushes(push);
    if (pushed.outcomes_size() != partitions || pushed.next_size() != partitions)
      return Misshapen(call);
    verdict.lag = std::max(verdict.lag, pushed.lag());
    for (int i = 0; i < partitions; ++i) {
      verdict.next = std::min(verdict.next, pushed.next(i));
      verdict.stale = verdict.stale || pushed.outcomes(i) == pb::Pushed::STALE;
      verdict.gap = verdict.gap || pushed.outcomes(i) == pb::Pushed::GAP;
      verdict.duplicate = verdict.duplicate && pushed.outcomes(i) == pb::Pushed::DUPLICATE;
    }
  }
  return verdict;
}

}  // namespace shoal
