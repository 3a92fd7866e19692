// shoal/loop.h, hooks.h, estimator.h, worker.h and test_cluster.h.
#include "python/native/bindings.h"
#include "python/native/calls.h"
#include "python/native/model.h"
#include "shoal/estimator.h"
#include "shoal/hooks.h"
#include "shoal/test_cluster.h"
#include "shoal/worker.h"

namespace shoal::python {
namespace {

using Limit = std::optional<int64_t>;

// Calls a shoal._loop.HookBridge.
class PythonHook final : public Hook {
 public:
  explicit PythonHook(const py::object& bridge)
      : bridge_(bridge), priority_(Cast<int>(bridge.attr("priority"))) {}

  int priority() const override { return priority_; }

  absl::Status OnConnect(Client& client) override {
    return Guarded([&] { (*bridge_).attr("on_connect")(Share(client)); });
  }
  absl::StatusOr<Names> BeforeStep(Client& /*client*/) override {
    return GuardedValue([&] { return Cast<Names>((*bridge_).attr("before_step")()); });
  }
  absl::Status AfterStep(Client& /*client*/, const Values& fetched) override {
    return Guarded([&] { (*bridge_).attr("after_step")(fetched); });
  }
  absl::Status End(Client& /*client*/) override {
    return Guarded([&] { (*bridge_).attr("end")(); });
  }

