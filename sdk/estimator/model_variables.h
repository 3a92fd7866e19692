#pragma once

#include <vector>

#include "lib/base/key_set.h"
#include "shoal/estimator.h"
#include "shoal/tape.h"

namespace shoal {

// A model's weights as a program's variables: a hashed one for each part of a table's row, and an
// indexed one for each of the dense weights.
class ModelVariables {
 public:
  static absl::StatusOr<ModelVariables> Declare(Client& client, const Layout& layout,
                                                const std::map<Part, Optimizer>& overrides);

  std::vector<std::string> names() const;

  // The weights that a batch uses, valid until the next call.
  absl::StatusOr<const Parameters*> Pull(Tape& tape, Model& model, const Batch& batch);

  // Of the weights last pulled.
  Gradients GradientsFrom(const Parameters& gradient) const;

 private:
  struct Piece {
    std::string name;
    Shape shape;  // In a table, of one row.
    int table;    // Negative if it is dense.
    size_t offset;
    size_t size;
    std::optional<Optimizer> optimizer;
  };

  std::optional<Ids> IdsOf(const Piece& piece) const;

  std::vector<Piece> pieces_;
  std::vector<size_t> widths_;  // By table.
  std::vector<KeySet> keys_;
  Parameters weights_;
};

}  // namespace shoal
