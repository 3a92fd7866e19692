#include "shoal/variable.h"

#include <array>

#include "absl/strings/ascii.h"
#include "absl/strings/strip.h"
#include "lib/base/status.h"
#include "lib/base/text.h"
#include "lib/model/optimizer.h"
#include "sdk/client/write.h"

namespace shoal {
namespace {

absl::Status Change(Connection& connection, pb::Change::Operation operation,
                    const std::string& name, const std::optional<Ids>& ids, const Tensor& values) {
  SHOAL_ASSIGN_OR_RETURN(const pb::VariableFacts* facts, connection.Usable(name));
  Write write(connection);
  SHOAL_RETURN_IF_ERROR(write.Add(operation, facts->spec(), ids, values));
  return write.Commit().status();
}

absl::StatusOr<Tensor> Read(Connection& connection, const Connection::Wanted& wanted) {
  SHOAL_ASSIGN_OR_RETURN(Client::Pulled pulled, connection.Read({&wanted, 1}));
  return std::move(pulled.values[0]);
}

absl::StatusOr<const pb::VariableFacts*> Hashed(Connection& connection, const std::string& name) {
  SHOAL_ASSIGN_OR_RETURN(const pb::VariableFacts* facts, connection.Usable(name));
  if (facts->spec().kind() != pb::VariableSpec::INDEXED) return facts;
  return Invalid("the variable %s is %s, and must be hashed for that", Quoted(name),
                 Describe(facts->spec()));
}

absl::StatusOr<pb::Change> ParseFilter(const std::string& pattern, int64_t i, double d) {
  // Longer ones first.
  constexpr std::array<std::pair<const char*, pb::Change::Comparison>, 6> kComparisons = {
      {{"==", pb::Change::EQUAL},
       {"!=", pb::Change::UNEQUAL},
       {"<=", pb::Change::AT_MOST},
       {">=", pb::Change::AT_LEAST},
       {"<", pb::Change::LESS},
       {">", pb::Change::GREATER}}};
  pb::Change filter;
  filter.set_operation(pb::Change::FILTER);
  absl::string_view rest = absl::StripAsciiWhitespace(pattern);
  if (absl::ConsumePrefix(&rest, "i")) {
    filter.set_integer(i);
  } else if (absl::ConsumePrefix(&rest, "d")) {
    filter.set_real(d);
  }
  rest = absl::StripAsciiWhitespace(rest);
  for (const auto& [sign, comparison] : kComparisons) {
    if (!absl::ConsumePrefix(&rest, sign)) continue;
    filter.set_comparison(comparison);
    filter.set_slot(std::string(absl::StripAsciiWhitespace(rest)));
    break;
  }
  if (filter.argument_case() != pb::Change::ARGUMENT_NOT_SET && !filter.slot().empty())
    return filter;
  return Invalid(
      "the pattern is %s, but must be i or d, then one of == != < <= > >=, then a slot, as in "
      "\"i>seen\"",
      Quoted(pattern));
}

}  // namespace

absl::Status Variable::Initialize() const {
  return connection_->Initialize(*spec_, /*afresh=*/false);
}
absl::Status Variable::Reset() const { return connection_->Initialize(*spec_, /*afresh=*/true); }

absl::StatusOr<bool> Variable::IsInitialized() const {
  SHOAL_ASSIGN_OR_RETURN(const pb::VariableFacts* facts, connection_->Describe(name()));
  return facts->initialized();
}

absl::StatusOr<Tensor> Variable::Pull() const { return Read(*connection_, {name(), std::nullopt}); }
absl::StatusOr<Tensor> Variable::Pull(const Ids& ids) const {
  return Read(*connection_, {name(), ids});
}

absl::Status Variable::Assign(const Tensor& values) const {
  return Change(*connection_, pb::Change::ASSIGN, name(), std::nullopt, values);
}
absl::Status Variable::Add(const Tensor& values) const {
  return Change(*connection_, pb::Change::ADD, name(), std::nullopt, values);
}
absl::Status Variable::Assign(const Ids& ids, const Tensor& rows) const {
  return Change(*connection_, pb::Change::ASSIGN, name(), ids, rows);
}
absl::Status Variable::Add(const Ids& ids, const Tensor& rows) const {
  return Change(*connection_, pb::Change::ADD, name(), ids, rows);
}

absl::StatusOr<std::vector<std::string>> Variable::Slots() const {
  SHOAL_ASSIGN_OR_RETURN(const pb::VariableFacts* facts, connection_->Describe(name()));
  std::vector<std::string> names;
  for (const pb::VariableFacts::Slot& slot : facts->slots()) names.push_back(slot.name());
  return names;
}

absl::StatusOr<Tensor> Variable::PullSlot(const std::string& slot,
                                          const std::optional<Ids>& ids) const {
  SHOAL_RETURN_IF_ERROR(connection_->Describe(name()).status());
  return Read(*connection_, {name(), ids, slot});
}

absl::Status Variable::Create(const Ids& keys) const {
  SHOAL_ASSIGN_OR_RETURN(const pb::VariableFacts* facts, Hashed(*connection_, name()));
  pb::Change create;
  create.set_operation(pb::Change::CREATE);
  Write write(*connection_);
  SHOAL_RETURN_IF_ERROR(write.AddForKeys(create, facts->spec(), keys));
  return write.Commit().status();
}

absl::StatusOr<int64_t> Variable::CountKeys() const {
  SHOAL_RETURN_IF_ERROR(Hashed(*connection_, name()).status());
  Session::Requests requests;
  for (int partition = 0; partition < connection_->session().partitions(); ++partition)
    requests[partition].add_reads()->mutable_rows()->set_variable(name());
  SHOAL_ASSIGN_OR_RETURN(const Session::Replies replies, connection_->session().Exchange(requests));
  int64_t keys = 0;
  for (const auto& [partition, reply] : replies) keys += reply.reads(0).count();
  return keys;
}

absl::Status Variable::Mark(const Ids& keys, const std::string& slot, int64_t value) const {
  constexpr size_t kLongestSlot = 40;
  SHOAL_ASSIGN_OR_RETURN(const pb::VariableFacts* facts, Hashed(*connection_, name()));
  if (slot.empty() || slot.size() > kLongestSlot ||
      !std::ranges::all_of(slot, [](char c) { return absl::ascii_isalnum(c) || c == '_'; }))
    return Invalid("a slot's name must be 1 to %d letters, digits and underscores, but is %s",
                   kLongestSlot, Quoted(slot));
  if (IsSlotOfAnOptimizer(slot))
    return Invalid("%s is a slot of an optimizer; give the mark another name", Quoted(slot));
  pb::Change mark;
  mark.set_operation(pb::Change::MARK);
  mark.set_slot(slot);
  mark.set_integer(value);
  Write write(*connection_);
  SHOAL_RETURN_IF_ERROR(write.AddForKeys(mark, facts->spec(), keys));
  write.commit().set_variable(name());
  write.commit().set_mark(slot);
  return write.Commit().status();
}

absl::Status Variable::Filter(const std::string& pattern, int64_t i, double d) const {
  SHOAL_ASSIGN_OR_RETURN(const pb::Change filter, ParseFilter(pattern, i, d));
  SHOAL_RETURN_IF_ERROR(connection_->Describe(name()).status());
  SHOAL_ASSIGN_OR_RETURN(const pb::VariableFacts* facts, Hashed(*connection_, name()));
  SHOAL_ASSIGN_OR_RETURN(const RowKind kind, RowKindOf(*facts, filter.slot()));
  if (const size_t values = kind.bytes() / SizeOf(kind.type); values != 1)
    return Invalid("the slot %s has %d values for each row, and a filter needs 1",
                   Quoted(filter.slot()), values);
  Write write(*connection_);
  write.AddEverywhere(filter, name());
  return write.Commit().status();
}

}  // namespace shoal
