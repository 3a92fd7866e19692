#include "sdk/client/connection.h"

#include "lib/base/status.h"
#include "lib/base/text.h"
#include "sdk/client/conversions.h"
#include "sdk/client/write.h"

namespace shoal {
namespace {

// One tensor of a read, and how to put it together.
class Assembly {
 public:
  Assembly(const pb::VariableFacts& facts, RowKind kind, std::vector<Destination> sources)
      : facts_(facts), kind_(std::move(kind)), sources_(std::move(sources)) {}

  void Request(const Connection::Wanted& wanted, Session::Requests& requests) {
    is_whole_ = !wanted.ids;
    const std::string blank_row = kind_.BlankRow();
    for (const Destination& source : sources_) {
      pb::VariableRequest::Share& request = requests[source.partition];
      const auto [position, is_new] =
          positions_.try_emplace(source.partition, request.reads_size());
      pb::VariableRequest::Read& read =
          is_new ? *request.add_reads() : *request.mutable_reads(position->second);
      if (is_new) {
        read.set_slot(wanted.slot);
        read.set_blank_row(blank_row);
        read.mutable_rows()->set_variable(wanted.variable);
        read.mutable_rows()->set_by_block(is_whole_);
      }
      AddId(source.id, *read.mutable_rows()->mutable_keys());
    }
  }

  Tensor Finish(const Session::Replies& replies) const {
    std::string bytes;
    std::map<int, size_t> taken;
    for (const Destination& source : sources_) {
      const std::string& sent =
          replies.at(source.partition).reads(positions_.at(source.partition)).values();
      const size_t size = source.rows * kind_.bytes();
      bytes.append(sent, taken[source.partition], size);
      taken[source.partition] += size;
    }
    const bool is_scalar = is_whole_ && facts_.spec().shape().empty();
    Shape shape = is_scalar ? Shape() : kind_.ShapeOf(bytes.size() / kind_.bytes());
    return {kind_.type, std::move(shape), std::move(bytes)};
  }

