#include "ps/ps.h"

#include <algorithm>
#include <cstdlib>
#include <deque>
#include <map>
#include <optional>
#include <utility>

#include "lib/base/clock.h"
#include "lib/base/log.h"
#include "lib/base/mutex.h"
#include "lib/base/process.h"
#include "lib/base/status.h"
#include "lib/base/text.h"
#include "lib/base/thread_pool.h"
#include "lib/model/isa.h"
#include "lib/net/shared_memory.h"
#include "lib/spec/member_name.h"
#include "ps/feed_reader.h"
#include "ps/host.h"
#include "ps/memory.h"
#include "ps/report_pacer.h"
#include "ps/transfers.h"
#include "ps/waiting_room.h"

namespace shoal {
namespace {

// How long a leaving ps waits for a master that can take its partitions in hand.
constexpr absl::Duration kWaitForMaster = absl::Seconds(5);

constexpr const char* kTransportVariable = "SHOAL_TRANSPORT";

// A job that asks for TLS gets it on every connection.
absl::StatusOr<bool> MayShareMemory(const RpcServer::Options& options) {
  const std::string transport = EnvironmentValue(kTransportVariable);
  if (transport.empty()) return options.address.IsLoopback() && !options.tls.value();
  if (transport == "tcp") return false;
  return Invalid("%s is %s; set it to tcp, or unset it", kTransportVariable, Quoted(transport));
}

// Connects a Host to its transports, the disk and the master.
class PsProcess final : private MasterLink::Member {
 public:
  explicit PsProcess(const Identity& identity)
      : token_(identity.token),
        threads_(std::clamp(identity.threads > 0 ? identity.threads : UsableCpus() / 2, 1, 16)),
        link_(identity) {}

  ~PsProcess() override {
    readers_.clear();
    local_server_.reset();
    server_.reset();
    if (Host* host = host_) host->Obey({});  // Cancels every transfer.
  }

  absl::Status Run(const Address& listen, const Stops& stops) {
    RpcServer::Options options{.address = listen,
                               .token = token_,
                               .threads = threads_,
                               .methods = {{kExchangeMethod, Factory<ExchangeStream>()},
                                           {kFeedMethod, Factory<FeedStream>()}}};
    SHOAL_ASSIGN_OR_RETURN(server_, RpcServer::Start(options));
    options.address = server_->address();
    SHOAL_ASSIGN_OR_RETURN(const bool shares_memory, MayShareMemory(options));
    if (shares_memory) ShareMemory(std::move(options));
    const std::stop_callback on_leave(stops.leave, [this] {
      leaving_ = true;
      link_.ReportSoon();
    });
    return link_.Run(*this, kWaitForMaster, stops.halt);
  }

 private:
  // The other end of a stream, which a waiting request keeps alive.
  struct Caller {
    const std::shared_ptr<RpcPeer> peer;
    std::atomic<bool> has_gone = false;
    Mutex mutex;
    CallerMemory memory ABSL_GUARDED_BY(mutex);
  };

  template <typename Request>
  class RequestStream final : public RpcHandler {
   public:
    RequestStream(PsProcess& ps, std::shared_ptr<RpcPeer> peer)
        : ps_(ps), caller_(new Caller{std::move(peer)}) {}
    ~RequestStream() override { caller_->has_gone = true; }

    RpcMessage& inbox() override { return request_; }

    void OnMessage(const Attachment& attachment) override {
      if (ps_.host_ == nullptr) return caller_->peer->Cancel();
      ps_.OnRequest(caller_, request_, attachment);
    }

   private:
    PsProcess& ps_;
    const std::shared_ptr<Caller> caller_;
    Request request_;
  };
  using ExchangeStream = RequestStream<pb::PsRequest>;
  using FeedStream = RequestStream<pb::FeedRequest>;

  template <typename Stream>
  RpcServer::HandlerFactory Factory() {
    return [this](std::shared_ptr<RpcPeer> peer) {
      return std::make_unique<Stream>(*this, std::move(peer));
    };
  }

  // Without it, this machine's workers use gRPC as all others do.
  void ShareMemory(RpcServer::Options options) {
    absl::StatusOr<std::unique_ptr<RpcServer>> started =
        StartSharedMemoryServer(std::move(options));
    if (!started.ok()) return LogWarning("%s; using TCP", started.status().message());
    local_server_ = *std::move(started);
  }

  absl::Status Configure(uint64_t job_id, const pb::Setup& setup) override {
    SHOAL_ASSIGN_OR_RETURN(const Isa isa, ChooseIsa(setup.isa()));
    if (host_ != nullptr || !setup.has_blueprint()) return absl::OkStatus();
    output_ = std::make_unique<Output>(AnyFileSystem(), setup.spec().output());
    owned_host_ = std::make_unique<Host>(
        job_id, std::make_shared<StoreConfig>(setup.spec(), setup.blueprint(), *isa.kernels));
    host_ = owned_host_.get();
    return absl::OkStatus();
  }

  void Obey(const pb::Orders& orders) override {
    if (!owned_host_) return;
    Host::Work work = owned_host_->Obey(orders.ps());
    for (Transfer& transfer : work.transfers) {
      transfers_.Add([this, transfer = std::move(transfer)] {
        Restore(*owned_host_, *output_, transfer);
        PassOnNews();
      });
    }
    Write(std::move(work.files));
    if (work.merge) {
      transfers_.Add([this, merge = *std::move(work.merge)] {
        Merge(*owned_host_, *output_, merge);
        PassOnNews();
      });
    }
    ReportProgress(pacer_.OnOrders(orders.ps(), owned_host_->config()->partitions()));
    PassOnNews();
    awaiting_orders_.Retry();
    awaiting_followers_.Retry();
    awaiting_changes_.Retry();
    if (work.sources) ReadFeedsOf(*work.sources);
  }

