// shoal/client.h, variable.h, tape.h and reader.h.
#include "lib/base/clock.h"
#include "python/native/bindings.h"
#include "python/native/calls.h"
#include "sdk/client/connection.h"
#include "shoal/reader.h"
#include "shoal/tape.h"

namespace shoal::python {
namespace {

using Wanted = std::vector<std::pair<std::string, std::optional<Ids>>>;

absl::StatusOr<Client> Connect(const py::object& given, double patience) {
  const Identity identity = IdentityFrom(given);
  const auto heartbeat = std::make_shared<Heartbeat>(identity);
  SHOAL_ASSIGN_OR_RETURN(
      auto connection,
      Interruptible(
          [&] { heartbeat->End(absl::OkStatus()); },
          [&] { return Connection::Open(identity, heartbeat, Now() + absl::Seconds(patience)); }));
  return Client(std::move(connection));
}

py::tuple Standing(const Client& client) {
  const Turn turn(client);
  return py::make_tuple(client.worker_index(), client.workers(), client.finished_workers(),
                        client.version(), client.output());
}

// `spec` is as Client.declare() builds it.
absl::StatusOr<Variable> Register(Client& client, const py::dict& spec) {
  const auto number = [&](const char* name) { return Cast<double>(spec[name]); };
  const VariableSpec converted{
      Cast<std::string>(spec["name"]),
      TypeNamed(Cast<std::string>(spec["type"])),
      Cast<Shape>(spec["shape"]),
      static_cast<Kind>(Cast<int>(spec["kind"])),
      {static_cast<Initializer::Draw>(Cast<int>(spec["draw"])), number("center"), number("spread"),
       Cast<std::optional<Tensor>>(spec["given"])},
      Cast<bool>(spec["trainable"]),
      Cast<bool>(spec["saved"]),
      number("admission")};
  return OnClient(client, [&] { return client.Register(converted); });
}

py::tuple Describe(const Variable& variable) {
  const VariableSpec& spec = variable.spec();
  return py::make_tuple(spec.name, NameOf(spec.type), spec.shape, static_cast<int>(spec.kind));
}

std::vector<Client::Rows> RowsOf(const Wanted& wanted) {
  std::vector<Client::Rows> rows;
  for (const auto& [variable, ids] : wanted) rows.push_back({variable, ids});
  return rows;
}

// Without ids, all of it.
absl::Status Change(const Variable& variable, Client& client, bool adds, const Tensor& values,
                    const std::optional<Ids>& ids) {
  return OnClient(client, [&] {
    if (adds) return ids ? variable.Add(*ids, values) : variable.Add(values);
    return ids ? variable.Assign(*ids, values) : variable.Assign(values);
  });
}

absl::Status ChangeRows(Client& client, bool adds, const std::vector<Variable>& variables,
                        const std::vector<Ids>& ids, const std::vector<Tensor>& rows) {
  return OnClient(client, [&] {
    return adds ? client.Add(variables, ids, rows) : client.Assign(variables, ids, rows);
  });
}

absl::StatusOr<bool> Report(Client& client, const std::vector<py::tuple>& entries,
                            const py::object& given, int64_t version) {
  Gradients gradients;
  for (const py::tuple& entry : entries) {
    gradients.Add({Cast<std::string>(entry[0]), Cast<std::optional<Ids>>(entry[1]),
                   TensorFrom(entry[2]),
                   entry[3].is_none() ? std::nullopt : std::optional(OptimizerFrom(entry[3]))});
  }
  const Optimizer optimizer = OptimizerFrom(given);
  SHOAL_ASSIGN_OR_RETURN(const Client::Verdict verdict, OnClient(client, [&] {
                           return client.Report(gradients, optimizer, version);
                         }));
  return verdict.accepted;
}

absl::StatusOr<py::tuple> Pull(Client& client, const Wanted& wanted) {
  SHOAL_ASSIGN_OR_RETURN(const Client::Pulled pulled,
                         OnClient(client, [&] { return client.Pull(RowsOf(wanted)); }));
  return py::make_tuple(pulled.values, pulled.version);
}

absl::StatusOr<std::vector<Tensor>> AllReduce(Client& client, const py::list& arrays,
                                              const std::string& name) {
  std::vector<Tensor> own;
  for (const py::handle array : arrays) own.push_back(TensorFrom(array));
  return OnClient(client, [&] { return client.AllReduce(own, name); });
}

absl::StatusOr<py::tuple> AllReduceRows(Client& client, py::handle rows,
                                        const Array<int64_t>& indices, const Shape& dense_shape,
                                        const std::string& name) {
  const std::vector<SparseTensor> own = {
      {TensorFrom(rows), {indices.data(), indices.data() + indices.size()}, dense_shape}};
  SHOAL_ASSIGN_OR_RETURN(const auto all,
                         OnClient(client, [&] { return client.AllReduce(own, name); }));
  return py::make_tuple(all.at(0).rows, Copied<int64_t>(std::span(all[0].indices)));
}

absl::StatusOr<Tensor> LookUp(Tape& tape, Client& client, const Variable& variable, const Ids& ids,
                              const std::optional<Array<int64_t>>& ends,
                              const Array<double>& weights, int combiner) {
  if (!ends) return OnClient(client, [&] { return tape.LookUp(variable, ids); });
  const Bags bags{ids,
                  {ends->data(), ends->data() + ends->size()},
                  {weights.data(), weights.data() + weights.size()}};
  return OnClient(client,
                  [&] { return tape.LookUp(variable, bags, static_cast<Combiner>(combiner)); });
}

absl::StatusOr<py::list> Backward(const Tape& tape, const Client& client,
                                  const std::vector<Tensor>& of_look_ups) {
  const Turn turn(client);
  Gradients gradients;
  SHOAL_RETURN_IF_ERROR(tape.Backward(of_look_ups, gradients));
  py::list entries;
  for (const Gradients::Entry& entry : gradients.entries())
    entries.append(py::make_tuple(entry.variable, entry.ids, entry.values));
  return entries;
}

void BindClientItself(py::module_& module) {
  py::class_<Client>(module, "Client")
      .def_static("connect", Connect)
      .def("standing", Standing)
      .def("leave", [](const Client& client) { Leave(client, "this client is closed"); })
      .def("fork", Waiting(&Client::Fork))
      .def("reconnect", Waiting(&Client::Reconnect))
      .def("close", Waiting(&Client::Close))
      .def("refresh", Waiting(&Client::Refresh))
      .def("register", Register)
      .def("find", Waiting(&Client::Find))
      .def("pull", Pull)
      .def("change_rows", ChangeRows)
      .def("report", Report)
      .def("save", Waiting(&Client::Save))
      .def("restore", Waiting(&Client::Restore))
      .def("enter_step", Waiting(&Client::EnterStep))
      .def("enter_round", Waiting(&Client::EnterRound))
      .def("leave_round", Waiting(&Client::LeaveRound))
      .def("barrier", Waiting(&Client::Barrier))
      .def("all_reduce", AllReduce)
      .def("all_reduce_rows", AllReduceRows)
      .def("finish", Waiting(&Client::Finish))
      .def("await_finished", Waiting(&Client::AwaitFinished));
}

void BindVariable(py::module_& module) {
  py::class_<Variable>(module, "Variable")
      .def("describe", Describe)
      .def("initialize", Waiting(&Variable::Initialize))
      .def("reset", Waiting(&Variable::Reset))
      .def("is_initialized", Waiting(&Variable::IsInitialized))
      .def("change", Change)
      .def("slots", Waiting(&Variable::Slots))
      .def("pull_slot", Waiting(&Variable::PullSlot))
      .def("create", Waiting(&Variable::Create))
      .def("count_keys", Waiting(&Variable::CountKeys))
      .def("mark", Waiting(&Variable::Mark))
      .def("filter", Waiting(&Variable::Filter));
}

void BindTape(py::module_& module) {
  py::class_<Tape>(module, "Tape")
      .def_static(
          "open", [](Client& client) { return Tape(client); }, py::keep_alive<0, 1>())
      .def("pull", Waiting(py::overload_cast<const Variable&>(&Tape::Pull)))
      .def("look_up", LookUp)
      .def("backward", Backward)
      .def("version", Waiting(&Tape::version));
}

void BindPosition(py::module_& module) {
  py::class_<SavedPosition>(module, "SavedPosition")
      .def_static(
          "open",
          [](Client& client, const std::string& source) {
            return OnClient(client, [&] { return SavedPosition::Open(client, source); });
          },
          py::keep_alive<0, 1>())
      .def("load",
           [](SavedPosition& saved, Client& client) -> absl::StatusOr<py::tuple> {
             SHOAL_ASSIGN_OR_RETURN(const auto position,
                                    OnClient(client, [&] { return saved.Load(); }));
             const auto [state, offset] = position.value_or(SavedPosition::Position());
             return py::make_tuple(offset, BytesOf(state));
           })
      .def("save",
           [](SavedPosition& saved, Client& client, int64_t offset, const std::string& state) {
             return OnClient(client, [&] { return saved.Save({state, offset}).status(); });
           });
}

}  // namespace

void BindClient(py::module_& module) {
  module.def("identity_from_environment", []() -> absl::StatusOr<py::tuple> {
    SHOAL_ASSIGN_OR_RETURN(const Identity identity, Identity::FromEnvironment());
    return FieldsOf(identity);
  });
  BindClientItself(module);
  BindVariable(module);
  BindTape(module);
  BindPosition(module);
}

}  // namespace shoal::python