 private:
  const pb::VariableFacts& facts_;
  const RowKind kind_;
  const std::vector<Destination> sources_;
  bool is_whole_ = false;
  std::map<int, int> positions_;  // By partition: which of its reads is this one.
};

}  // namespace

absl::StatusOr<std::shared_ptr<Connection>> Connection::Open(const Identity& identity,
                                                             std::shared_ptr<Lifetime> lifetime,
                                                             absl::Time deadline) {
  auto connection = std::make_shared<Connection>(identity, std::move(lifetime));
  SHOAL_RETURN_IF_ERROR(connection->session_.Greet(deadline));
  return connection;
}

absl::Status Connection::Reconnect() {
  const auto once = [this] {
    facts_.clear();
    for (auto& [scope, gathered] : gradients_) gathered = {};
    SHOAL_RETURN_IF_ERROR(session_.Greet(absl::InfiniteFuture()));
    for (const Registration& registration : registrations_) {
      SHOAL_RETURN_IF_ERROR(Declare(*registration.spec));
      if (registration.initialized_here)
        SHOAL_RETURN_IF_ERROR(Initialize(*registration.spec, /*afresh=*/false));
    }
    return absl::OkStatus();
  };
  absl::Status status = once();
  while (IsRestored(status)) status = once();
  return status;
}

absl::Status Connection::Declare(const VariableSpec& spec) {
  pb::Question question;
  *question.mutable_declare() = ToProto(spec);
  SHOAL_RETURN_IF_ERROR(CheckSpec(question.declare()));
  if (const std::optional<Tensor>& given = spec.initializer.given) {
    if (spec.kind != Kind::kIndexed || !spec.saved)
      return Invalid(
          "the variable %s cannot start from a given tensor, since it is hashed or not saved",
          Quoted(spec.name));
    SHOAL_RETURN_IF_ERROR(
        CheckTensor("the initializer of " + Quoted(spec.name), *given, spec.type, spec.shape));
  }
  SHOAL_ASSIGN_OR_RETURN(const pb::Answer answer, session_.Ask(question));
  facts_[spec.name] = answer.variable();
  return absl::OkStatus();
}

absl::Status Connection::Register(const std::shared_ptr<const VariableSpec>& spec) {
  SHOAL_RETURN_IF_ERROR(Declare(*spec));
  const auto is_same = [&](const Registration& known) {
    return known.spec->name == spec->name && known.scope == scope_;
  };
  if (std::ranges::none_of(registrations_, is_same)) registrations_.push_back({spec, scope_});
  return absl::OkStatus();
}

absl::Status Connection::Initialize(const VariableSpec& spec, bool afresh) {
  for (Registration& registration : registrations_)
    registration.initialized_here =
        registration.initialized_here || registration.spec->name == spec.name;
  if (!afresh && facts_.contains(spec.name) && facts_.at(spec.name).initialized())
    return absl::OkStatus();
  Write write(*this);
  pb::Change reset;
  reset.set_operation(pb::Change::RESET);
  if (afresh) write.AddEverywhere(reset, spec.name);
  if (spec.initializer.given)
    SHOAL_RETURN_IF_ERROR(
        write.Add(pb::Change::ASSIGN, ToProto(spec), std::nullopt, *spec.initializer.given));
  write.commit().set_kind(afresh ? pb::Question::Commit::REINITIALIZE
                                 : pb::Question::Commit::INITIALIZE);
  write.commit().set_variable(spec.name);
  SHOAL_RETURN_IF_ERROR(write.Commit().status());
  if (facts_.contains(spec.name)) facts_.at(spec.name).set_initialized(true);
  return absl::OkStatus();
}

absl::StatusOr<const pb::VariableFacts*> Connection::Describe(const std::string& name) {
  pb::Question question;
  question.set_describe(Printable(name));
  SHOAL_ASSIGN_OR_RETURN(const pb::Answer answer, session_.Ask(question));
  return &(facts_[name] = answer.variable());
}

absl::StatusOr<const pb::VariableFacts*> Connection::Usable(const std::string& name) {
  if (const auto known = facts_.find(name); known != facts_.end() && known->second.initialized())
    return &known->second;
  SHOAL_ASSIGN_OR_RETURN(const pb::VariableFacts* facts, Describe(name));
  if (facts->initialized()) return facts;
  return Error(
      absl::StatusCode::kFailedPrecondition,
      "the variable %s is registered but not initialized; call Initialize(), or wait for that",
      Quoted(name));
}

absl::StatusOr<Client::Pulled> Connection::Read(std::span<const Wanted> all) {
  Session::Requests requests;
  std::vector<Assembly> assemblies;
  double bytes = 0;
  for (const Wanted& wanted : all) {
    SHOAL_ASSIGN_OR_RETURN(const pb::VariableFacts* facts, Usable(wanted.variable));
    SHOAL_ASSIGN_OR_RETURN(RowKind kind, RowKindOf(*facts, wanted.slot));
    SHOAL_ASSIGN_OR_RETURN(std::vector<Destination> sources,
                           DestinationsOf(facts->spec(), wanted.ids, session_.partitions()));
    if (!sources.empty())
      bytes += static_cast<double>((sources.back().first_row + sources.back().rows) * kind.bytes());
    assemblies.emplace_back(*facts, std::move(kind), std::move(sources)).Request(wanted, requests);
  }
  SHOAL_RETURN_IF_ERROR(CheckBytes(bytes));
  SHOAL_ASSIGN_OR_RETURN(const Session::Replies replies, session_.Exchange(requests));
  Client::Pulled pulled{.version = replies.empty() ? session_.job_state().version() : INT64_MAX};
  for (const auto& [partition, reply] : replies)
    pulled.version = std::min(pulled.version, reply.version());
  for (const Assembly& assembly : assemblies) pulled.values.push_back(assembly.Finish(replies));
  return pulled;
}

}  // namespace shoal
