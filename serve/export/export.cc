#include "serve/export/export.h"

#include <map>

#include "lib/base/proto_json.h"
#include "lib/base/status.h"
#include "lib/base/text.h"
#include "serve/export/description.h"
#include "serve/export/writers.h"

namespace shoal {

absl::Status CheckExportFolder(const std::string& folder) { return NewFolder::CheckFree(folder); }

absl::Status ExportOptions::Check() const {
  if (bits != 32 && bits != 16 && bits != 8)
    return Invalid("bits must be 32, 16 or 8, but is %d", bits);
  if (bits != 32 && format != "safetensors")
    return Invalid("--bits: only safetensors can hold fewer than 32");
  if (!id_files.empty() && format != "text" && format != "parquet")
    return Invalid("--ids: only text and parquet hold ids; add one of those as --format");
  return absl::OkStatus();
}

absl::Status ExportModel(const SavedModel& model, const ExportOptions& options,
                         const std::string& folder) {
  const std::map<std::string, ExportWriter*> writers = {{"safetensors", WriteSafetensors},
                                                        {"onnx", WriteOnnx},
                                                        {"text", WriteText},
                                                        {"parquet", WriteParquet}};
  if (!writers.contains(options.format))
    return Invalid("there is no format %s", Quoted(options.format));
  SHOAL_RETURN_IF_ERROR(options.Check());
  SHOAL_RETURN_IF_ERROR(NewFolder::CheckFree(folder));
  NewFolder made(folder, options.stop);
  nlohmann::ordered_json description = DescribeExport(model, options.format);
  SHOAL_RETURN_IF_ERROR(writers.at(options.format)(model, options, made, description));
  // It goes last, so that it marks a whole export even where a folder cannot appear at once.
  SHOAL_RETURN_IF_ERROR(made.Write("model.json", Dump(description, 2) + "\n"));
  return made.Publish();
}

}  // namespace shoal
