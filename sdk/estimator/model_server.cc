#include "shoal/model_server.h"

#include <absl/container/flat_hash_map.h>

#include <array>
#include <climits>

#include "lib/base/mutex.h"
#include "lib/base/status.h"
#include "lib/base/text.h"
#include "lib/spec/member_name.h"
#include "sdk/client/conversions.h"
#include "sdk/client/write.h"
#include "sdk/estimator/sub_model_server.h"

namespace shoal {
namespace {

struct Call {
  bool IsSameAs(const pb::CallId& id) const {
    return request.id().client() == id.client() && request.id().number() == id.number();
  }

  void Reply(const absl::Status& status, const Tensor* rows = nullptr) const {
    pb::PassReply reply;
    reply.set_code(static_cast<int>(status.code()));
    reply.set_message(Printable(MessageOf(status)));
    if (rows != nullptr) *reply.mutable_rows() = ToProto(*rows);
    for (const auto& peer : peers) peer->Send(reply);
  }

  pb::PassRequest request;
  // Every stream that it has come on. One that its caller gave up may deliver it last.
  std::vector<std::shared_ptr<RpcPeer>> peers;
  absl::Time arrived;
};

using Calls = std::vector<Call>;

bool RefuseIfOlder(Serial era, const Call& call) {
  if (call.request.era() < era)
    call.Reply(absl::AbortedError("the job has gone back to a checkpoint"));
  return call.request.era() < era;
}

// Its caller then sends it again.
bool HangUpIfNewer(Serial era, const Call& call) {
  if (call.request.era() <= era) return false;
  for (const auto& peer : call.peers) peer->Cancel();
  return true;
}

// Holds the calls of both directions, until a window of them is full or has waited long enough.
// Thread-safe.
class CallQueue {
 public:
  CallQueue(const ModelServer& server, Runtime& runtime)
      : runtime_(runtime), directions_{{{server.forward}, {server.backward}}} {}

  void Add(pb::PassRequest request, std::shared_ptr<RpcPeer> peer) {
    Call call{std::move(request), {std::move(peer)}, runtime_.Now()};
    const MutexLock lock(mutex_);
    // Those from before a restore would take up room in a window.
    era_ = std::max(era_, call.request.era());
    for (Direction& each : directions_)
      std::erase_if(each.calls, std::bind_front(RefuseIfOlder, era_));
    if (RefuseIfOlder(era_, call)) return;
    Calls& calls = directions_[call.request.has_gradients() ? 1 : 0].calls;
    for (Call& earlier : calls) {
      if (earlier.IsSameAs(call.request.id())) return earlier.peers.push_back(call.peers.front());
    }
    calls.push_back(std::move(call));
    wake_.request_stop();
  }

  // Waits for a window. Empty once it is stopped.
  Calls Take(const std::stop_token& stop) {
    while (!stop.stop_requested()) {
      std::stop_source wake;
      absl::Duration wait;
      {
        const MutexLock lock(mutex_);
        Direction& next = *std::ranges::min_element(directions_, {}, &Direction::Due);
        wait = next.Due() - runtime_.Now();
        if (wait <= absl::ZeroDuration()) return next.TakeWindow();
        wake_ = wake;
      }
      const std::stop_callback on_stop(stop, [&] { wake.request_stop(); });
      runtime_.Pause(wait, wake.get_token());
    }
    return {};
  }

 private:
  struct Direction {
    absl::Time Due() const {
      if (calls.empty()) return absl::InfiniteFuture();
      return calls.front().arrived + (std::ssize(calls) >= batching.window
                                          ? absl::ZeroDuration()
                                          : absl::FromChrono(batching.wait));
    }

    Calls TakeWindow() {
      const auto end =
          calls.begin() + std::min<ptrdiff_t>(std::max(1, batching.window), std::ssize(calls));
      Calls taken(calls.begin(), end);
      calls.erase(calls.begin(), end);
      return taken;
    }

    Batching batching;
    Calls calls;
  };

