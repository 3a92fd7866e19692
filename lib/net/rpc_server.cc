#include <grpcpp/generic/async_generic_service.h>
#include <grpcpp/security/server_credentials.h>
#include <grpcpp/server.h>
#include <grpcpp/server_builder.h>

#include <condition_variable>
#include <mutex>
#include <thread>

#include "lib/base/status.h"
#include "lib/net/certificates.h"
#include "lib/net/rpc.h"
#include "lib/net/rpc_door.h"
#include "lib/net/rpc_opening.h"
#include "lib/net/rpc_wire.h"
#include "lib/net/token.h"

namespace shoal {
namespace {

constexpr int kLargestMetadata = 8 << 10;
constexpr int kMostStreamsOfConnection = 16;

std::shared_ptr<grpc::ServerCredentials> CredentialsFor(const std::optional<Certificates>& tls) {
  if (!tls) return grpc::InsecureServerCredentials();
  grpc::SslServerCredentialsOptions options(
      GRPC_SSL_REQUEST_AND_REQUIRE_CLIENT_CERTIFICATE_AND_VERIFY);
  options.pem_root_certs = tls->authority;
  options.pem_key_cert_pairs = {{.private_key = tls->key, .cert_chain = tls->certificate}};
  return grpc::SslServerCredentials(options);
}

// Kept alive by its pending operations, and by whoever holds it as a peer.
class ServerStream final : public RpcPeer, public std::enable_shared_from_this<ServerStream> {
 public:
  explicit ServerStream(std::function<void()> on_finished) : on_finished_(std::move(on_finished)) {}

  void Await(grpc::AsyncGenericService& service, grpc::ServerCompletionQueue& queue,
             rpc::Completion on_call) {
    service.RequestCall(&call_->context, &call_->stream, &queue, &queue,
                        rpc::Tag(std::move(on_call)));
  }

  void Serve(const RpcServer::Options& options, rpc::Door& door) {
    const auto& headers = call_->context.client_metadata();
    const auto shown = headers.find(rpc::kAuthorizationKey);
    if (shown == headers.end() ||
        !Presents({shown->second.data(), shown->second.size()}, options.token)) {
      return End({grpc::UNAUTHENTICATED, rpc::kNeedsToken});
    }
    door.Vouch(call_->context.peer());
    const auto method = options.methods.find(call_->context.method());
    if (method == options.methods.end()) return End({grpc::UNIMPLEMENTED, "no such method"});
    handler_ = method->second(shared_from_this());
    Read();
  }

  void Send(const RpcMessage& message) override { Put(rpc::Serialize(message)); }
  void Send(Parcel message) override { Put(rpc::Serialize(std::move(message))); }

  void Cancel() override {
    const std::scoped_lock lock(mutex_);
    if (call_) call_->context.TryCancel();
  }

 private:
  struct Call {
    grpc::GenericServerContext context;
    grpc::GenericServerAsyncReaderWriter stream{&context};
    grpc::ByteBuffer received;
  };

  void Put(const grpc::ByteBuffer& bytes) {
    const std::scoped_lock lock(mutex_);
    if (ending_) return;
    outbox_.Put(bytes);
    Flush();
  }

  void Read() {
    call_->stream.Read(&call_->received,
                       rpc::Tag([self = shared_from_this()](bool ok) { self->OnRead(ok); }));
  }

  void OnRead(bool ok) {
    if (!ok) return End(grpc::Status::OK);
    if (!rpc::Parse(call_->received, handler_->inbox())) {
      return End({grpc::INVALID_ARGUMENT, "the message cannot be parsed"});
    }
    call_->received.Clear();
    handler_->OnMessage();
    Read();
  }

  void End(const grpc::Status& status) {
    handler_.reset();
    const std::scoped_lock lock(mutex_);
    ending_ = status;
    Flush();
  }

  // Starts the next write or, when there are no more, the finish. Needs `mutex_`.
  void Flush() {
    if (const auto bytes = outbox_.Take()) {
      call_->stream.Write(*bytes, rpc::Tag([self = shared_from_this()](bool /*ok*/) {
        const std::scoped_lock lock(self->mutex_);
        self->outbox_.OnWritten();
        self->Flush();
      }));
    } else if (ending_ && !outbox_.writing()) {
      call_->stream.Finish(*ending_, rpc::Tag([self = shared_from_this()](bool /*ok*/) {
        {
          const std::scoped_lock lock(self->mutex_);
          self->call_.reset();  // A peer may outlive the server, and a call may not.
        }
        self->on_finished_();
      }));
    }
  }

