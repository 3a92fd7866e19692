#include "tests/sim/program_node.h"

#include "lib/spec/member_name.h"
#include "sdk/client/connection.h"
#include "sdk/estimator/sub_model_server.h"

namespace shoal::sim {
namespace {

template <typename Message>
Message Parsed(const std::string& bytes) {
  Message message;
  SHOAL_CHECK(message.ParseFromString(bytes));
  return message;
}

}  // namespace

// One message to a server, and the way back for its reply. A repeated request reaches the server
// twice, as one does that its client has given up and sent again.
class ProgramNode::Request final : public RpcPeer, public std::enable_shared_from_this<Request> {
 public:
  // `server` is null if nothing listens at the address.
  Request(ProgramNode& client, Node* server)
      : client_(client),
        server_(server),
        break_shows_at_(client.Now() + client.world_.UpTo(kLease / 2)) {}

  void SendToServer(const std::string& bytes) {
    is_lost_ = server_ == nullptr ||
               !client_.world_.Send(client_, *server_,
                                    [self = shared_from_this(), bytes] { self->Deliver(bytes); });
  }

  void SendWith(const RpcMessage& message, const Attachment& attachment) override {
    SHOAL_CHECK(attachment.values().empty());  // Only tasks' pushes and pulls have one.
    SendToClient(message.SerializeAsString());
  }
  void Cancel() override { is_lost_ = true; }

  const std::optional<std::string>& reply() const { return reply_; }

  // A stream breaks where a message is lost, and its client notices a little later.
  bool is_broken() const {
    return (is_lost_ || !server_->alive) && client_.Now() >= break_shows_at_;
  }

 private:
  void Deliver(const std::string& bytes) {
    const std::shared_ptr<RpcPeer> peer = shared_from_this();
    if (auto* master = dynamic_cast<MasterNode*>(server_))
      return master->OnQuestion(Parsed<pb::Question>(bytes), peer);
    if (auto* ps = dynamic_cast<PsNode*>(server_)) {
      return ps->Enqueue({Parsed<pb::PsRequest>(bytes)},
                         [peer](const pb::PsReply& answer, const Attachment& weights) {
                           peer->SendWith(answer, weights);
                         });
    }
    const RpcServer::HandlerFactory& serve_pass = dynamic_cast<ProgramNode&>(*server_).serve_pass_;
    if (!serve_pass) return Cancel();
    const std::unique_ptr<RpcHandler> handler = serve_pass(peer);
    SHOAL_CHECK(handler->inbox().ParseFromString(bytes));
    handler->OnMessage({});
  }

  void SendToClient(const std::string& bytes) {
    if (!server_->alive) return;
    const bool is_sent = client_.world_.Send(*server_, client_, [self = shared_from_this(), bytes] {
      self->reply_ = bytes;
      self->client_.Wake();
    });
    if (!is_sent) Cancel();
  }

  ProgramNode& client_;
  Node* const server_;
  const absl::Time break_shows_at_;
  bool is_lost_ = false;
  std::optional<std::string> reply_;
};

class ProgramNode::Streams final : public RpcClient {
 public:
  explicit Streams(ProgramNode& node) : node_(node) {}

  void SendWith(const std::string& address, const RpcMessage& message,
                Attachment::Pieces attachment, RpcMessage& inbox) override {
    SHOAL_CHECK(attachment.empty());
    SendBytes(address, message.SerializeAsString(), inbox);
  }

  Event Next(absl::Time deadline) override {
    do {
      if (std::exchange(is_woken_, false)) return {.kind = Event::Kind::kWoken};
      for (auto& [address, stream] : streams_) {
        if (!stream.request) continue;
        if (stream.request->reply()) {
          SHOAL_CHECK(stream.inbox->ParseFromString(*stream.request->reply()));
          stream.request.reset();
          return {.kind = Event::Kind::kMessage, .address = address};
        }
        if (!stream.request->is_broken()) continue;
        Event ended{Event::Kind::kEnded, address, absl::UnavailableError("the stream broke")};
        Drop(ended.address);
        return ended;
      }
    } while (node_.Wait(std::min(deadline, node_.Now() + kLease / 4)));
    return {.kind = Event::Kind::kTimeout};
  }

  void Drop(const std::string& address) override { streams_.erase(address); }

  void Wake() override {
    is_woken_ = true;
    node_.Wake();
  }