  Runtime& runtime_;
  Mutex mutex_;
  std::array<Direction, 2> directions_ ABSL_GUARDED_BY(mutex_);  // Forward, and backward.
  Serial era_ ABSL_GUARDED_BY(mutex_) = 0;
  std::stop_source wake_ ABSL_GUARDED_BY(mutex_);  // Ends the pause of Take().
};

class PassStream final : public RpcHandler {
 public:
  PassStream(CallQueue& queue, std::shared_ptr<RpcPeer> peer)
      : queue_(queue), peer_(std::move(peer)) {}

  RpcMessage& inbox() override { return request_; }
  void OnMessage(const Attachment& /*attachment*/) override {
    queue_.Add(std::move(request_), peer_);
  }

 private:
  CallQueue& queue_;
  const std::shared_ptr<RpcPeer> peer_;
  pb::PassRequest request_;
};

// Runs a sub-model for windows of calls.
class SubModelRunner {
 public:
  SubModelRunner(Client& client, const ModelServer& server)
      : client_(client), server_(server), scope_(client, server.name) {}

  absl::Status Declare() {
    return Retry(client_, [&] { return server_.model->Declare(client_); }, {.attempts = INT_MAX});
  }

  // An error of the sub-model goes to the callers. This fails only if the server cannot go on.
  absl::Status Answer(Calls calls) {
    if (std::ranges::any_of(calls, [&](const Call& call) { return call.request.era() > era(); }))
      SHOAL_RETURN_IF_ERROR(Reconnect());
    std::erase_if(calls, std::bind_front(RefuseIfOlder, era()));
    // The era may still be behind, if a master that has been replaced gave it.
    std::erase_if(calls, std::bind_front(HangUpIfNewer, era()));
    if (calls.empty()) return absl::OkStatus();
    absl::Status status = calls[0].request.has_gradients() ? Backward(calls) : Forward(calls);
    if (absl::IsCancelled(status)) return status;
    // One bad call must not fail the others of its window.
    if (!status.ok() && !NeedsReconnect(status) && calls.size() > 1) {
      for (const Call& call : calls) SHOAL_RETURN_IF_ERROR(Answer({call}));
      return absl::OkStatus();
    }
    for (const Call& call : status.ok() ? Calls() : calls) call.Reply(status);
    return NeedsReconnect(status) ? Reconnect() : absl::OkStatus();
  }

 private:
  Serial era() const { return client_.connection().session().era(); }

  absl::Status Reconnect() {
    SHOAL_RETURN_IF_ERROR(client_.Reconnect());
    return Declare();
  }

  absl::Status Forward(const Calls& calls) {
    std::vector<int64_t> ids;
    std::vector<size_t> positions;  // In `ids`, of each id of each call.
    absl::flat_hash_map<int64_t, size_t> known;
    for (const Call& call : calls) {
      for (const int64_t id : call.request.ids()) {
        positions.push_back(server_.forward.window > 0
                                ? known.try_emplace(id, ids.size()).first->second
                                : ids.size());
        if (positions.back() == ids.size()) ids.push_back(id);
      }
    }
    SHOAL_ASSIGN_OR_RETURN(const Tensor rows, server_.model->Forward(client_, ids));
    SHOAL_RETURN_IF_ERROR(CheckTensor(absl::StrFormat("its output for %d ids", ids.size()), rows,
                                      rows.type(), WithRows(rows.shape(), ids.size())));
    const size_t row_bytes = RowBytesOf(rows);
    SHOAL_RETURN_IF_ERROR(CheckBytes(static_cast<double>(positions.size() * row_bytes)));
    const size_t* position = positions.data();
    for (const Call& call : calls) {
      std::string bytes;
      for (int i = 0; i < call.request.ids_size(); ++i)
        bytes.append(rows.bytes(), *position++ * row_bytes, row_bytes);
      const Tensor own(rows.type(), WithRows(rows.shape(), call.request.ids_size()),
                       std::move(bytes));
      call.Reply(absl::OkStatus(), &own);
    }
    return absl::OkStatus();
  }

