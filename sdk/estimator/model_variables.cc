#include "sdk/estimator/model_variables.h"

#include "lib/base/status.h"
#include "lib/model/calling.h"
#include "lib/model/layout.h"

namespace shoal {
namespace {

Shape InRows(Shape shape, size_t rows) {
  shape.insert(shape.begin(), static_cast<int64_t>(rows));
  return shape;
}

Initializer FirstValuesOf(const pb::Variable& weights) {
  const pb::Initializer& first = weights.initializer();
  if (first.values().empty()) return Initializer::Uniform(first.radius(), first.center());
  return Initializer::Given(Tensor::Of<float>({weights.shape().begin(), weights.shape().end()},
                                              {first.values().begin(), first.values().end()}));
}

// A buffer's gradient is the very move that it wants.
std::optional<Optimizer> OwnOptimizerOf(Part part, const std::map<Part, Optimizer>& overrides) {
  if (part == Part::kBuffer) return Optimizer{.type = "sgd", .learning_rate = 1};
  return overrides.contains(part) ? std::optional(overrides.at(part)) : std::nullopt;
}

}  // namespace

absl::StatusOr<ModelVariables> ModelVariables::Declare(Client& client, const Layout& layout,
                                                       const std::map<Part, Optimizer>& overrides) {
  SHOAL_ASSIGN_OR_RETURN(const pb::ModelLayout checked, CheckedLayout(layout));
  ModelVariables variables;
  for (const auto& [name, place] : PlacesOf(checked)) {
    const pb::Variable& weights = *place.variable;
    if (weights.part() == pb::Variable::FROZEN)
      return Invalid("the weights %s are frozen, which only a job with spec.data can keep them",
                     name);
    const Shape shape(weights.shape().begin(), weights.shape().end());
    variables.pieces_.push_back({name, shape, place.table, place.offset, SizeOf(weights),
                                 OwnOptimizerOf(static_cast<Part>(weights.part()), overrides)});
    SHOAL_RETURN_IF_ERROR(client
                              .Declare({.name = name,
                                        .shape = place.table < 0 ? shape : InRows(shape, 0),
                                        .kind = place.table < 0 ? Kind::kIndexed : Kind::kHashed64,
                                        .initializer = FirstValuesOf(weights)})
                              .status());
  }
  for (const pb::TableLayout& table : checked.tables()) variables.widths_.push_back(WidthOf(table));
  variables.keys_.resize(variables.widths_.size());
  variables.weights_.tables.resize(variables.widths_.size());
  variables.weights_.dense.resize(DenseBlocks(checked, 1).size());
  return variables;
}

std::vector<std::string> ModelVariables::names() const {
  std::vector<std::string> all;
  all.reserve(pieces_.size());
  for (const Piece& piece : pieces_) all.push_back(piece.name);
  return all;
}

std::optional<Ids> ModelVariables::IdsOf(const Piece& piece) const {
  if (piece.table < 0) return std::nullopt;
  Ids ids;
  for (const Key key : keys_[piece.table].keys()) ids.emplace_back(static_cast<int64_t>(key));
  return ids;
}

absl::StatusOr<const Parameters*> ModelVariables::Pull(Tape& tape, Model& model,
                                                       const Batch& batch) {
  FindKeys(model, batch, /*partitions=*/1, keys_, weights_);
  for (size_t t = 0; t < keys_.size(); ++t)
    weights_.tables[t].resize(keys_[t].keys().size() * widths_[t]);
  std::vector<Client::Rows> wanted;
  wanted.reserve(pieces_.size());
  for (const Piece& piece : pieces_) wanted.push_back({piece.name, IdsOf(piece)});
  SHOAL_ASSIGN_OR_RETURN(const std::vector<Tensor> pulled, tape.Pull(wanted));
  for (size_t i = 0; i < pieces_.size(); ++i) {
    const Piece& piece = pieces_[i];
    const std::span<const float> values = pulled[i].values<float>();
    for (size_t row = 0; row < values.size() / piece.size; ++row) {
      float* to = piece.table < 0 ? weights_.dense.data()
                                  : &weights_.tables[piece.table][row * widths_[piece.table]];
      std::ranges::copy(values.subspan(row * piece.size, piece.size), to + piece.offset);
    }
  }
  return &weights_;
}

Gradients ModelVariables::GradientsFrom(const Parameters& gradient) const {
  Gradients gradients;
  for (const Piece& piece : pieces_) {
    std::optional<Ids> ids = IdsOf(piece);
    Tensor values(Type::kFloat32, ids ? InRows(piece.shape, ids->size()) : piece.shape);
    for (size_t row = 0; row < values.size() / piece.size; ++row) {
      const float* from =
          ids ? &gradient.tables[piece.table][row * widths_[piece.table]] : gradient.dense.data();
      std::copy_n(from + piece.offset, piece.size,
                  &values.mutable_values<float>()[row * piece.size]);
    }
    gradients.Add({piece.name, std::move(ids), std::move(values), piece.optimizer});
  }
  return gradients;
}

}  // namespace shoal
