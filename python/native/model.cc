#include "python/native/model.h"

#include <nanobind/ndarray.h>
#include "python/native/bindings.h"

namespace shoal::python {
namespace {

py::object Class(const char* name) { return py::module_::import_("shoal._model").attr(name); }

// Python has names where C++ numbers from 1.
template <typename Enum>
Enum Numbered(const char* names, py::handle name) {
  return static_cast<Enum>(Cast<int>(Class(names).attr("index")(name)) + 1);
}

template <typename T, typename Stored = T>
std::vector<T> VectorOf(const py::object& values) {
  if (values.is_none()) return {};
  const Array<Stored> array(values);
  return {array.data(), array.data() + array.size()};
}

Objective ObjectiveFrom(py::handle objective) {
  const auto task_of = [](py::handle owner) {
    return Numbered<Objective::Task>("TASKS", owner.attr("task"));
  };
  Objective converted{task_of(objective), Cast<size_t>(objective.attr("outputs"))};
  for (const py::handle head : objective.attr("heads")) {
    converted.heads.push_back({Cast<std::string>(head.attr("name")), task_of(head),
                               Cast<size_t>(head.attr("outputs")), Cast<float>(head.attr("weight")),
                               Cast<std::optional<int>>(head.attr("given")).value_or(-1)});
  }
  return converted;
}

py::object ToPython(const Objective& objective) {
  const auto name_of = [](Objective::Task task) -> py::object {
    return Class("TASKS")[static_cast<size_t>(task) - 1];
  };
  py::list heads;
  for (const auto& [name, task, outputs, weight, given] : objective.heads)
    heads.append(Class("Head")(name, name_of(task), outputs, weight,
                               given < 0 ? std::nullopt : std::optional(given)));
  return Class("Objective")(name_of(objective.task), objective.outputs, py::tuple(heads));
}

py::object Decoded(const std::string& path) {
  return py::module_::import_("os").attr("fsdecode")(BytesOf(path));
}

py::tuple ToPython(const std::vector<SourceFile>& source) {
  py::list files;
  for (const auto& [module, path, text] : source)
    files.append(Class("SourceFile")(module, Decoded(path), BytesOf(text)));
  return py::tuple(files);
}

std::vector<SourceFile> SourceFrom(const py::object& files) {
  std::vector<SourceFile> source;
  for (const py::handle file : files) {
    source.push_back(
        {Cast<std::string>(file.attr("module")),
         Cast<std::string>(py::module_::import_("os").attr("fsencode")(file.attr("path"))),
         Cast<std::string>(file.attr("text"))});
  }
  return source;
}

// Those that need no more than a cast.
template <typename Settings, typename Visit>
void ForEachPlainSetting(Settings& settings, Visit visit) {
  visit("type", settings.type);
  visit("numerics", settings.numerics);
  visit("id_features", settings.id_features);
  visit("embedding_dim", settings.embedding_dim);
  visit("hidden", settings.hidden);
  visit("cross_layers", settings.cross_layers);
  visit("bias", settings.bias);
  visit("mean_scores", settings.mean_scores);
  visit("sparse_format", settings.sparse_format);
  visit("instruction_set", settings.instruction_set);
  visit("bfloat16_arithmetic", settings.bfloat16_arithmetic);
  visit("numeric_names", settings.numeric_names);
  visit("seed", settings.seed);
  visit("dropout", settings.dropout);
  visit("layer_norm", settings.layer_norm);
  visit("cross_rank", settings.cross_rank);
  visit("experts", settings.experts);
  visit("head_hidden", settings.head_hidden);
  visit("temperature", settings.temperature);
  visit("candidate_numerics", settings.candidate_numerics);
}

py::object ToPython(const ModelSettings& settings) {
  py::dict fields;
  ForEachPlainSetting(settings, [&](const char* name, const auto& value) { fields[name] = value; });
  fields["objective"] = ToPython(settings.objective);
  py::list ids;
  for (const auto& [name, max_length, table, is_candidate] : settings.ids)
    ids.append(Class("IdFeature")(name, max_length, table, is_candidate));
  fields["ids"] = ids;
  const auto& [name, args, folder, source] = settings.entry_point;
  fields["entry_point"] = Class("EntryPoint")(
      name, py::module_::import_("json").attr("loads")(args), Decoded(folder), ToPython(source));
  return Class("ModelSettings")(**fields);
}

std::vector<Weights> WeightsFrom(const py::object& all) {
  std::vector<Weights> converted;
  for (const py::handle one : all) {
    converted.push_back({Cast<std::string>(one.attr("name")), VectorOf<int64_t>(one.attr("shape")),
                         PartFrom(one.attr("part")), Cast<float>(one.attr("radius")),
                         Cast<float>(one.attr("center")), Cast<bool>(one.attr("is_bias")),
                         VectorOf<float>(one.attr("values"))});
  }
  return converted;
}

Layout LayoutFrom(const py::object& layout) {
  Layout converted{.dense = WeightsFrom(layout.attr("dense")),
                   .source = SourceFrom(layout.attr("source"))};
  for (const py::handle table : layout.attr("tables"))
    converted.tables.push_back(
        {Cast<std::string>(table.attr("name")), WeightsFrom(table.attr("row"))});
  return converted;
}

// A batch's memory belongs to others, so Python gets a copy.
py::tuple ArraysOf(const Batch& batch) {
  return py::make_tuple(Copied<float>(batch.labels), Copied<float>(batch.numerics),
                        Copied<int64_t>(batch.ids.keys), Copied<int64_t>(batch.ids.ends),
                        Copied<float>(batch.ids.weights), Copied<float>(batch.weights), batch.seed,
                        batch.lag);
}

// Shows vectors to Python without copying them. If Python has kept a view when the loan ends, the
// view gets the memory for its own, and the vector a copy. It needs the GIL from start to end.
class Loan {
 public:
  Loan() = default;
  Loan(const Loan&) = delete;

