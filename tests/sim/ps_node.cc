#include "tests/sim/cluster.h"

namespace shoal::sim {

void PsNode::Configure(uint64_t job_id, const pb::Setup& setup) {
  if (host_ || !setup.has_blueprint()) return;
  host_.emplace(job_id,
                std::make_shared<StoreConfig>(setup.spec(), setup.blueprint(), baseline::kKernels));
}

void PsNode::Obey(const pb::Orders& orders) {
  if (!host_) return;
  share_ = static_cast<double>(orders.ps().partitions_size()) / host_->config()->partitions();
  const Host::Work work = host_->Obey(orders.ps());
  for (const Transfer& transfer : work.transfers)
    world_.After(world_.UpTo(absl::Milliseconds(80)), *this, [this, transfer] { Do(transfer); });
  for (const SnapshotFile& file : work.files) {
    world_.After(world_.UpTo(absl::Milliseconds(80)), *this, [this, file] {
      Save(*host_, output_, file);
      PassOnNews();
    });
  }
  if (work.merge) {
    world_.After(world_.UpTo(absl::Milliseconds(400)), *this, [this, merge = *work.merge] {
      Merge(*host_, output_, merge);
      PassOnNews();
    });
  }
  PassOnNews();
  for (const auto& [request, reply] : std::exchange(parked_, {})) Serve(request, reply);
}

void PsNode::Describe(pb::Report& report) {
  report.mutable_ps()->set_address(std::to_string(pid));
  if (host_) host_->Describe(*report.mutable_ps());
  report.mutable_ps()->set_memory_bytes(report.ps().rows());
  report.mutable_ps()->set_memory_limit_bytes(cluster_.machines.rows_per_ps);
}

void PsNode::OnOutOfTouch() {
  if (host_) host_->StopServing();
}

void PsNode::Enqueue(const Request& request, const Reply& reply) {
  if (cluster_.machines.call == absl::ZeroDuration()) return Serve(request, reply);
  busy_until_ = std::max(busy_until_, world_.now()) + cluster_.machines.call * share_;
  world_.After(busy_until_ - world_.now(), *this, [=, this] { Serve(request, reply); });
}

void PsNode::Serve(const Request& request, const Reply& reply) {
  pb::PsReply answer;
  Attachment weights;
  if (host_->Serve(
          {request.message, request.gradients.values(), *request.memory, Attachment::OnHeap},
          answer, weights)) {
    PassOnNews();
    reply(answer, weights);
  } else {
    parked_.emplace_back(request, reply);
  }
}

void PsNode::Do(const Transfer& transfer) {
  if (std::holds_alternative<pb::Snapshot>(transfer.source)) {
    Restore(*host_, output_, transfer);
  } else {
    Fetch(transfer, std::make_shared<Fetcher>(*host_, transfer));
  }
  PassOnNews();
}

// Over a stream, which repeats nothing, and breaks where a message is lost.
void PsNode::Fetch(const Transfer& transfer, const std::shared_ptr<Fetcher>& fetcher) {
  const auto over = std::make_shared<bool>(false);
  PsNode& source = cluster_.PsAt(fetcher->address());
  world_.Send(*this, source, [=, this, &source, request = fetcher->request()] {
    pb::HandOverReply reply;
    source.host_->HandOver(request, reply);
    world_.Send(source, *this, [=, this] {
      if (!std::exchange(*over, true) && fetcher->OnReply(reply)) Fetch(transfer, fetcher);
      PassOnNews();
    });
  });
  world_.After(kLease, *this, [=, this] {
    if (!std::exchange(*over, true)) fetcher->OnFailure(absl::UnavailableError("the stream broke"));
    PassOnNews();
  });
}

void PsNode::PassOnNews() {
  if (host_->TakeNews()) Report();
}

}  // namespace shoal::sim
