// Calls on a Client, which may wait for a long time.
#pragma once

#include "python/native/signals.h"
#include "python/native/tensors.h"
#include "shoal/client.h"

namespace shoal::python {

// Returns what `call` does, run without the GIL. On Ctrl-C, `cancel` must make it return.
template <typename Call>
auto Interruptible(std::function<void()> cancel, Call call) {
  auto result = [&] {
    const InterruptWatch watch(std::move(cancel));
    const WithoutGil released;
    return call();
  }();
  RaiseIfInterrupted();
  return result;
}

// A thread's use of a client, which may nest. It raises if another thread is using it, and needs
// the GIL at both ends.
class Turn {
 public:
  explicit Turn(const Client& client);
  ~Turn();
  Turn(const Turn&) = delete;

 private:
  const Connection* taken_ = nullptr;  // Null if it is nested.
};

// The client and its forks leave the job. Their calls then fail with CANCELLED, and say why.
void Leave(const Client& client, const char* why);

template <typename Call>
auto OnClient(const Client& client, Call call) {
  const Turn turn(client);
  return Interruptible([&] { Leave(client, "this client left its job at a Ctrl-C"); }, call);
}

// A method as a binding. Unless it is the Client's own, Python gives the client as well.
template <typename Self, typename... Arguments, typename Method>
auto WaitingOn(Method method) {
  if constexpr (std::is_same_v<Self, Client>) {
    return [method](Client& client, Arguments... arguments) {
      return OnClient(client, [&] { return (client.*method)(arguments...); });
    };
  } else {
    return [method](Self& self, Client& client, Arguments... arguments) {
      return OnClient(client, [&] { return (self.*method)(arguments...); });
    };
  }
}
template <typename Result, typename Self, typename... Arguments>
auto Waiting(Result (Self::*method)(Arguments...)) {
  return WaitingOn<Self, Arguments...>(method);
}
template <typename Result, typename Self, typename... Arguments>
auto Waiting(Result (Self::*method)(Arguments...) const) {
  return WaitingOn<Self, Arguments...>(method);
}

// Another handle on the same connection, for Python to keep.
py::object Share(const Client& client);

Identity IdentityFrom(py::handle identity);
py::tuple FieldsOf(const Identity& identity);
Optimizer OptimizerFrom(py::handle optimizer);

}  // namespace shoal::python