  ~Loan() {
    for (const auto& [lent, owner] : lent_) {
      if (Py_REFCNT(owner.ptr()) == 1) continue;
      std::vector<float>& kept = *static_cast<std::vector<float>*>(owner.data());
      kept.swap(*lent);
      *lent = kept;
    }
  }

  // Its tables, and then its dense weights.
  py::list Views(Parameters& parameters, bool writable) {
    py::list views;
    for (std::vector<float>& table : parameters.tables) views.append(View(table, writable));
    views.append(View(parameters.dense, writable));
    return views;
  }

 private:
  py::object View(std::vector<float>& values, bool writable) {
    const py::capsule owner(new std::vector<float>, [](void* kept) noexcept {
      delete static_cast<std::vector<float>*>(kept);
    });
    lent_.emplace_back(&values, owner);
    py::object view = py::ndarray<py::numpy, float>(values.data(), {values.size()}, owner).cast();
    if (!writable) view.attr("setflags")(false);
    return view;
  }

  std::vector<std::pair<std::vector<float>*, py::capsule>> lent_;
};

class PythonModel final : public Model {
 public:
  explicit PythonModel(const py::object& bridge)
      : bridge_(bridge),
        layout_(LayoutFrom(bridge.attr("layout"))),
        chooses_keys_(Cast<bool>(bridge.attr("chooses_keys"))) {}

  Layout Declare() const override { return layout_; }

  std::span<const Key> Uses(const Batch& batch, int table) override {
    if (!chooses_keys_) return batch.ids.keys;
    keys_.clear();
    failure_.Update(Guarded(
        [&] { keys_ = VectorOf<Key, int64_t>((*bridge_).attr("uses")(ArraysOf(batch), table)); }));
    return keys_;
  }

  absl::StatusOr<std::span<const float>> Score(const Batch& batch,
                                               const Parameters& weights) override {
    SHOAL_RETURN_IF_ERROR(std::exchange(failure_, {}));
    SHOAL_RETURN_IF_ERROR(Guarded([&] {
      Loan loan;
      scores_ = VectorOf<float>(
          (*bridge_).attr("score")(ArraysOf(batch), Lend(weights, loan), RowsUsed(weights)));
    }));
    return scores_;
  }

  absl::StatusOr<double> Differentiate(const Batch& batch, const Parameters& weights, float scale,
                                       Parameters& gradient) override {
    SHOAL_RETURN_IF_ERROR(std::exchange(failure_, {}));
    return GuardedValue([&] {
      Loan loan;
      return Cast<double>(
          (*bridge_).attr("differentiate")(ArraysOf(batch), Lend(weights, loan), RowsUsed(weights),
                                           scale, loan.Views(gradient, /*writable=*/true)));
    });
  }

