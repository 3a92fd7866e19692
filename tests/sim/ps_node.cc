#include "tests/sim/cluster.h"

namespace shoal::sim {

void PsNode::Configure(uint64_t job_id, const pb::Setup& setup) {
  if (host_ || !setup.has_blueprint()) return;
  host_.emplace(job_id,
                std::make_shared<StoreConfig>(setup.spec(), setup.blueprint(), baseline::kKernels));
}

void PsNode::Obey(const pb::Orders& orders) {
  if (!host_) return;
  const auto owned =
      std::ranges::count(orders.ps().partitions(), false, &pb::PsOrders::Partition::has_follow);
  share_ = static_cast<double>(owned) / host_->config()->partitions();
  const Host::Work work = host_->Obey(orders.ps());
  for (const Transfer& transfer : work.transfers) {
    world_.After(world_.UpTo(absl::Milliseconds(80)), *this, [this, transfer] {
      Restore(*host_, output_, transfer);
      PassOnNews();
    });
  }
  Write(work.files);
  if (work.merge) {
    world_.After(world_.UpTo(absl::Milliseconds(400)), *this, [this, merge = *work.merge] {
      Merge(*host_, output_, merge);
      PassOnNews();
    });
  }
  PassOnNews();
  for (const auto& [request, reply] : std::exchange(parked_, {})) Serve(request, reply);
  Feed();
  if (!work.sources) return;
  streams_.clear();
  sources_ = *work.sources;
  for (const auto& [source, partitions] : sources_) Ask(source);
}

void PsNode::Write(const std::vector<SnapshotFile>& files) {
  for (const SnapshotFile& file : files) {
    world_.After(world_.UpTo(absl::Milliseconds(80)), *this, [this, file] {
      Save(*host_, output_, file);
      PassOnNews();
    });
  }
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
  Feed();
}

// Over a stream that breaks where a message is lost, and is then opened anew.
void PsNode::Ask(const std::string& source) {
  const int stream = streams_[source] = ++requests_;
  const pb::FeedRequest request = host_->Ask(source, sources_.at(source));
  if (request.feeds().empty()) return;
  PsNode& owner = cluster_.PsAt(source);
  world_.Send(*this, owner, [=, this, &owner] { owner.OnAsked(*this, request, stream); });
  world_.After(kLease / 4, *this, [=, this] {
    if (streams_[source] == stream) Ask(source);
  });
}

void PsNode::OnAsked(PsNode& follower, const pb::FeedRequest& request, int stream) {
  if (!host_) return;
  asking_[follower.pid] = {request, stream};
  Feed();
  for (const auto& [call, reply] : std::exchange(parked_, {})) Serve(call, reply);
}

// A reply on a stream that has been given up is taken in too, which no transport would do.
void PsNode::Feed() {
  std::erase_if(asking_, [&](const auto& one) {
    const auto& [request, stream] = one.second;
    pb::FeedReply reply;
    Attachment changes;
    if (!host_->ServeFeeds(request, Attachment::OnHeap, reply, changes)) return false;
    PsNode& to = cluster_.PsAt(std::to_string(one.first));
    world_.Send(*this, to, [&to, source = std::to_string(pid), reply, changes, stream = stream] {
      to.Write(to.host_->Follow(reply, changes.values()));
      to.PassOnNews();
      if (to.streams_[source] == stream) to.Ask(source);
    });
    return true;
  });
  PassOnNews();
}

void PsNode::PassOnNews() {
  if (host_->TakeNews()) Report();
}

}  // namespace shoal::sim
