// A job's output, for python/shoal/_saved.py.
#include <nlohmann/json.hpp>
#include "lib/base/proto_json.h"
#include "lib/base/status.h"
#include "lib/data/features/features.h"
#include "python/native/bindings.h"
#include "python/native/calls.h"
#include "python/native/model.h"
#include "python/native/one_file.h"
#include "python/native/tensors.h"
#include "serve/evaluation.h"
#include "serve/export/export.h"
#include "serve/inventory.h"
#include "serve/predictions.h"
#include "serve/row_ids.h"
#include "serve/saved_variable.h"
#include "serve/sorted_rows.h"

namespace shoal::python {
namespace {

using Paths = std::vector<std::string>;
using Parquet = std::optional<Array<uint8_t>>;  // In place of what the paths name.

constexpr const char* kReportFile = "report.html";

// For one thread at a time.
class Loaded {
 public:
  Loaded(SavedModel saved, std::string report)
      : saved_(std::move(saved)), report_(std::move(report)) {}

  const SavedModel& saved() const { return saved_; }
  py::bytes Report() const { return BytesOf(report_); }
  void SetFactory(const std::optional<py::object>& make_model) {
    make_model_ = FactoryOf(make_model);
  }

  // Flat. A bad record that is allowed gets NaN.
  Array<float> Predict(const Paths& paths, const Parquet& table, const std::string& encoding) {
    const Objective objective = saved_.objective();
    std::vector<float> predictions;
    Raise([&] {
      const WithoutGil released;
      return Score(paths, table, encoding, Labels::kIgnored, [&](const Predictor::Scored& batch) {
        AppendPredictions(objective, batch, predictions);
        return absl::OkStatus();
      });
    }());
    return Copied<float>(std::span(predictions));
  }

  // In JSON. With a number of records to do it on, it explains instead.
  absl::StatusOr<std::string> Evaluate(const Paths& paths, const Parquet& table,
                                       const std::string& encoding, size_t records_to_explain) {
    const WithoutGil released;
    const ScoreData score = [&](const Predictor::Take& take) {
      return Score(paths, table, encoding, Labels::kToEvaluate, take);
    };
    SHOAL_ASSIGN_OR_RETURN(const pb::Evaluation evaluation,
                           records_to_explain > 0
                               ? ExplainModel(saved_, make_model_, score, records_to_explain)
                               : EvaluateModel(saved_, make_model_, score));
    return Dump(ReportOf(evaluation, *unseen_ids_));
  }

  absl::Status Save(const std::string& folder) {
    std::stop_source stop;
    return Interruptible(
        [&] { stop.request_stop(); },
        [&]() -> absl::Status {
          SHOAL_RETURN_IF_ERROR(CheckExportFolder(folder));
          SHOAL_RETURN_IF_ERROR(saved_.Save(Output(AnyFileSystem(), folder), stop.get_token()));
          if (report_.empty()) return absl::OkStatus();
          return AnyFileSystem().Replace(JoinPath(folder, kReportFile), report_);
        });
  }

  absl::Status Export(const std::string& folder, const std::string& format, int bits,
                      const Paths& id_files) const {
    std::stop_source stop;
    const ExportOptions options{format, bits, id_files, stop.get_token(), make_model_};
    return Interruptible([&] { stop.request_stop(); },
                         [&] { return ExportModel(saved_, options, folder); });
  }

 private:
  // The caller has released the GIL.
  absl::Status Score(const Paths& paths, const Parquet& table, const std::string& encoding,
                     Labels labels, const Predictor::Take& take) {
    OneFile in_memory(table ? SpanOf(*table) : std::span<const uint8_t>());
    if (!predictor_) {
      SHOAL_ASSIGN_OR_RETURN(Predictor made, Predictor::Create(saved_, make_model_));
      predictor_.emplace(std::move(made));
    }
    predictor_->SetEncoding(encoding);
    absl::Status status = predictor_->ScoreFiles(table ? in_memory : AnyFileSystem(), paths, labels,
                                                 {}, [&](const Predictor::Scored& batch) {
                                                   SHOAL_RETURN_IF_ERROR(take(batch));
                                                   return Guarded(RaiseIfInterrupted);
                                                 });
    unseen_ids_.emplace(predictor_->unseen_ids());
    if (!status.ok()) predictor_.reset();
    return status;
  }

