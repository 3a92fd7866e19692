// shoal/model.h, for models that are Python classes. python/shoal/_model.py is the other half.
#pragma once

#include "python/native/arrays.h"
#include "shoal/model.h"

namespace shoal::python {

// `make_model` takes a shoal.ModelSettings and returns a shoal.Model. None is for the built-in
// ones.
ModelFactory FactoryOf(const std::optional<py::object>& make_model);

ModelSettings SettingsFrom(py::handle settings);

// By its name, such as "dense".
Part PartFrom(py::handle part);

// A copy of a shoal.Batch.
class OwnedBatch {
 public:
  OwnedBatch() = default;
  explicit OwnedBatch(py::handle batch);

  Batch view() const {
    return {labels_, numerics_, {keys_, ends_, key_weights_}, weights_, seed_, lag_};
  }

 private:
  std::vector<float> labels_;
  std::vector<float> numerics_;
  std::vector<Key> keys_;
  std::vector<uint32_t> ends_;
  std::vector<float> key_weights_;
  std::vector<float> weights_;
  uint64_t seed_ = 0;
  int lag_ = 0;
};

}  // namespace shoal::python
