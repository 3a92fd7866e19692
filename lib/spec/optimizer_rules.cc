#include "lib/spec/optimizer_rules.h"

#include <tuple>
#include <vector>

#include "lib/base/status.h"

namespace shoal {
namespace {

using Spec = pb::OptimizerSpec;

// Exactly the settings that a type has.
Spec DefaultsOf(Spec::Type type, double summed) {
  Spec spec;
  spec.set_type(type);
  switch (type) {
    // The steps of these two grow with the number of records that are summed.
    case Spec::sgd: spec.set_learning_rate(0.05 / summed); break;
    case Spec::momentum:
      spec.set_learning_rate(0.005 / summed);
      spec.set_inertia(0.9);
      spec.set_nesterov(false);
      break;
    case Spec::adagrad:
      spec.set_learning_rate(0.05);
      spec.set_initial_accumulator(0.1);
      break;
    case Spec::adam:
      spec.set_learning_rate(0.001);
      spec.set_beta1(0.9);
      spec.set_beta2(0.999);
      spec.set_bias_correction(true);
      spec.set_epsilon(1e-8);
      break;
    case Spec::rmsprop:
      spec.set_learning_rate(0.001);
      spec.set_rho(0.9);
      spec.set_inertia(0);
      spec.set_epsilon(1e-10);
      break;
    case Spec::ftrl:
      spec.set_learning_rate(0.05);
      spec.set_initial_accumulator(0.1);
      spec.set_learning_rate_power(-0.5);
      spec.set_l1_strength(0);
      spec.set_l2_strength(0);
      break;
  }
  return spec;
}

Spec DescentAt(double rate) {
  Spec descent;
  descent.set_type(Spec::sgd);
  descent.set_learning_rate(rate);
  return descent;
}

absl::Status CheckSchedule(const std::string& path, const pb::ScheduleSpec& schedule) {
  using Schedule = pb::ScheduleSpec;
  const std::string& type = Schedule::Type_Name(schedule.type());
  const bool decays = schedule.type() != Schedule::constant;
  const bool by_rate =
      schedule.type() == Schedule::exponential || schedule.type() == Schedule::step;
  for (const auto& [field, is_set, is_needed] :
       {std::tuple{"decaySteps", schedule.has_decay_steps(), decays},
        {"decayRate", schedule.has_decay_rate(), by_rate},
        {"finalFraction", schedule.has_final_fraction(),
         decays && schedule.has_final_fraction()}}) {
    if (is_needed && !is_set) return Invalid("%s.%s: is required for %s", path, field, type);
    if (is_set && !is_needed) return Invalid("%s.%s: %s has none; remove it", path, field, type);
  }
  return absl::OkStatus();
}

// Lays the settings that are given over `defaults`.
absl::Status Complete(const std::string& path, Spec defaults, Spec& given) {
  std::vector<const google::protobuf::FieldDescriptor*> fields;
  Spec::GetReflection()->ListFields(given, &fields);
  for (const auto* field : fields) {
    const bool is_common =
        field->number() == Spec::kL2FieldNumber || field->message_type() != nullptr;
    if (!is_common && !Spec::GetReflection()->HasField(defaults, field)) {
      return Invalid("%s.%s: %s has no such setting; remove it", path, field->json_name(),
                     Spec::Type_Name(defaults.type()));
    }
  }
  if (given.has_schedule()) {
    SHOAL_RETURN_IF_ERROR(CheckSchedule(path + ".schedule", given.schedule()));
    defaults.clear_schedule();
  }
  defaults.MergeFrom(given);
  given = std::move(defaults);
  return absl::OkStatus();
}

absl::Status CompleteOverride(const std::string& path, double summed, const Spec& parent,
                              Spec& given) {
  if (given.has_overrides()) return Invalid("%s.overrides: a part has no parts; remove it", path);
  Spec defaults = parent;
  defaults.clear_overrides();
  if (given.has_type() && given.type() != parent.type()) {
    defaults = DefaultsOf(given.type(), summed);
    if (parent.has_l2()) defaults.set_l2(parent.l2());
    if (parent.has_schedule()) *defaults.mutable_schedule() = parent.schedule();
  }
  return Complete(path, std::move(defaults), given);
}

}  // namespace

absl::Status CompleteOptimizer(const std::string& path, double summed, Spec& optimizer) {
  SHOAL_RETURN_IF_ERROR(Complete(path, DefaultsOf(optimizer.type(), summed), optimizer));
  if (!optimizer.has_overrides()) return absl::OkStatus();
  pb::OverridesSpec& all = *optimizer.mutable_overrides();
  for (const auto& [part, given] :
       {std::pair{"wide", all.has_wide() ? all.mutable_wide() : nullptr},
        {"embeddings", all.has_embeddings() ? all.mutable_embeddings() : nullptr},
        {"dense", all.has_dense() ? all.mutable_dense() : nullptr}}) {
    if (given != nullptr)
      SHOAL_RETURN_IF_ERROR(
          CompleteOverride(path + ".overrides." + part, summed, optimizer, *given));
  }
  return absl::OkStatus();
}

const Spec& BufferOptimizer() {
  static const Spec kDescent = DescentAt(1);
  return kDescent;
}

const Spec& OptimizerOf(pb::Variable::Part part, const Spec& optimizer) {
  static const Spec kStandstill = DescentAt(0);
  if (part == pb::Variable::FROZEN) return kStandstill;
  if (part == pb::Variable::BUFFER) return BufferOptimizer();
  const pb::OverridesSpec& all = optimizer.overrides();
  if (part == pb::Variable::WIDE && all.has_wide()) return all.wide();
  if (part == pb::Variable::EMBEDDINGS && all.has_embeddings()) return all.embeddings();
  if (part == pb::Variable::DENSE && all.has_dense()) return all.dense();
  return optimizer;
}

}  // namespace shoal