  void Write(std::vector<SnapshotFile> files) {
    for (SnapshotFile& file : files) {
      transfers_.Add([this, file = std::move(file)] {
        Save(*owned_host_, *output_, file);
        PassOnNews();
      });
    }
  }

  // A follower does as much for each batch as its owner, and so gets as many threads.
  void ReadFeedsOf(const Host::Sources& sources) {
    std::erase_if(readers_, [&](const auto& one) { return !sources.contains(one.first); });
    const auto on_followed = [this](std::vector<SnapshotFile> files) {
      Write(std::move(files));
      PassOnNews();
    };
    for (const auto& [source, partitions] : sources) {
      const size_t count = std::min<size_t>(threads_, partitions.size());
      std::deque<FeedReader>& readers = readers_[source];
      while (readers.size() > count) readers.pop_back();
      while (readers.size() < count)
        readers.emplace_back(*owned_host_, source, token_, on_followed);
      std::vector<std::vector<int>> shares(count);
      for (size_t i = 0; i < partitions.size(); ++i) shares[i % count].push_back(partitions[i]);
      for (size_t i = 0; i < count; ++i) readers[i].Follow(std::move(shares[i]));
    }
  }

  void Describe(pb::Report& report) override {
    pacer_.OnReport();
    report.set_leaving(leaving_);
    report.mutable_ps()->set_address(server_->address().ToString());
    report.mutable_ps()->set_node(node_);
    report.mutable_ps()->set_zone(zone_);
    if (owned_host_) owned_host_->Describe(*report.mutable_ps());
    DescribeMemory(memory_limit_, *report.mutable_ps());
  }

  void OnOutOfTouch() override {
    if (owned_host_) owned_host_->StopServing();
  }

  void OnRequest(const std::shared_ptr<Caller>& caller, const pb::PsRequest& request,
                 const Attachment& gradients) {
    const bool changes = Host::MayWaitForFollowers(request);
    (changes ? awaiting_followers_ : awaiting_orders_)
        .Try(
            caller.get(), [&] { return TryToServe(*caller, request, gradients); },
            [&] { return [=, this] { return TryToServe(*caller, request, gradients); }; });
    if (changes) awaiting_changes_.Retry();
  }

  void OnRequest(const std::shared_ptr<Caller>& caller, const pb::FeedRequest& request,
                 const Attachment& /*none*/) {
    awaiting_changes_.Try(
        caller.get(), [&] { return TryToFeed(*caller, request); },
        [&] { return [=, this] { return TryToFeed(*caller, request); }; });
    // The request has confirmed what some calls were waiting for, and those bring more changes.
    if (awaiting_followers_.Retry()) awaiting_changes_.Retry();
  }

  bool TryToServe(Caller& caller, const pb::PsRequest& request, const Attachment& gradients) {
    if (caller.has_gone) return true;
    thread_local pb::PsReply reply;  // Keeps its small buffers.
    const auto new_attachment = [&](size_t size) { return caller.peer->NewAttachment(size); };
    const MutexLock lock(caller.mutex);
    Attachment weights;
    if (!host_.load()->Serve({request, gradients.values(), caller.memory, new_attachment}, reply,
                             weights))
      return false;
    ReportProgress(pacer_.OnServed(request));
    PassOnNews();
    caller.peer->SendWith(reply, weights);
    return true;
  }

  bool TryToFeed(Caller& caller, const pb::FeedRequest& request) {
    if (caller.has_gone) return true;
    thread_local pb::FeedReply reply;
    const auto new_attachment = [&](size_t size) { return caller.peer->NewAttachment(size); };
    const MutexLock lock(caller.mutex);
    Attachment changes;
    const bool has_reply = host_.load()->ServeFeeds(request, new_attachment, reply, changes);
    PassOnNews();
    if (has_reply) caller.peer->SendWith(reply, changes);
    return has_reply;
  }

  void ReportProgress(std::optional<absl::Duration> delay) {
    if (delay) link_.ReportWithin(*delay);
  }

  void PassOnNews() {
    if (owned_host_->TakeNews()) link_.ReportSoon();
  }

  const std::string token_;
  const int threads_;
  const int64_t memory_limit_ = MemoryLimit();
  const std::string node_ = Printable(EnvironmentValue(kNodeVariable));
  const std::string zone_ = Printable(EnvironmentValue(kZoneVariable));
  MasterLink link_;
  std::atomic<bool> leaving_ = false;
  ReportPacer pacer_;

  // Set once, on the link's thread, and then published through `host_`.
  std::unique_ptr<Output> output_;
  std::unique_ptr<Host> owned_host_;
  std::atomic<Host*> host_ = nullptr;

  WaitingRoom awaiting_orders_;     // Pulls for a version that is still to come.
  WaitingRoom awaiting_followers_;  // Pushes and writes.
  WaitingRoom awaiting_changes_;    // Followers' requests.
  std::map<std::string, std::deque<FeedReader>> readers_;  // By source. For the link's thread.

  std::unique_ptr<RpcServer> server_;
  std::unique_ptr<RpcServer> local_server_;
  ThreadPool transfers_{std::clamp(UsableCpus(), 4, 8)};  // Some are waiting for the disk.
};

}  // namespace

absl::Status RunPs(const Identity& identity, const Address& listen, const Stops& stops) {
  return PsProcess(identity).Run(listen, stops);
}

}  // namespace shoal
