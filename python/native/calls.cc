#include "python/native/calls.h"

#include <map>
#include <thread>

#include "sdk/client/connection.h"

namespace shoal::python {
namespace {

// Needs the GIL.
std::map<const Connection*, std::thread::id>& Users() {
  static auto& users = *new std::map<const Connection*, std::thread::id>;
  return users;
}

template <typename T>
void Read(py::handle object, const char* name, T& field) {
  field = Cast<T>(object.attr(name));
}

}  // namespace

Turn::Turn(const Client& client) {
  const auto [user, is_new] = Users().emplace(&client.connection(), std::this_thread::get_id());
  if (is_new) taken_ = user->first;
  if (user->second != std::this_thread::get_id()) {
    Raise(absl::FailedPreconditionError(
        "another thread is using this client; give each its own, with fork()"));
  }
}

Turn::~Turn() { Users().erase(taken_); }

void Leave(const Client& client, const char* why) {
  client.connection().session().lifetime()->End(absl::CancelledError(why));
}

py::object Share(const Client& client) {
  return py::cast(Client(client.connection().shared_from_this()));
}

Identity IdentityFrom(py::handle identity) {
  Identity converted;
  Read(identity, "name", converted.name);
  Read(identity, "master", converted.master);
  Read(identity, "token", converted.token);
  Read(identity, "uid", converted.uid);
  Read(identity, "threads", converted.threads);
  return converted;
}

py::tuple FieldsOf(const Identity& identity) {
  return py::make_tuple(identity.name, identity.master, identity.token, identity.uid,
                        identity.threads);
}

Optimizer OptimizerFrom(py::handle optimizer) {
  Optimizer converted;
  Read(optimizer, "type", converted.type);
  Read(optimizer, "learning_rate", converted.learning_rate);
  Read(optimizer, "initial_accumulator", converted.initial_accumulator);
  Read(optimizer, "momentum", converted.momentum);
  Read(optimizer, "nesterov", converted.nesterov);
  Read(optimizer, "beta1", converted.beta1);
  Read(optimizer, "beta2", converted.beta2);
  Read(optimizer, "bias_correction", converted.bias_correction);
  Read(optimizer, "epsilon", converted.epsilon);
  Read(optimizer, "rho", converted.rho);
  Read(optimizer, "learning_rate_power", converted.learning_rate_power);
  Read(optimizer, "l1_strength", converted.l1_strength);
  Read(optimizer, "l2_strength", converted.l2_strength);
  if (const py::object given = optimizer.attr("schedule"); !given.is_none()) {
    Schedule& schedule = converted.schedule.emplace();
    Read(given, "type", schedule.type);
    Read(given, "warmup_steps", schedule.warmup_steps);
    Read(given, "decay_steps", schedule.decay_steps);
    Read(given, "decay_rate", schedule.decay_rate);
    Read(given, "final_fraction", schedule.final_fraction);
  }
  return converted;
}

}  // namespace shoal::python
