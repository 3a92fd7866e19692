#include "worker/exchange.h"

#include <algorithm>
#include <limits>
#include <utility>

#include "lib/base/repeated.h"
#include "lib/base/status.h"
#include "lib/member/narrow_wire.h"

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
  // Only the very next calls refer to the pulls, so whatever goes wrong, the second try is whole.
  const bool refers =
      std::exchange(are_pulls_taken_, false) && routes.revision() == routes_revision_;
  const int64_t pulled_in = refers ? number_ : 0;
  ++number_;
  routes_revision_ = routes.revision();
  calls_.resize(routes.addresses_size());
  shares_.resize(calls_.size());
  for (int ps = 0; ps < routes.addresses_size(); ++ps) {
    PsCall& call = calls_[ps];
    call.address = routes.addresses(ps);
    call.request.Clear();
    call.request.set_job_id(job_id_);
    call.request.set_number(number_);
    call.request.set_pulled_in(pulled_in);
    call.gradients.clear();
    call.weights = {};
    shares_[ps].slice.Clear();
    shares_[ps].values_to_pull = 0;
  }
  for (int partition = 0; partition < routes.owners_size(); ++partition) {
    pb::Slice& slice = shares_[routes.owners(partition)].slice;
    slice.add_partitions(partition);
    slice.add_ownerships(routes.ownerships(partition));
  }
}

template <typename SomeParameters, typename Visit>
void Exchange::ForEachPiece(int partition, std::span<const KeySet> keys, bool with_dense,
                            SomeParameters& parameters, Visit visit) const {
  for (int t = 0; t < std::ssize(keys); ++t) {
    visit(
        std::span(parameters.tables[t])
            .subspan(keys[t].begin(partition) * widths_[t], keys[t].count(partition) * widths_[t]));
  }
  if (!with_dense) return;
  dense_.ForEachBlock(partition, [&](size_t at, size_t /*local*/, size_t size) {
    visit(std::span(parameters.dense).subspan(at, size));
  });
}

void Exchange::Fill(size_t ps, std::span<const KeySet> keys, pb::Slice& slice) const {
  slice.MergeFrom(shares_[ps].slice);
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
    size_t& values = shares_[ps].values_to_pull;
    if (!pull.without_dense()) values += dense_.SizeIn(View(pull.slice().partitions()));
    for (int t = 0; t < std::ssize(keys); ++t)
      values += pull.slice().tables(t).keys_size() * widths_[t];
  }
}

void Exchange::AddPush(std::span<const KeySet> keys, const BatchGradient& gradient) {
  for (size_t ps = 0; ps < calls_.size(); ++ps) {
    PsCall& call = calls_[ps];
    const pb::Slice& share = shares_[ps].slice;
    pb::Push& push = *call.request.add_pushes();
    if (call.request.pulled_in() == 0) Fill(ps, keys, *push.mutable_slice());
    *push.mutable_batch() = gradient.batch.ToProto();
    push.set_trained(gradient.trained);
    push.set_skipped(gradient.skipped);
    push.set_lag(gradient.contention.lag);
    push.set_crowding(gradient.contention.crowding);
    push.set_rate_cuts(gradient.rate_cuts);
    if (gradient.place) *push.mutable_place() = *gradient.place;
    if (share.partitions(0) == 0)
      Append(std::span(gradient.score_sums), *push.mutable_score_sums());
    for (const int partition : share.partitions()) {
      push.add_versions(pulled_versions_[partition]);
      ForEachPiece(partition, keys, /*with_dense=*/true, gradient.values,
                   [&](std::span<const float> piece) { call.gradients.push_back(piece); });
      for (int t = 0; t < std::ssize(gradient.uses); ++t) {
        Append(
            std::span(gradient.uses[t]).subspan(keys[t].begin(partition), keys[t].count(partition)),
            *push.mutable_uses());
      }
    }
  }
}

std::span<PsCall> Exchange::Finish() {
  for (size_t ps = 0; ps < calls_.size(); ++ps) {
    PsCall& call = calls_[ps];
    if (call.request.pushes().empty()) call.request.clear_pulled_in();
    if (!narrows_) continue;
    const Attachment wide = Attachment::Join(call.gradients, Attachment::OnHeap);
    std::vector<float>& narrow = shares_[ps].converted;
    narrow.resize(NarrowSizeOf(wide.values().size()));
    NarrowForWire(kernels_, wide.values(), narrow);
    call.gradients.assign(1, narrow);
  }
  return calls_;
}

const pb::PsReply* Exchange::Refusal() const {
  const PsCall& gravest = *std::ranges::max_element(
      calls_, {}, [](const PsCall& call) { return call.reply.refusal(); });
  return gravest.reply.refusal() == pb::PsReply::NONE ? nullptr : &gravest.reply;
}

absl::Status Exchange::TakePull(int pull, std::span<const KeySet> keys, Parameters& weights) {
  weights.dense.resize(dense_.size());
  weights.tables.resize(keys.size());
  for (int t = 0; t < std::ssize(keys); ++t)
    weights.tables[t].resize(keys[t].keys().size() * widths_[t]);
  for (size_t ps = 0; ps < calls_.size(); ++ps) {
    Share& share = shares_[ps];
    if (pull == 0) SHOAL_RETURN_IF_ERROR(OpenReply(calls_[ps], share));
    for (const int partition : share.slice.partitions()) {
      ForEachPiece(partition, keys, /*with_dense=*/pull == 0, weights, [&](std::span<float> piece) {
        SHOAL_CHECK(piece.size() <= share.pulled.size());
        std::copy_n(TakeFront(share.pulled, piece.size()).data(), piece.size(), piece.data());
      });
    }
  }
  are_pulls_taken_ = true;
  return absl::OkStatus();
}

absl::Status Exchange::OpenReply(const PsCall& call, Share& share) {
  const bool is_narrow = narrows_ && !call.request.pulls(0).for_prediction();
  const size_t count = share.values_to_pull;
  share.pulled = call.weights.values();
  if (call.reply.pulls_size() != call.request.pulls_size() ||
      call.reply.pulls(0).versions_size() != share.slice.partitions_size() ||
      share.pulled.size() != (is_narrow ? NarrowSizeOf(count) : count))
    return Misshapen(call);
  if (is_narrow) share.pulled = WidenFromWire(kernels_, share.pulled, count, share.converted);
  // The first pull's versions are the oldest, and so stand for all.
  for (int i = 0; i < share.slice.partitions_size(); ++i)
    pulled_versions_[share.slice.partitions(i)] = call.reply.pulls(0).versions(i);
  return absl::OkStatus();
}

absl::StatusOr<Exchange::Verdict> Exchange::VerdictOn(int push) const {
  Verdict verdict{.next = std::numeric_limits<int>::max(), .duplicate = true};
  for (size_t ps = 0; ps < calls_.size(); ++ps) {
    const PsCall& call = calls_[ps];
    const int partitions = shares_[ps].slice.partitions_size();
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