  // Takes the calls that it has answered out of `calls`.
  absl::Status Backward(Calls& calls) {
    while (!calls.empty()) {
      SHOAL_ASSIGN_OR_RETURN(const Gradients gradients, GradientsFor(calls));
      Write write(client_.connection());
      SHOAL_RETURN_IF_ERROR(write.Add(gradients, server_.optimizer));
      write.commit().set_kind(pb::Question::Commit::APPLY);
      for (const Call& call : calls) *write.commit().add_on_behalf_of() = call.request.id();
      SHOAL_ASSIGN_OR_RETURN(const pb::Answer answer, write.Commit());
      std::erase_if(calls, [&](const Call& call) {
        const bool is_done =
            answer.verdict() == pb::Answer::ACCEPTED ||
            std::ranges::any_of(answer.done(), std::bind_front(&Call::IsSameAs, &call));
        if (is_done) call.Reply(absl::OkStatus());
        return is_done;
      });
    }
    return absl::OkStatus();
  }

  absl::StatusOr<Gradients> GradientsFor(const Calls& calls) {
    Gradients given;
    for (const Call& call : calls) {
      SHOAL_ASSIGN_OR_RETURN(Tensor rows, FromProto(call.request.gradients()));
      given.Add(server_.name, Ids(call.request.ids().begin(), call.request.ids().end()),
                std::move(rows));
    }
    const absl::StatusOr<Gradients::Entry> all =
        server_.backward.window > 0 ? given.SumOf(server_.name) : given.entries()[0];
    SHOAL_RETURN_IF_ERROR(all.status());
    std::vector<int64_t> ids;
    for (const Id id : all->ids.value()) ids.push_back(id.low);
    return server_.model->Backward(client_, ids, all->values);
  }

  Client& client_;
  const ModelServer& server_;
  const ModelScope scope_;
};

}  // namespace

absl::Status ServeSubModel(const Identity& identity, const ModelServer& server,
                           const std::shared_ptr<Lifetime>& lifetime,
                           const std::function<void(const std::string&)>& advertise) {
  SHOAL_RETURN_IF_ERROR(ToProto(server.optimizer).status());
  SHOAL_ASSIGN_OR_RETURN(auto connection,
                         Connection::Open(identity, lifetime, absl::InfiniteFuture()));
  Client client(std::move(connection));
  SubModelRunner runner(client, server);
  SHOAL_RETURN_IF_ERROR(runner.Declare());
  CallQueue queue(server, lifetime->runtime());
  const auto pass = [&](std::shared_ptr<RpcPeer> peer) {
    return std::make_unique<PassStream>(queue, std::move(peer));
  };
  SHOAL_ASSIGN_OR_RETURN(const auto rpc,
                         lifetime->runtime().StartServer({.address = {.host = identity.host},
                                                          .token = identity.token,
                                                          .methods = {{kPassMethod, pass}}}));
  advertise(rpc->address().ToString());
  while (lifetime->WhyEnded().ok())
    SHOAL_RETURN_IF_ERROR(runner.Answer(queue.Take(lifetime->ended())));
  return lifetime->WhyEnded();
}

absl::Status Serve(const Identity& identity, std::span<const ModelServer> servers,
                   std::stop_token leave) {
  const std::string group = GroupIn(identity.name);
  const auto own = std::ranges::find(servers, group, &ModelServer::name);
  if (own == servers.end()) {
    std::vector<std::string> names;
    names.reserve(servers.size());
    for (const ModelServer& server : servers) names.push_back(server.name);
    return Error(absl::StatusCode::kNotFound,
                 "%s is to run the model server %s, which this program lacks; %s", identity.name,
                 Quoted(group), Suggestion(group, names));
  }
  const auto heartbeat = std::make_shared<Heartbeat>(identity);
  const std::stop_callback on_leave(std::move(leave), [&] { heartbeat->End(absl::OkStatus()); });
  const absl::Status status =
      ServeSubModel(identity, *own, heartbeat, std::bind_front(&Heartbeat::Advertise, heartbeat));
  heartbeat->End(absl::OkStatus());  // The sub-model's variables may keep it alive.
  return absl::IsCancelled(status) ? absl::OkStatus() : status;
}

}  // namespace shoal
