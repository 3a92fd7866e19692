#include "ps/ps.h"

#include <algorithm>
#include <cstdlib>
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
#include "ps/host.h"
#include "ps/memory.h"
#include "ps/report_pacer.h"
#include "ps/transfers.h"

namespace shoal {
namespace {

// How often a fetch that gets no reply checks whether it is still wanted.
constexpr absl::Duration kReconsiderFetch = absl::Milliseconds(100);

// How long a leaving ps waits for a master that can take its partitions in hand.
constexpr absl::Duration kWaitForMaster = absl::Seconds(5);

constexpr const char* kTransportVariable = "SHOAL_TRANSPORT";

// A job that asks for TLS gets it on every connection.
absl::StatusOr<bool> MayShareMemory(const RpcServer::Options& options) {
  const char* const set = std::getenv(kTransportVariable);
  const std::string transport = set == nullptr ? "" : set;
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
    local_server_.reset();
    server_.reset();
    if (Host* host = host_) host->Obey({});  // Cancels every transfer.
  }

  absl::Status Run(const Address& listen, const Stops& stops) {
    RpcServer::Options options{.address = listen,
                               .token = token_,
                               .threads = threads_,
                               .methods = {{kExchangeMethod, Factory<ExchangeStream>()},
                                           {kHandOverMethod, Factory<HandOverStream>()}}};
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
  // The other end of an ExchangeStream, which a waiting pull keeps alive.
  struct Caller {
    const std::shared_ptr<RpcPeer> peer;
    Mutex mutex;  // Taken after `waiting_mutex_`.
    PullMemory memory ABSL_GUARDED_BY(mutex);
  };

  class ExchangeStream final : public RpcHandler {
   public:
    ExchangeStream(PsProcess& ps, std::shared_ptr<RpcPeer> peer)
        : ps_(ps), caller_(new Caller{std::move(peer)}) {}
    ~ExchangeStream() override {
      const MutexLock lock(ps_.waiting_mutex_);
      ps_.waiting_pulls_.erase(caller_);
    }

    RpcMessage& inbox() override { return request_; }

    void OnMessage(const Attachment& gradients) override {
      if (ps_.TryToServe(*caller_, request_, gradients)) return;
      // Again under the lock, in case the orders came in between.
      const MutexLock lock(ps_.waiting_mutex_);
      if (!ps_.TryToServe(*caller_, request_, {})) ps_.waiting_pulls_[caller_] = request_;
    }

   private:
    PsProcess& ps_;
    const std::shared_ptr<Caller> caller_;
    pb::PsRequest request_;
  };

  class HandOverStream final : public RpcHandler {
   public:
    HandOverStream(PsProcess& ps, std::shared_ptr<RpcPeer> peer)
        : ps_(ps), peer_(std::move(peer)) {}

    RpcMessage& inbox() override { return request_; }

    void OnMessage(const Attachment& /*attachment*/) override {
      Host* host = ps_.host_;
      if (host == nullptr) return peer_->Cancel();
      host->HandOver(request_, reply_);
      peer_->Send(reply_);
    }

   private:
    PsProcess& ps_;
    const std::shared_ptr<RpcPeer> peer_;
    pb::HandOverRequest request_;
    pb::HandOverReply reply_;
  };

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
    for (Transfer& transfer : work.transfers)
      transfers_.Add([this, transfer = std::move(transfer)] { Perform(transfer); });
    for (SnapshotFile& file : work.files) {
      transfers_.Add([this, file = std::move(file)] {
        Save(*owned_host_, *output_, file);
        PassOnNews();
      });
    }
    if (work.merge) {
      transfers_.Add([this, merge = *std::move(work.merge)] {
        Merge(*owned_host_, *output_, merge);
        PassOnNews();
      });
    }
    ReportProgress(pacer_.OnOrders(orders.ps(), owned_host_->config()->partitions()));
    PassOnNews();
    const MutexLock lock(waiting_mutex_);
    std::erase_if(waiting_pulls_,
                  [&](const auto& pull) { return TryToServe(*pull.first, pull.second, {}); });
  }

  void Describe(pb::Report& report) override {
    pacer_.OnReport();
    report.set_leaving(leaving_);
    report.mutable_ps()->set_address(server_->address().ToString());
    if (owned_host_) owned_host_->Describe(*report.mutable_ps());
    DescribeMemory(memory_limit_, *report.mutable_ps());
  }

  void OnOutOfTouch() override {
    if (owned_host_) owned_host_->StopServing();
  }

  bool TryToServe(Caller& caller, const pb::PsRequest& request, const Attachment& gradients) {
    thread_local pb::PsReply reply;  // Keeps its small buffers.
    RpcPeer& peer = *caller.peer;
    Host* host = host_;
    if (host == nullptr) {
      peer.Cancel();
      return true;
    }
    const auto new_attachment = [&](size_t size) { return peer.NewAttachment(size); };
    const MutexLock lock(caller.mutex);
    Attachment weights;
    if (!host->Serve({request, gradients.values(), caller.memory, new_attachment}, reply, weights))
      return false;
    ReportProgress(pacer_.OnServed(request));
    PassOnNews();
    peer.SendWith(reply, weights);
    return true;
  }

  void ReportProgress(std::optional<absl::Duration> delay) {
    if (delay) link_.ReportWithin(*delay);
  }

  void PassOnNews() {
    if (owned_host_->TakeNews()) link_.ReportSoon();
  }

  void Perform(const Transfer& transfer) {
    if (std::holds_alternative<pb::Snapshot>(transfer.source)) {
      Restore(*owned_host_, *output_, transfer);
    } else {
      Fetch(transfer);
    }
    PassOnNews();
  }

  // A silent old owner needs no deadline here: the master gives up on it, and so ends the transfer.
  void Fetch(const Transfer& transfer) {
    Fetcher fetcher(*owned_host_, transfer);
    pb::HandOverReply reply;
    const auto client = RpcClient::Create(kHandOverMethod, token_);
    client->Send(fetcher.address(), fetcher.request(), reply);
    while (owned_host_->Wants(transfer)) {
      const RpcClient::Event event = client->Next(Now() + kReconsiderFetch);
      if (event.kind == RpcClient::Event::Kind::kEnded) return fetcher.OnFailure(event.status);
      if (event.kind == RpcClient::Event::Kind::kMessage && fetcher.OnReply(reply)) {
        client->Send(fetcher.address(), fetcher.request(), reply);
      }
    }
  }

  const std::string token_;
  const int threads_;
  const int64_t memory_limit_ = MemoryLimit();
  MasterLink link_;
  std::atomic<bool> leaving_ = false;
  ReportPacer pacer_;

  // Set once, on the link's thread, and then published through `host_`.
  std::unique_ptr<Output> output_;
  std::unique_ptr<Host> owned_host_;
  std::atomic<Host*> host_ = nullptr;

  // Pulls for a version that is still to come. They hold no thread.
  Mutex waiting_mutex_;
  std::map<std::shared_ptr<Caller>, pb::PsRequest> waiting_pulls_ ABSL_GUARDED_BY(waiting_mutex_);

  std::unique_ptr<RpcServer> server_;
  std::unique_ptr<RpcServer> local_server_;
  ThreadPool transfers_{std::clamp(UsableCpus(), 4, 8)};  // Some are waiting for the disk.
};

}  // namespace

absl::Status RunPs(const Identity& identity, const Address& listen, const Stops& stops) {
  return PsProcess(identity).Run(listen, stops);
}

}  // namespace shoal