 private:
  const Held bridge_;
  const int priority_;
};

using Bridges = std::vector<py::object>;

Hooks HooksOf(const Bridges& bridges) {
  Hooks hooks;
  for (const py::object& bridge : bridges) hooks.push_back(std::make_shared<PythonHook>(bridge));
  return hooks;
}

Values ValuesFrom(py::handle mapping) {
  Values values;
  for (const py::handle name : mapping) values[Cast<std::string>(name)] = TensorFrom(mapping[name]);
  return values;
}

// `next` returns a shoal.Batch, or raises EndOfData.
Input InputOf(const py::object& next) {
  return [held = Held(next), batch = std::make_shared<OwnedBatch>()] {
    return GuardedValue([&] { return (*batch = OwnedBatch((*held)())).view(); });
  };
}

void BindHooks(py::module_& module) {
  py::class_<Hook>(module, "Hook")
      .def_static("restore", RestoreHook)
      .def_static("initialize", InitializeHook)
      .def_static("await_initialized", AwaitInitializedHook)
      .def_static("finish_rate", FinishRateHook)
      .def_static("logger", [](const Names& values, const std::string& format,
                               int64_t every) { return LoggerHook(values, format, every); })
      .def_static("checkpoint",
                  [](Limit versions, std::optional<double> seconds) {
                    CheckpointInterval every{versions};
                    if (seconds) every.time.emplace(*seconds);
                    return CheckpointHook(every);
                  })
      .def("priority", &Hook::priority)
      .def("on_connect",
           [](Hook& hook, Client& client) {
             return OnClient(client, [&] { return hook.OnConnect(client); });
           })
      .def("before_step",
           [](Hook& hook, Client& client) {
             return OnClient(client, [&] { return hook.BeforeStep(client); });
           })
      .def("after_step",
           [](Hook& hook, Client& client, py::handle given) {
             const Values fetched = ValuesFrom(given);
             return OnClient(client, [&] { return hook.AfterStep(client, fetched); });
           })
      .def("end", [](Hook& hook, Client& client) {
        return OnClient(client, [&] { return hook.End(client); });
      });
}

Loop MakeLoop(Client& client, const py::object& step, const Bridges& hooks) {
  const auto compute = [held = Held(step)](const Names& wanted, const Values& /*fed*/) {
    return GuardedValue([&] { return ValuesFrom((*held)(wanted)); });
  };
  return {client, compute, HooksOf(hooks)};
}

void BindLoop(py::module_& module) {
  py::class_<Loop>(module, "Loop")
      .def_static("create", MakeLoop, py::keep_alive<0, 1>())
      .def("step", Waiting(&Loop::Step))
      .def("end", Waiting(&Loop::End))
      .def("run", Waiting(&Loop::Run))
      .def("should_stop", &Loop::should_stop)
      .def("steps", &Loop::steps);
}

absl::StatusOr<Estimator> MakeEstimator(Client& client, const std::optional<py::object>& make_model,
                                        const py::object& given, const py::object& optimizer,
                                        const py::dict& overrides, bool mean_loss) {
  EstimatorOptions options{.optimizer = OptimizerFrom(optimizer), .mean_loss = mean_loss};
  for (const auto& [part, own] : overrides) options.overrides[PartFrom(part)] = OptimizerFrom(own);
  const ModelFactory factory = FactoryOf(make_model);
  const ModelSettings settings = SettingsFrom(given);
  return OnClient(client, [&] { return Estimator::Create(client, factory, settings, options); });
}

absl::Status Train(Estimator& estimator, Client& client, const py::object& next, Limit steps,
                   Limit checkpoint_every, int64_t log_every, const Bridges& hooks) {
  const Input input = InputOf(next);
  const TrainOptions options{steps, checkpoint_every, log_every, HooksOf(hooks)};
  return OnClient(client, [&] { return estimator.Train(input, options); });
}

absl::StatusOr<py::tuple> Evaluate(Estimator& estimator, Client& client, const py::object& next,
                                   const std::optional<std::string>& checkpoint, Limit steps) {
  const Input input = InputOf(next);
  SHOAL_ASSIGN_OR_RETURN(const Evaluation found, OnClient(client, [&] {
                           return estimator.Evaluate(input, {checkpoint, steps});
                         }));
  return py::make_tuple(found.version, found.records, found.loss, found.auc);
}

absl::StatusOr<Tensor> PredictWith(Estimator& estimator, Client& client, const py::object& next,
                                   const std::optional<std::string>& checkpoint, Limit steps) {
  const Input input = InputOf(next);
  return OnClient(client, [&] { return estimator.Predict(input, {checkpoint, steps}); });
}

void BindEstimator(py::module_& module) {
  py::class_<Estimator>(module, "Estimator")
      .def_static("create", MakeEstimator, py::keep_alive<0, 1>())
      .def("train", Train)
      .def("evaluate", Evaluate)
      .def("predict", PredictWith)
      .def("export", Waiting(&Estimator::Export));
}

int RunAProgram(const py::object& program) {
  std::optional<py::object> shared;
  const SignalsAsInAProgram signals;
  const int status = [&] {
    const WithoutGil released;
    return RunProgram(
        [&](Client& client) { return Guarded([&] { program(shared.emplace(Share(client))); }); });
  }();
  if (shared) shared->attr("leave")();
  return status;
}

int RunAWorker(const py::object& make_model, const Bridges& bridges) {
  const ModelFactory factory = FactoryOf(make_model);
  const Hooks hooks = HooksOf(bridges);
  const SignalsAsInAProgram signals;
  const WithoutGil released;
  return RunWorker(factory, hooks);
}

absl::Status Work(const py::object& given, const py::object& make_model, const Bridges& bridges) {
  const Identity identity = IdentityFrom(given);
  const ModelFactory factory = FactoryOf(make_model);
  const Hooks hooks = HooksOf(bridges);
  std::stop_source leave;
  return Interruptible([&] { leave.request_stop(); },
                       [&] { return WorkOnTasks(identity, factory, hooks, leave.get_token()); });
}

void BindTestCluster(py::module_& module) {
  const py::call_guard<WithoutGil> released;
  py::class_<TestCluster>(module, "TestCluster")
      .def_static(
          "start",
          [](int workers, int ps, const std::string& spec) {
            return TestCluster::Start({workers, ps, spec});
          },
          released)
      .def("output", &TestCluster::output)
      .def("worker",
           [](const TestCluster& cluster, int index) { return FieldsOf(cluster.Worker(index)); })
      .def("kill_ps", &TestCluster::KillPs, released)
      .def("kill_master", &TestCluster::KillMaster, released)
      .def("add_ps", &TestCluster::AddPs, released)
      .def("finish", [](TestCluster& cluster) {
        std::stop_source give_up;
        return Interruptible([&] { give_up.request_stop(); },
                             [&] { return cluster.Finish(give_up.get_token()); });
      });
}

}  // namespace

void BindTraining(py::module_& module) {
  module.def("run_program", RunAProgram);
  module.def("run_worker", RunAWorker);
  module.def("work_on_tasks", Work);
  BindHooks(module);
  BindLoop(module);
  BindEstimator(module);
  BindTestCluster(module);
}

}  // namespace shoal::python