  const std::function<void()> on_finished_;
  std::unique_ptr<Call> call_ = std::make_unique<Call>();
  std::unique_ptr<RpcHandler> handler_;

  std::mutex mutex_;
  rpc::Outbox outbox_;
  std::optional<grpc::Status> ending_;
};

class GrpcServer final : public RpcServer {
 public:
  explicit GrpcServer(Options options) : options_(std::move(options)) {}

  ~GrpcServer() override {
    if (door_) door_->Close();
    {
      const std::scoped_lock lock(mutex_);
      stopping_ = true;
    }
    server_->Shutdown(std::chrono::system_clock::now());
    {
      std::unique_lock lock(mutex_);
      idle_.wait(lock, [this] { return streams_ == 0; });
    }
    queue_->Shutdown();
    RunCompletions();
  }

  absl::Status Listen(const std::optional<Certificates>& tls) {
    grpc::ServerBuilder builder;
    for (const auto& [name, value] : rpc::ConnectionSettings()) {
      builder.AddChannelArgument(name, value);
    }
    builder.AddChannelArgument(GRPC_ARG_MAX_METADATA_SIZE, kLargestMetadata);
    builder.AddChannelArgument(GRPC_ARG_MAX_CONCURRENT_STREAMS, kMostStreamsOfConnection);
    acceptor_ = builder.experimental().AddExternalConnectionAcceptor(
        grpc::ServerBuilder::experimental_type::ExternalConnectionType::FROM_FD,
        CredentialsFor(tls));
    builder.RegisterAsyncGenericService(&service_);
    queue_ = builder.AddCompletionQueue();
    server_ = builder.BuildAndStart();
    SHOAL_CHECK(server_ != nullptr);
    SHOAL_ASSIGN_OR_RETURN(door_,
                           rpc::Door::Open({.address = options_.address,
                                            .token = options_.token,
                                            .tls = tls.has_value(),
                                            .let_in = std::bind_front(&GrpcServer::LetIn, this)}));
    AwaitStream();
    for (int i = 0; i < options_.threads; ++i) threads_.emplace_back([this] { RunCompletions(); });
    return absl::OkStatus();
  }

  Address address() const override { return door_->address(); }

 private:
  void LetIn(Descriptor socket, const std::string& received) {
    const grpc::Slice slice(received);
    grpc::experimental::ExternalConnectionAcceptor::NewConnectionParameters connection{
        .fd = socket.Release(), .read_buffer = {&slice, 1}};
    acceptor_->HandleNewConnection(&connection);
  }

  void RunCompletions() {
    void* tag = nullptr;
    for (bool ok = false; queue_->Next(&tag, &ok);) rpc::Complete(tag, ok);
  }

  void AwaitStream() {
    const std::scoped_lock lock(mutex_);
    if (stopping_) return;
    ++streams_;
    auto stream = std::make_shared<ServerStream>([this] { OnStreamGone(); });
    stream->Await(service_, *queue_, [this, stream](bool ok) {
      if (!ok) return OnStreamGone();
      AwaitStream();
      stream->Serve(options_, *door_);
    });
  }

  void OnStreamGone() {
    const std::scoped_lock lock(mutex_);
    if (--streams_ == 0) idle_.notify_all();
  }

  const Options options_;
  grpc::AsyncGenericService service_;
  std::unique_ptr<grpc::ServerCompletionQueue> queue_;
  std::unique_ptr<grpc::experimental::ExternalConnectionAcceptor> acceptor_;
  std::unique_ptr<grpc::Server> server_;
  std::unique_ptr<rpc::Door> door_;

  std::mutex mutex_;
  std::condition_variable idle_;
  int streams_ = 0;  // With the one that is awaited.
  bool stopping_ = false;

  std::vector<std::jthread> threads_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<RpcServer>> RpcServer::Start(Options options) {
  SHOAL_RETURN_IF_ERROR(OwnCertificates().status());
  auto server = std::make_unique<GrpcServer>(std::move(options));
  SHOAL_RETURN_IF_ERROR(server->Listen(*OwnCertificates()));
  return server;
}

}  // namespace shoal