 private:
  struct Stream {
    Node* server = nullptr;  // It stays the same, even once the address leads to another.
    RpcMessage* inbox = nullptr;
    std::shared_ptr<Request> request;  // Until its reply is taken.
  };

  void SendBytes(const std::string& address, const std::string& bytes, RpcMessage& inbox) {
    if (!node_.alive) return;
    Stream& stream = streams_[address];
    if (stream.server == nullptr) stream.server = node_.cluster_.NodeAt(address);
    stream.inbox = &inbox;
    stream.request = std::make_shared<Request>(node_, stream.server);
    stream.request->SendToServer(bytes);
  }

  ProgramNode& node_;
  std::map<std::string, Stream> streams_;  // By address.
  bool is_woken_ = false;
};

class ProgramNode::Server final : public RpcServer {
 public:
  Server(ProgramNode& node, const Options& options) : node_(node) {
    node_.serve_pass_ = options.methods.at(kPassMethod);
  }
  ~Server() override { node_.serve_pass_ = nullptr; }

  Address address() const override { return {.port = node_.pid}; }

 private:
  ProgramNode& node_;
};

ProgramNode::ProgramNode(Cluster& cluster, Role node_role, Program program)
    : MemberNode(cluster, node_role), program_(std::move(program)) {}

// A program that was killed has stayed where it was. Now each of its calls fails without waiting or
// sending anything, and so it frees what it holds.
void ProgramNode::Unwind() {
  if (!fiber_ || fiber_->finished()) return;
  alive = false;
  lifetime_->End(absl::OkStatus());
  fiber_->Resume();
  SHOAL_CHECK(fiber_->finished());
}

void ProgramNode::Start() {
  lifetime_ = std::make_shared<Lifetime>(id(), *this);
  fiber_.emplace([this] { result_ = program_(*this); });
  MemberNode::Start();
  Wake();
}

void ProgramNode::OnSigterm() {
  if (role == Role::kWorker || !lifetime_) return Exit();
  lifetime_->End(absl::OkStatus());
}

void ProgramNode::Describe(pb::Report& report) {
  if (role == Role::kWorker) {
    report.mutable_worker();
    return;
  }
  report.mutable_server()->set_group(GroupIn(name));
  report.mutable_server()->set_address(address_);
}

absl::StatusOr<Client> ProgramNode::Connect() {
  SHOAL_ASSIGN_OR_RETURN(auto connection,
                         Connection::Open(identity(), lifetime_, absl::InfiniteFuture()));
  return Client(std::move(connection));
}

absl::Status ProgramNode::Serve(const ModelServer& server) {
  return ServeSubModel(identity(), server, lifetime_, [this](const std::string& address) {
    address_ = address;
    Report();
  });
}

void ProgramNode::Pause(absl::Duration duration, const std::stop_token& stop) {
  const std::stop_callback on_stop(stop, [this] { Wake(); });
  const absl::Time deadline = Now() + duration;
  while (!stop.stop_requested()) {
    if (!Wait(deadline)) return;
  }
}

std::unique_ptr<RpcClient> ProgramNode::NewClient(const char* /*method*/,
                                                  const std::string& /*token*/) {
  return std::make_unique<Streams>(*this);
}

absl::StatusOr<std::unique_ptr<RpcServer>> ProgramNode::StartServer(RpcServer::Options options) {
  return std::make_unique<Server>(*this, options);
}

bool ProgramNode::Wait(absl::Time deadline) {
  if (!alive || Now() >= deadline) return false;
  if (deadline != absl::InfiniteFuture()) Wake(deadline - Now());
  fiber_->Yield();
  return true;
}

void ProgramNode::Wake(absl::Duration after) {
  world_.After(after, *this, [this, wait = waits_] {
    if (wait != waits_ || fiber_->finished()) return;
    ++waits_;
    fiber_->Resume();
    if (fiber_->finished()) OnProgramEnded();
  });
}

void ProgramNode::OnProgramEnded() {
  world_.Note("the program of %s (pid %d) ends: %s", name, pid, result_.ToString());
  succeeded = result_.ok();
  if (!result_.ok() && !absl::IsCancelled(result_))
    cluster_.broken_promise.Update(Within(absl::StrFormat("%s (pid %d)", name, pid), result_));
  MemberNode::OnSigterm();  // It tells the master that it is leaving.
}

}  // namespace shoal::sim
