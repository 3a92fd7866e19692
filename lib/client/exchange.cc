#include "lib/client/exchange.h"

#include <algorithm>
#include <limits>

#include "lib/core/repeated.h"
#include "lib/core/status.h"

namespace shoal {
namespace {

absl::Status Misshapen(const PsCall& call) {
  return Error(absl::StatusCode::kInternal, "the reply of the ps at %s does not fit the request",
               call.address);
}

}  // namespace

Exchange::Exchange(uint64_t job_id, const pb::ModelLayout& layout, int partitions)
    : job_id_(job_id), dense_(layout, partitions), pulled_versions_(partitions) {
  for (const pb::TableLayout& table : layout.tables()) widths_.push_back(WidthOf(table));
}

template <typename AddSlice>
void Exchange::Split(const pb::Routes& routes, std::span<const KeySet> keys, AddSlice add_slice) {
  SHOAL_CHECK(routes.owners_size() == std::ssize(pulled_versions_));
  calls_.resize(routes.addresses_size());
  std::vector<pb::Slice*> slices;
  for (int ps = 0; ps < routes.addresses_size(); ++ps) {
    PsCall& call = calls_[ps];
    call.address = routes.addresses(ps);
    call.request.Clear();
    call.request.set_job_id(job_id_);
    slices.push_back(add_slice(call.request));
    for (size_t t = 0; t < keys.size(); ++t) slices.back()->add_tables();
  }
  for (int partition = 0; partition < routes.owners_size(); ++partition) {
    pb::Slice& slice = *slices[routes.owners(partition)];
    slice.add_partitions(partition);
    slice.add_ownerships(routes.ownerships(partition));
    for (int t = 0; t < std::ssize(keys); ++t) {
      const KeySet& set = keys[t];
      pb::Slice::Table& table = *slice.mutable_tables(t);
      table.add_counts(set.count(partition));
      Append(set.keys().subspan(set.begin(partition), set.count(partition)), *table.mutable_keys());
    }
  }
}

std::span<PsCall> Exchange::PreparePull(const pb::Routes& routes, std::span<const KeySet> keys,
                                        std::optional<int64_t> version, bool for_prediction) {
  Split(routes, keys, [&](pb::PsRequest& request) {
    pb::Pull& pull = *request.add_pulls();
    if (version) pull.set_version(*version);
    pull.set_for_prediction(for_prediction);
    return pull.mutable_slice();
  });
  return calls_;
}

std::span<PsCall> Exchange::PreparePush(const pb::Routes& routes, std::span<const KeySet> keys,
                                        const BatchId& batch, int trained, int skipped,
                                        const Parameters& gradient,
                                        std::span<const std::vector<uint32_t>> uses) {
  Split(routes, keys, [](pb::PsRequest& request) { return request.add_pushes()->mutable_slice(); });
  for (PsCall& call : calls_) {
    pb::Push& push = *call.request.mutable_pushes(0);
    *push.mutable_batch() = batch.ToProto();
    push.set_trained(trained);
    push.set_skipped(skipped);
    for (size_t t = 0; t < keys.size(); ++t) push.add_tables();
    for (const int partition : push.slice().partitions()) {
      push.add_versions(pulled_versions_[partition]);
      for (int t = 0; t < std::ssize(keys); ++t) {
        Append(std::span<const float>(gradient.tables[t])
                   .subspan(keys[t].begin(partition) * widths_[t],
                            keys[t].count(partition) * widths_[t]),
               *push.mutable_tables(t)->mutable_values());
        if (uses.empty()) continue;
        Append(std::span(uses[t]).subspan(keys[t].begin(partition), keys[t].count(partition)),
               *push.mutable_tables(t)->mutable_uses());
      }
      dense_.CopyOut(partition, gradient.dense,
                     Extend(*push.mutable_dense(), dense_.SizeIn(partition)));
    }
  }
  return calls_;
}

const pb::PsReply* Exchange::Refusal() const {
  const PsCall& gravest = *std::ranges::max_element(
      calls_, {}, [](const PsCall& call) { return call.reply.refusal(); });
  return gravest.reply.refusal() == pb::PsReply::NONE ? nullptr : &gravest.reply;
}

absl::Status Exchange::FinishPull(std::span<const KeySet> keys, Parameters& weights) {
  weights.dense.resize(dense_.size());
  weights.tables.resize(keys.size());
  for (const PsCall& call : calls_) {
    const pb::Slice& slice = call.request.pulls(0).slice();
    if (call.reply.pulls_size() != 1) return Misshapen(call);
    const pb::Pulled& pulled = call.reply.pulls(0);
    if (pulled.versions_size() != slice.partitions_size() ||
        pulled.tables_size() != slice.tables_size()) {
      return Misshapen(call);
    }
    std::span<const float> dense = View(pulled.dense());
    for (int i = 0; i < slice.partitions_size(); ++i) {
      const auto partition = static_cast<int>(slice.partitions(i));
      pulled_versions_[partition] = pulled.versions(i);
      if (dense.size() < dense_.SizeIn(partition)) return Misshapen(call);
      dense_.CopyIn(partition, dense.data(), weights.dense);
      dense = dense.subspan(dense_.SizeIn(partition));
    }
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

absl::StatusOr<Exchange::Verdict> Exchange::FinishPush() const {
  Verdict verdict{.next = std::numeric_limits<int>::max(), .duplicate = true};
  for (const PsCall& call : calls_) {
    const int partitions = call.request.pushes(0).slice().partitions_size();
    if (call.reply.pushes_size() != 1) return Misshapen(call);
    const pb::Pushed& pushed = call.reply.pushes(0);
    if (pushed.outcomes_size() != partitions || pushed.next_size() != partitions)
      return Misshapen(call);
    for (int i = 0; i < partitions; ++i) {
      verdict.next = std::min(verdict.next, pushed.next(i));
      verdict.stale = verdict.stale || pushed.outcomes(i) == pb::Pushed::STALE;
      verdict.duplicate = verdict.duplicate && pushed.outcomes(i) == pb::Pushed::DUPLICATE;
    }
  }
  return verdict;
}

}  // namespace shoal