 private:
  // The values stay as they are, though they may move.
  static py::list Lend(const Parameters& weights, Loan& loan) {
    return loan.Views(const_cast<Parameters&>(weights), /*writable=*/false);
  }

  static py::list RowsUsed(const Parameters& weights) {
    py::list all;
    for (const std::span<const uint32_t> rows : weights.rows_used)
      all.append(Copied<int64_t>(rows));
    return all;
  }

  const Held bridge_;
  const Layout layout_;
  const bool chooses_keys_;
  absl::Status failure_;  // Of Uses(), which cannot return one. The next call does.
  std::vector<Key> keys_;
  std::vector<float> scores_;
};

// Python has checked the shapes for these three.

Array<float> Predict(const py::object& given, const Array<float>& scores) {
  const Objective objective = ObjectiveFrom(given);
  Array<float> predictions(scores.size());
  for (size_t at = 0; at < SpanOf(scores).size(); at += objective.outputs)
    objective.Predict(scores.data() + at, predictions.mutable_data() + at);
  return predictions;
}

py::tuple Differentiate(const py::object& objective, const Array<float>& scores,
                        const Array<float>& labels, const Array<float>& weights, int lag,
                        float scale) {
  Array<float> slopes = Copied<float>(SpanOf(scores));
  const double loss = ObjectiveFrom(objective).Differentiate(
      {.labels = SpanOf(labels), .weights = SpanOf(weights), .lag = lag}, scale,
      {slopes.mutable_data(), SpanOf(scores).size()});
  return py::make_tuple(loss, slopes);
}

Array<float> Centre(const py::object& objective, const Array<float>& scores,
                    const Array<float>& labels, const Array<float>& weights, int lag,
                    const Array<float>& slopes) {
  Array<float> centred = Copied<float>(SpanOf(slopes));
  ObjectiveFrom(objective).Centre(
      {.labels = SpanOf(labels), .weights = SpanOf(weights), .lag = lag}, SpanOf(scores),
      {centred.mutable_data(), SpanOf(slopes).size()});
  return centred;
}

}  // namespace

ModelFactory FactoryOf(const std::optional<py::object>& make_model) {
  if (!make_model) return MakeBuiltInModel;
  return [make = Held(*make_model)](const ModelSettings& settings) {
    return GuardedValue([&]() -> std::unique_ptr<Model> {
      return std::make_unique<PythonModel>(Class("Bridge")(*make, ToPython(settings)));
    });
  };
}

ModelSettings SettingsFrom(py::handle settings) {
  ModelSettings converted{.objective = ObjectiveFrom(settings.attr("objective"))};
  ForEachPlainSetting(converted, [&]<typename T>(const char* name, T& value) {
    value = Cast<T>(settings.attr(name));
  });
  for (const py::handle id : settings.attr("ids"))
    converted.ids.push_back(
        {Cast<std::string>(id.attr("name")), Cast<size_t>(id.attr("max_length")),
         Cast<std::string>(id.attr("table")), Cast<bool>(id.attr("is_candidate"))});
  const py::object entry_point = settings.attr("entry_point");
  converted.entry_point = {
      Cast<std::string>(entry_point.attr("name")),
      Cast<std::string>(py::module_::import_("json").attr("dumps")(entry_point.attr("args"))),
      Cast<std::string>(entry_point.attr("folder")), SourceFrom(entry_point.attr("source"))};
  return converted;
}

Part PartFrom(py::handle part) { return Numbered<Part>("PARTS", part); }

OwnedBatch::OwnedBatch(py::handle batch)
    : labels_(VectorOf<float>(batch.attr("labels"))),
      numerics_(VectorOf<float>(batch.attr("numerics"))),
      keys_(VectorOf<Key, int64_t>(batch.attr("keys"))),
      ends_(VectorOf<uint32_t>(batch.attr("ends"))),
      key_weights_(VectorOf<float>(batch.attr("key_weights"))),
      weights_(VectorOf<float>(batch.attr("weights"))),
      seed_(Cast<uint64_t>(batch.attr("seed"))),
      lag_(Cast<int>(batch.attr("lag"))) {}

void BindObjective(py::module_& module) {
  module.def("predictions", Predict);
  module.def("slopes", Differentiate);
  module.def("centred", Centre);
}

}  // namespace shoal::python