  SavedModel saved_;
  const std::string report_;  // Empty if the output had none.
  ModelFactory make_model_ = MakeBuiltInModel;
  std::optional<Predictor> predictor_;
  std::optional<UnseenIds> unseen_ids_;  // Of the last call.
};

absl::StatusOr<std::unique_ptr<Loaded>> Load(const std::string& output,
                                             const std::string& checkpoint) {
  const WithoutGil released;
  SHOAL_ASSIGN_OR_RETURN(SavedModel saved,
                         SavedModel::Load(Output(AnyFileSystem(), output), checkpoint));
  // A report tells of the job's end, and so of no other checkpoint.
  std::string report =
      checkpoint.empty() ? AnyFileSystem().ReadAll(JoinPath(output, kReportFile)).value_or("") : "";
  return std::make_unique<Loaded>(std::move(saved), std::move(report));
}

// Its spec in JSON, its version, its classes, its outputs' names, and the columns that evaluation
// reads.
py::tuple DescribeModel(const Loaded& loaded) {
  const SavedModel& saved = loaded.saved();
  const auto& classes = saved.statistics().classes();
  return py::make_tuple(ToJsonText(saved.spec()), VersionOf(saved.commit_record().checkpoint()),
                        std::vector<std::string>(classes.begin(), classes.end()),
                        saved.OutputNames(), Features(saved.spec()).Columns(Labels::kToEvaluate));
}

// Its digest, and each variable's shape by name.
py::tuple TakeStock(const Loaded& loaded) {
  const Inventory inventory = [&] {
    const WithoutGil released;
    return TakeInventory(loaded.saved());
  }();
  py::dict shapes;
  for (const Inventory::Variable& variable : inventory.variables)
    shapes[py::cast(variable.name)] = variable.shape;
  return py::make_tuple(inventory.digest, shapes);
}

py::tuple ReadTable(const SavedModel& saved, const VariablePlace& place) {
  const size_t size = SizeOf(*place.variable);
  const SortedRows<int64_t> rows = SortRows<int64_t>(saved, place.table);
  Array<int64_t> keys(rows.size());
  Array<float> values(rows.size() * size);
  for (size_t row = 0; row < rows.size(); ++row) {
    keys.mutable_data()[row] = rows[row].first;
    std::copy_n(rows[row].second + place.offset, size, values.mutable_data() + row * size);
  }
  return py::make_tuple(keys, values);
}

// By the name of a stored table: its rows' ids of the table `wanted`, and their positions among its
// rising keys. Then all tables of which it has found an id.
py::tuple FindIds(const Loaded& loaded, const std::string& wanted, const Paths& paths,
                  const Parquet& table) {
  const SavedModel& saved = loaded.saved();
  OneFile in_memory(table ? SpanOf(*table) : std::span<const uint8_t>());
  RowIds ids(saved);
  std::stop_source stop;
  Raise(Interruptible(
      [&] { stop.request_stop(); },
      [&] { return ids.Find(table ? in_memory : AnyFileSystem(), paths, stop.get_token()); }));

  std::map<std::string, std::pair<std::vector<std::string_view>, std::vector<size_t>>> found;
  for (int stored = 0; stored < saved.config().tables(); ++stored) {
    const SortedRows<int64_t> rows = SortRows<int64_t>(saved, stored);
    for (size_t row = 0; row < rows.size(); ++row) {
      const std::optional<RowIds::Origin> origin = ids.Of(rows[row].first);
      if (!origin || origin->table != wanted) continue;
      auto& [texts, positions] = found[saved.layout().tables(stored).name()];
      texts.push_back(origin->id);
      positions.push_back(row);
    }
  }
  return py::make_tuple(found, ids.tables());
}

// A variable's rising keys, or None if it has none, and its values in any shape.
py::tuple ReadVariable(const Loaded& loaded, const std::string& name) {
  const SavedModel& saved = loaded.saved();
  if (const auto places = PlacesOf(saved.layout()); places.contains(name)) {
    const VariablePlace& place = places.at(name);
    if (place.table >= 0) return ReadTable(saved, place);
    return py::make_tuple(
        py::none(),
        Copied<float>(std::span(saved.dense()).subspan(place.offset, SizeOf(*place.variable))));
  }
  const pb::VariableFacts facts = VariablesOf(saved).at(name);
  const auto [ids, values] = Gather(saved, facts);
  if (facts.spec().kind() == pb::VariableSpec::INDEXED) return py::make_tuple(py::none(), values);
  if (facts.spec().kind() == pb::VariableSpec::HASHED128) return py::make_tuple(ids, values);
  return py::make_tuple(py::object(HalvesOf(ids).object()[py::make_tuple(py::ellipsis(), 1)]),
                        values);
}

}  // namespace

void BindSavedModel(py::module_& module) {
  py::class_<Loaded>(module, "Loaded")
      .def_static("load", Load)
      .def("describe", DescribeModel)
      .def("take_stock", TakeStock)
      .def("read", ReadVariable)
      .def("find_ids", FindIds)
      .def("report", &Loaded::Report)
      .def("save", &Loaded::Save)
      .def("export", &Loaded::Export)
      .def("set_factory", &Loaded::SetFactory)
      .def("predict", &Loaded::Predict)
      .def("evaluate", &Loaded::Evaluate);
}

}  // namespace shoal::python
