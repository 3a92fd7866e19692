#include "sdk/client/conversions.h"

#include <cmath>
#include <nlohmann/json.hpp>

#include "lib/base/proto_json.h"
#include "lib/base/status.h"
#include "lib/spec/optimizer_rules.h"
#include "lib/variables/variable_shape.h"

namespace shoal {
namespace {

using Json = nlohmann::ordered_json;

template <typename T>
void Set(Json& json, const char* field, const std::optional<T>& value) {
  if (value) json[field] = *value;
}

Json JsonOf(const Schedule& schedule) {
  Json json = {{"type", schedule.type}};
  Set(json, "warmupSteps", schedule.warmup_steps);
  Set(json, "decaySteps", schedule.decay_steps);
  Set(json, "decayRate", schedule.decay_rate);
  Set(json, "finalFraction", schedule.final_fraction);
  return json;
}

}  // namespace

pb::VariableSpec ToProto(const VariableSpec& spec) {
  pb::VariableSpec stored;
  stored.set_name(spec.name);
  stored.set_type(ToProto(spec.type));
  stored.mutable_shape()->Assign(spec.shape.begin(), spec.shape.end());
  stored.set_kind(static_cast<pb::VariableSpec::Kind>(spec.kind));
  stored.set_center(spec.initializer.center);
  stored.set_spread(spec.initializer.spread);
  stored.set_draw(static_cast<pb::VariableSpec::Draw>(spec.initializer.draw));
  stored.set_trainable(spec.trainable && IsFloat(spec.type));
  stored.set_saved(spec.saved);
  stored.set_admission(spec.admission);
  return stored;
}

VariableSpec FromProto(const pb::VariableSpec& spec) {
  return {spec.name(),
          TypeFrom(spec.type()),
          {spec.shape().begin(), spec.shape().end()},
          static_cast<Kind>(spec.kind()),
          {static_cast<Initializer::Draw>(spec.draw()), spec.center(), spec.spread()},
          spec.trainable(),
          spec.saved(),
          spec.admission()};
}

pb::Tensor ToProto(const Tensor& tensor) {
  pb::Tensor sent;
  sent.set_type(ToProto(tensor.type()));
  sent.mutable_shape()->Assign(tensor.shape().begin(), tensor.shape().end());
  sent.set_values(tensor.bytes());
  return sent;
}

absl::StatusOr<Tensor> FromProto(const pb::Tensor& tensor) {
  if (!pb::VariableSpec::Type_IsValid(tensor.type()))
    return Invalid("a tensor has an unknown type");
  Tensor received(TypeFrom(tensor.type()), {tensor.shape().begin(), tensor.shape().end()},
                  tensor.values());
  SHOAL_RETURN_IF_ERROR(received.Check());
  return received;
}

absl::StatusOr<pb::OptimizerSpec> ToProto(const Optimizer& optimizer) {
  Json json = {{"type", optimizer.type}};
  Set(json, "learningRate", optimizer.learning_rate);
  Set(json, "initialAccumulator", optimizer.initial_accumulator);
  Set(json, "momentum", optimizer.momentum);
  Set(json, "nesterov", optimizer.nesterov);
  Set(json, "beta1", optimizer.beta1);
  Set(json, "beta2", optimizer.beta2);
  Set(json, "biasCorrection", optimizer.bias_correction);
  Set(json, "epsilon", optimizer.epsilon);
  Set(json, "rho", optimizer.rho);
  Set(json, "learningRatePower", optimizer.learning_rate_power);
  Set(json, "l1Strength", optimizer.l1_strength);
  Set(json, "l2Strength", optimizer.l2_strength);
  if (optimizer.schedule) json["schedule"] = JsonOf(*optimizer.schedule);
  pb::OptimizerSpec spec;
  if (const absl::Status read = FromJson(json, spec); !read.ok())
    return Invalid("optimizer.%s", read.message());
  SHOAL_RETURN_IF_ERROR(CompleteOptimizer("optimizer", /*summed=*/1, spec));
  return spec;
}

std::string Describe(Type type, const Shape& shape) {
  return absl::StrFormat("%s %s", NameOf(type), ShapeText(shape));
}

absl::Status CheckTensor(const std::string& what, const Tensor& tensor, Type type,
                         const Shape& shape) {
  SHOAL_RETURN_IF_ERROR(Within(what, tensor.Check()));
  if (tensor.type() == type && tensor.shape() == shape) return absl::OkStatus();
  return Invalid("%s: is %s, but must be %s", what, Describe(tensor.type(), tensor.shape()),
                 Describe(type, shape));
}

absl::Status CheckFinite(const std::string& what, const Tensor& tensor) {
  for (const double value : tensor.ToDoubles()) {
    if (!std::isfinite(value)) return Invalid("%s holds %g, and must be finite", what, value);
  }
  return absl::OkStatus();
}

Shape WithRows(Shape shape, size_t rows) {
  if (shape.empty()) shape.emplace_back();
  shape[0] = static_cast<int64_t>(rows);
  return shape;
}

size_t RowBytesOf(const Tensor& tensor) {
  return RowKind{tensor.type(), WithRows(tensor.shape(), 1)}.bytes();
}

}  // namespace shoal
