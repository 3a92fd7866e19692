#include "serve/export/variables.h"

#include <numeric>

#include "lib/base/status.h"
#include "serve/export/new_folder.h"
#include "serve/saved_variable.h"
#include "serve/sorted_rows.h"

namespace shoal {
namespace {

using Take = ExportedVariable::Take;

// Keeps the order of one table at a time.
class RowOrder {
 public:
  explicit RowOrder(const SavedModel& model) : model_(model) {}

  const SortedRows<int64_t>& Of(int table) {
    if (std::exchange(table_, table) != table) {
      rows_ = SortedRows<int64_t>();
      rows_ = SortRows<int64_t>(model_, table);
    }
    return rows_;
  }

 private:
  const SavedModel& model_;
  int table_ = -1;
  SortedRows<int64_t> rows_;
};

ExportedVariable FromLayout(const SavedModel& model, const std::string& name,
                            const VariablePlace& place, const std::shared_ptr<RowOrder>& order) {
  const size_t size = SizeOf(*place.variable);
  ExportedVariable variable{
      .name = name, .shape = {place.variable->shape().begin(), place.variable->shape().end()}};
  if (place.table < 0) {
    variable.read = [values = BytesAt(&model.dense()[place.offset], size)](const Take& take) {
      return take({}, values);
    };
    return variable;
  }
  variable.shape.insert(variable.shape.begin(),
                        static_cast<int64_t>(CountRows(model, place.table)));
  variable.key_halves = 1;
  variable.table = model.layout().tables(place.table).name();
  variable.read = [order, place, size](const Take& take) {
    for (const auto& [key, row] : order->Of(place.table))
      SHOAL_RETURN_IF_ERROR(take(key, BytesAt(row + place.offset, size)));
    return absl::OkStatus();
  };
  return variable;
}

ExportedVariable FromProgram(const SavedModel& model, const pb::VariableFacts& facts) {
  const VariableShape cut(facts.spec());
  ExportedVariable variable{.name = facts.spec().name(),
                            .type = cut.type(),
                            .shape = {facts.spec().shape().begin(), facts.spec().shape().end()}};
  if (cut.is_hashed()) {
    variable.shape[0] = std::ssize(BlocksOf(model, facts));
    variable.key_halves = facts.spec().kind() == pb::VariableSpec::HASHED128 ? 2 : 1;
    variable.table = variable.name;
  }
  variable.read = [&model, facts](const Take& take) { return ReadBlocks(model, facts, "", take); };
  return variable;
}

}  // namespace

size_t ExportedVariable::bytes() const {
  return SizeOf(type) * std::reduce(shape.begin(), shape.end(), int64_t{1}, std::multiplies());
}

nlohmann::ordered_json ExportedVariable::Describe() const {
  nlohmann::ordered_json facts = {{"name", name}, {"type", NameOf(type)}, {"shape", shape}};
  if (key_halves > 0) facts["keyBits"] = 64 * key_halves;
  return facts;
}

std::vector<ExportedVariable> VariablesToExport(const SavedModel& model) {
  std::vector<ExportedVariable> variables;
  const auto order = std::make_shared<RowOrder>(model);
  for (const auto& [name, place] : PlacesOf(model.layout()))
    variables.push_back(FromLayout(model, name, place, order));
  for (const auto& [name, facts] : VariablesOf(model))
    variables.push_back(FromProgram(model, facts));
  return variables;
}

}  // namespace shoal
