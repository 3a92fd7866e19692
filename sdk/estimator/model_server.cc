#include "shoal/model_server.h"

#include <absl/container/flat_hash_map.h>

#include <array>
#include <climits>
#include <condition_variable>
#include <mutex>

#include "sdk/client/conversions.h"
#include "sdk/client/write.h"
#include "lib/base/clock.h"
#include "lib/spec/member_name.h"
#include "lib/base/status.h"
#include "lib/base/text.h"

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
    peer->Send(reply);
  }

  pb::PassRequest request;
  std::shared_ptr<RpcPeer> peer;
  absl::Time came;
};

using Calls = std::vector<Call>;

bool RefuseIfOlder(Serial era, const Call& call) {
  if (call.request.era() < era)
    call.Reply(absl::AbortedError("the job has gone back to a checkpoint"));
  return call.request.era() < era;
}

// The calls of both directions, until a window of them is full or has waited long enough.
class WaitingRoom {
 public:
  explicit WaitingRoom(const ModelServer& server) : lines_{{{server.forward}, {server.backward}}} {}

  void Add(Call call) {
    const std::scoped_lock lock(mutex_);
    // Those from before a restore would take up room in a window.
    era_ = std::max(era_, call.request.era());
    for (Line& each : lines_) std::erase_if(each.calls, std::bind_front(RefuseIfOlder, era_));
    if (RefuseIfOlder(era_, call)) return;
    Calls& line = lines_[call.request.has_gradients() ? 1 : 0].calls;
    std::erase_if(line, [&](const Call& earlier) { return earlier.IsSameAs(call.request.id()); });
    line.push_back(std::move(call));
    changed_.notify_all();
  }

  // Empty once it is stopped.
  Calls Take(const std::stop_token& stop) {
    std::unique_lock lock(mutex_);
    while (!stop.stop_requested()) {
      Line& next = *std::ranges::min_element(lines_, {}, &Line::Due);
      const absl::Time due = next.Due();
      if (due <= Now()) {
        const auto end = next.calls.begin() + std::min<ptrdiff_t>(std::max(1, next.batching.window),
                                                                  std::ssize(next.calls));
        Calls taken(next.calls.begin(), end);
        next.calls.erase(next.calls.begin(), end);
        return taken;
      }
      changed_.wait_until(lock, stop, ToSteady(due),
                          [&] { return std::min(lines_[0].Due(), lines_[1].Due()) < due; });
    }
    return {};
  }

 private:
  struct Line {
    absl::Time Due() const {
      if (calls.empty()) return absl::InfiniteFuture();
      return calls.front().came + (std::ssize(calls) >= batching.window
                                       ? absl::ZeroDuration()
                                       : absl::FromChrono(batching.wait));
    }

    Batching batching;
    Calls calls;
  };

  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::array<Line, 2> lines_;
  Serial era_ = 0;
};

class PassStream final : public RpcHandler {
 public:
  PassStream(WaitingRoom& room, std::shared_ptr<RpcPeer> peer)
      : room_(room), peer_(std::move(peer)) {}

  RpcMessage& inbox() override { return request_; }
  void OnMessage() override { room_.Add({std::move(request_), peer_, Now()}); }

 private:
  WaitingRoom& room_;
  const std::shared_ptr<RpcPeer> peer_;
  pb::PassRequest request_;
};

// Runs a sub-model for windows of calls.
class Runner {
 public:
  Runner(Client& client, const ModelServer& server)
      : client_(client), server_(server), scope_(client, server.name) {}

  absl::Status Declare() {
    return Retry(client_, [&] { return server_.model->Declare(client_); }, {.attempts = INT_MAX});
  }

  // An error of the sub-model goes to the callers. This fails only if the server cannot go on.
  absl::Status Answer(Calls calls) {
    if (std::ranges::any_of(calls, [&](const Call& call) { return call.request.era() > era(); }))
      SHOAL_RETURN_IF_ERROR(Reconnect());
    std::erase_if(calls, std::bind_front(RefuseIfOlder, era()));
    if (calls.empty()) return absl::OkStatus();
    absl::Status status = calls[0].request.has_gradients() ? Backward(calls) : Forward(calls);
    if (absl::IsCancelled(status)) return status;
    // One's fault is not to fail the others.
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
    SHOAL_ASSIGN_OR_RETURN(const Gradients::Entry all, server_.backward.window > 0
                                                           ? given.SumOf(server_.name)
                                                           : given.entries()[0]);
    std::vector<int64_t> ids;
    for (const Id id : *all.ids) ids.push_back(id.low);
    return server_.model->Backward(client_, ids, all.values);
  }

  Client& client_;
  const ModelServer& server_;
  const ModelScope scope_;
};

absl::Status ServeUntilEnded(const Identity& identity, const ModelServer& server,
                             const std::shared_ptr<Presence>& presence) {
  SHOAL_RETURN_IF_ERROR(ToProto(server.optimizer).status());
  SHOAL_ASSIGN_OR_RETURN(auto connection,
                         Connection::Open(identity, presence, absl::InfiniteFuture()));
  Client client(std::move(connection));
  Runner runner(client, server);
  SHOAL_RETURN_IF_ERROR(runner.Declare());
  WaitingRoom room(server);
  const auto pass = [&](std::shared_ptr<RpcPeer> peer) {
    return std::make_unique<PassStream>(room, std::move(peer));
  };
  SHOAL_ASSIGN_OR_RETURN(const auto rpc, RpcServer::Start({.address = {.host = identity.host},
                                                           .token = identity.token,
                                                           .methods = {{kPassMethod, pass}}}));
  presence->Advertise(rpc->address().ToString());
  while (presence->WhyEnded().ok())
    SHOAL_RETURN_IF_ERROR(runner.Answer(room.Take(presence->ended())));
  return presence->WhyEnded();
}

}  // namespace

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
  const auto presence = std::make_shared<Presence>(identity);
  const std::stop_callback on_leave(std::move(leave), [&] { presence->End(absl::OkStatus()); });
  const absl::Status status = ServeUntilEnded(identity, *own, presence);
  presence->End(absl::OkStatus());  // The sub-model's variables may keep it alive.
  return absl::IsCancelled(status) ? absl::OkStatus() : status;
}

}  // namespace shoal
