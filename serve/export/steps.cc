#include "serve/export/steps.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "lib/model/network.h"

namespace shoal {
namespace {

class StepWriter final : public OnnxWriter {
 public:
  Value Node(const std::string& op, const std::vector<Value>& inputs,
             const std::map<std::string, int64_t>& attributes) override {
    Value name = absl::StrCat("x", steps.size());
    steps.push_back(absl::StrCat(name, " = ", op, "(", absl::StrJoin(inputs, ", "),
                                 attributes.empty() ? "" : ", ",
                                 absl::StrJoin(attributes, ", ", absl::PairFormatter("=")), ")"));
    return name;
  }
  Value Scalar(float value) override { return absl::StrCat(value); }
  Value List(const Integers& values) override { return "[" + absl::StrJoin(values, ", ") + "]"; }
  Value Weights(const std::string& name, int64_t count) override {
    return count > 1 ? absl::StrCat("[", name, " and the next ", count - 1, "]") : name;
  }
  Value Numbers() override { return "numbers"; }
  Rows LookUp(const std::string& variable) override {
    return {"rowsByFeature(" + variable + ")", "rowsByKey(" + variable + ")", "weightsByKey"};
  }

  std::vector<std::string> steps;
};

}  // namespace

std::vector<std::string> StepsOf(const ModelSettings& settings) {
  StepWriter writer;
  if (const auto network = Network::Create(settings); network.ok()) (*network)->Export(writer);
  return writer.steps;
}

}  // namespace shoal
