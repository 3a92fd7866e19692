#include <map>

#include "lib/base/hash.h"
#include "lib/base/status.h"
#include "sdk/client/conversions.h"
#include "sdk/client/write.h"
#include "shoal/model_server.h"

namespace shoal {
namespace {

// How often a call that waits asks whether its server is still one.
constexpr absl::Duration kRecheck = absl::Milliseconds(500);

// The ids of a call that go to one server. It stays as it is if it has to go to another, so that
// the journal knows it again.
struct Share {
  std::vector<size_t> positions;
  pb::PassRequest request;
  pb::PassReply reply;
  bool done = false;
};

}  // namespace

class RemoteModel::Impl {
 public:
  Impl(Session& session, std::string name)
      : session_(session),
        name_(std::move(name)),
        rpc_(session.runtime().NewClient(kPassMethod, session.identity().token)) {}

  int group_number() const {
    const auto& groups = session_.spec().model_servers();
    return static_cast<int>(std::ranges::find(groups, name_, &pb::ModelServerSpec::name) -
                            groups.begin()) +
           1;
  }

  absl::Status FindServers() {
    pb::Question question;
    question.set_servers(name_);
    SHOAL_ASSIGN_OR_RETURN(const pb::Answer answer, session_.Ask(question));
    servers_.assign(answer.servers().begin(), answer.servers().end());
    found_at_ = session_.runtime().Now();
    return absl::OkStatus();
  }

  absl::StatusOr<std::vector<Share>> Pass(const std::vector<int64_t>& ids,
                                          const Tensor* gradients) {
    if (session_.runtime().Now() > found_at_ + kRecheck) SHOAL_RETURN_IF_ERROR(FindServers());
    SHOAL_RETURN_IF_ERROR(CheckBytes(static_cast<double>(
        ids.size() * sizeof(Id) + (gradients != nullptr ? gradients->bytes().size() : 0))));
    if (gradients != nullptr) session_.NoteWriteByAnother();
    std::vector<Share> shares = Split(ids, gradients);
    absl::Status status;
    while (status.ok() && !std::ranges::all_of(shares, &Share::done)) status = SendSome(shares);
    for (const auto& [address, share] : std::exchange(awaited_, {})) rpc_->Drop(address);
    SHOAL_RETURN_IF_ERROR(status);
    for (const Share& share : shares) {
      if (share.reply.code() == 0) continue;
      return Error(static_cast<absl::StatusCode>(share.reply.code()), "the model server %s: %s",
                   name_, share.reply.message());
    }
    return shares;
  }

 private:
  std::vector<Share> Split(const std::vector<int64_t>& ids, const Tensor* gradients) {
    std::vector<Share> shares(servers_.size());
    for (size_t i = 0; i < ids.size(); ++i)
      shares[PartitionOf(ids[i], static_cast<int>(shares.size()))].positions.push_back(i);
    const int64_t number = session_.NextWrite();
    const size_t row_bytes = gradients != nullptr ? RowBytesOf(*gradients) : 0;
    for (size_t s = 0; s < shares.size(); ++s) {
      auto& [positions, request, reply, done] = shares[s];
      done = positions.empty() && (!ids.empty() || s > 0);  // Even no rows have a shape.
      request.set_era(session_.era());
      request.mutable_id()->set_client(SubSeed(session_.id(), HashBytes(name_), s));
      request.mutable_id()->set_number(number);
      std::string rows;
      for (const size_t position : positions) {
        request.add_ids(ids[position]);
        if (gradients != nullptr) rows.append(gradients->bytes(), position * row_bytes, row_bytes);
      }
      if (gradients != nullptr)
        *request.mutable_gradients() = ToProto(Tensor(
            gradients->type(), WithRows(gradients->shape(), positions.size()), std::move(rows)));
    }
    return shares;
  }

  // A stream carries one request at a time, so a share whose server is busy waits its turn.
  absl::Status SendSome(std::vector<Share>& shares) {
    for (size_t s = 0; s < shares.size(); ++s) {
      const bool is_out = std::ranges::any_of(
          awaited_, [&](const auto& entry) { return entry.second == &shares[s]; });
      const std::string& address = servers_[s % servers_.size()];
      if (!shares[s].done && !is_out && awaited_.try_emplace(address, &shares[s]).second)
        rpc_->Send(address, shares[s].request, shares[s].reply);
    }
    const RpcClient::Event event = rpc_->Next(session_.runtime().Now() + kRecheck);
    if (const auto answered = awaited_.extract(event.address);
        answered && event.kind == RpcClient::Event::Kind::kMessage) {
      answered.mapped()->done = true;
      return absl::OkStatus();
    }
    SHOAL_RETURN_IF_ERROR(session_.PauseBeforeRetry());
    SHOAL_RETURN_IF_ERROR(FindServers());
    std::erase_if(awaited_, [&](const auto& entry) {
      const bool is_gone = std::ranges::count(servers_, entry.first) == 0;
      if (is_gone) rpc_->Drop(entry.first);
      return is_gone;
    });
    return absl::OkStatus();
  }

  Session& session_;
  const std::string name_;
  const std::unique_ptr<RpcClient> rpc_;
  std::vector<std::string> servers_;
  absl::Time found_at_;
  std::map<std::string, Share*> awaited_;  // By address.
};

RemoteModel::RemoteModel(std::unique_ptr<Impl> impl) : impl_(std::move(impl)) {}
RemoteModel::RemoteModel(RemoteModel&&) noexcept = default;
RemoteModel::~RemoteModel() = default;

absl::StatusOr<RemoteModel> RemoteModel::Open(Client& client, const std::string& name) {
  auto impl = std::make_unique<Impl>(client.connection().session(), name);
  SHOAL_RETURN_IF_ERROR(impl->FindServers());
  return RemoteModel(std::move(impl));
}

int RemoteModel::group_number() const { return impl_->group_number(); }

absl::StatusOr<Tensor> RemoteModel::Forward(const std::vector<int64_t>& ids) {
  SHOAL_ASSIGN_OR_RETURN(const std::vector<Share> shares, impl_->Pass(ids, nullptr));
  std::optional<Tensor> like;
  std::string bytes;
  for (const Share& share : shares) {
    if (!share.reply.has_rows()) continue;
    SHOAL_ASSIGN_OR_RETURN(const Tensor rows, FromProto(share.reply.rows()));
    if (!like) like = rows;
    SHOAL_RETURN_IF_ERROR(CheckTensor("the rows of a model server", rows, like->type(),
                                      WithRows(like->shape(), share.positions.size())));
    const size_t row_bytes = RowBytesOf(rows);
    bytes.resize(ids.size() * row_bytes);
    for (size_t i = 0; i < share.positions.size(); ++i)
      bytes.replace(share.positions[i] * row_bytes, row_bytes, rows.bytes(), i * row_bytes,
                    row_bytes);
  }
  if (!like) return absl::InternalError("no model server sent any rows");
  return Tensor(like->type(), WithRows(like->shape(), ids.size()), std::move(bytes));
}

absl::Status RemoteModel::Backward(const std::vector<int64_t>& ids, const Tensor& row_gradients) {
  SHOAL_RETURN_IF_ERROR(CheckTensor(absl::StrFormat("the gradient for %d ids", ids.size()),
                                    row_gradients, row_gradients.type(),
                                    WithRows(row_gradients.shape(), ids.size())));
  SHOAL_RETURN_IF_ERROR(CheckFinite("the gradient for a model server", row_gradients));
  return impl_->Pass(ids, &row_gradients).status();
}

}  // namespace shoal
