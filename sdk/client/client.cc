// The Client's connection, variables, gradients and checkpoints.
#include "shoal/client.h"

#include <set>
#include <thread>

#include "lib/base/clock.h"
#include "lib/base/status.h"
#include "lib/base/text.h"
#include "sdk/client/conversions.h"
#include "sdk/client/write.h"

namespace shoal {
namespace {

absl::Status ChangeRows(Connection& connection, pb::Change::Operation operation,
                        std::span<const Variable> variables, std::span<const Ids> ids,
                        std::span<const Tensor> rows) {
  if (variables.size() != ids.size() || variables.size() != rows.size()) {
    return Invalid(
        "there are %d variables, %d lists of ids and %d tensors, and must be as many of each",
        variables.size(), ids.size(), rows.size());
  }
  Write write(connection);
  for (size_t i = 0; i < variables.size(); ++i) {
    SHOAL_ASSIGN_OR_RETURN(const pb::VariableFacts* facts, connection.Usable(variables[i].name()));
    SHOAL_RETURN_IF_ERROR(write.Add(operation, facts->spec(), ids[i], rows[i]));
  }
  return write.Commit().status();
}

// Numbers and "latest" already stand for other checkpoints.
absl::Status CheckCheckpointName(const std::string& name) {
  constexpr size_t kLongest = 200;
  const bool is_taken =
      name == "latest" ||
      (!name.empty() && name.find_first_not_of("0123456789") == std::string::npos);
  if (!is_taken && name.size() <= kLongest && Printable(name) == name) return absl::OkStatus();
  return Invalid(
      "a checkpoint's name must be up to %d bytes of printable text, and neither a number nor "
      "latest, but is %s",
      kLongest, Quoted(name));
}

}  // namespace

absl::StatusOr<Client> Client::Connect(const Identity& identity,
                                       std::chrono::milliseconds patience) {
  SHOAL_ASSIGN_OR_RETURN(auto connection,
                         Connection::Open(identity, std::make_shared<Heartbeat>(identity),
                                          Now() + absl::FromChrono(patience)));
  return Client(std::move(connection));
}

absl::StatusOr<Client> Client::Fork() const {
  const Session& session = connection_->session();
  SHOAL_ASSIGN_OR_RETURN(auto connection, Connection::Open(session.identity(), session.lifetime(),
                                                           absl::InfiniteFuture()));
  return Client(std::move(connection));
}

absl::Status Client::Reconnect() { return connection_->Reconnect(); }

absl::Status Client::Close() {
  if (worker_index() >= 0) SHOAL_RETURN_IF_ERROR(Finish());
  return connection_->session().Flush();
}

int Client::worker_index() const { return connection_->session().worker_index(); }
int Client::workers() const { return connection_->session().job_state().workers(); }
int Client::finished_workers() const { return connection_->session().job_state().finished(); }
int64_t Client::version() const { return connection_->session().job_state().version(); }
const std::string& Client::output() const { return connection_->session().spec().output(); }

absl::Status Client::Refresh() {
  pb::Question question;
  question.mutable_standing();
  return connection_->session().Ask(question).status();
}

absl::StatusOr<Variable> Client::Register(VariableSpec spec) {
  auto shared = std::make_shared<const VariableSpec>(std::move(spec));
  SHOAL_RETURN_IF_ERROR(connection_->Register(shared));
  return Variable(connection_, std::move(shared));
}

absl::StatusOr<Variable> Client::Declare(VariableSpec spec) {
  SHOAL_ASSIGN_OR_RETURN(Variable variable, Register(std::move(spec)));
  SHOAL_RETURN_IF_ERROR(variable.Initialize());
  return variable;
}

absl::StatusOr<Variable> Client::Find(const std::string& name) {
  SHOAL_ASSIGN_OR_RETURN(const pb::VariableFacts* facts, connection_->Describe(name));
  return Variable(connection_, std::make_shared<const VariableSpec>(FromProto(facts->spec())));
}

std::vector<Variable> Client::variables() const {
  std::vector<Variable> all;
  std::set<std::string> seen;
  for (const Connection::Registration& registration : connection_->registrations()) {
    if (seen.insert(registration.spec->name).second)
      all.push_back({connection_, registration.spec});
  }
  return all;
}

absl::StatusOr<Client::Pulled> Client::Pull(std::span<const Rows> wanted) {
  std::vector<Connection::Wanted> all;
  for (const Rows& rows : wanted) all.push_back({rows.variable, rows.ids});
  return connection_->Read(all);
}

absl::Status Client::Assign(std::span<const Variable> variables, std::span<const Ids> ids,
                            std::span<const Tensor> rows) {
  return ChangeRows(*connection_, pb::Change::ASSIGN, variables, ids, rows);
}

absl::Status Client::Add(std::span<const Variable> variables, std::span<const Ids> ids,
                         std::span<const Tensor> rows) {
  return ChangeRows(*connection_, pb::Change::ADD, variables, ids, rows);
}

absl::StatusOr<Client::Verdict> Client::Report(const Gradients& gradients,
                                               const Optimizer& optimizer, int64_t version) {
  Write write(*connection_);
  SHOAL_RETURN_IF_ERROR(write.Add(gradients, optimizer));
  write.commit().set_kind(pb::Question::Commit::REPORT);
  write.commit().set_version(version);
  SHOAL_ASSIGN_OR_RETURN(const pb::Answer answer, write.Commit());
  return Verdict{answer.verdict() == pb::Answer::ACCEPTED, answer.version()};
}

const std::string& Client::scope() const { return connection_->scope(); }
Gradients& Client::gradients() { return connection_->gradients(); }

std::vector<Variable> Client::TrainableVariables() const {
  std::vector<Variable> trainable;
  std::set<std::string> seen;
  for (const auto& [spec, own_scope, initialized] : connection_->registrations()) {
    if (ToProto(*spec).trainable() && (own_scope.empty() || own_scope == scope()) &&
        seen.insert(spec->name).second)
      trainable.push_back({connection_, spec});
  }
  return trainable;
}

absl::StatusOr<Client::Verdict> Client::ReportScope(const Optimizer& optimizer, int64_t version) {
  const std::vector<Variable> trainable = TrainableVariables();
  const Gradients gathered = std::exchange(gradients(), {});
  Gradients own;
  for (const Gradients::Entry& entry : gathered.entries()) {
    SHOAL_RETURN_IF_ERROR(connection_->Usable(entry.variable).status());
    if (std::ranges::count(trainable, entry.variable, &Variable::name) > 0) own.Add(entry);
  }
  return Report(own, optimizer, version);
}

absl::Status Client::Save(const std::string& name) {
  SHOAL_RETURN_IF_ERROR(CheckCheckpointName(name));
  pb::Question question;
  question.set_save(name);
  return connection_->session().Ask(question).status();
}

absl::Status Client::Restore(const std::string& name) {
  pb::Question question;
  question.set_restore(Printable(name));
  SHOAL_RETURN_IF_ERROR(connection_->session().Ask(question).status());
  return Reconnect();
}

ModelScope::ModelScope(Client& client, std::string name)
    : connection_(client.connection()),
      outer_(std::exchange(connection_.scope(), std::move(name))) {}

ModelScope::~ModelScope() { connection_.scope() = std::move(outer_); }

absl::Status Retry(Client& client, const std::function<absl::Status()>& operation,
                   const RetryOptions& options) {
  absl::Status status = operation();
  for (int attempt = 1; attempt < options.attempts && NeedsReconnect(status); ++attempt) {
    std::this_thread::sleep_for(options.pause);
    SHOAL_RETURN_IF_ERROR(client.Reconnect());
    status = operation();
  }
  return status;
}

}  // namespace shoal
