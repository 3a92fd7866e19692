#include "serve/export/export.h"

#include <map>

#include "lib/base/proto_json.h"
#include "lib/base/status.h"
#include "lib/base/text.h"
#include "serve/export/description.h"
#include "serve/export/writers.h"

namespace shoal {

absl::Status CheckExportFolder(const std::string& folder) { return NewFolder::CheckFree(folder); }

absl::Status ExportModel(const SavedModel& model, const std::string& format,
                         const std::string& folder, std::stop_token stop) {
  const std::map<std::string, ExportWriter*> writers = {
      {"safetensors", WriteSafetensors}, {"onnx", WriteOnnx}, {"text", WriteText}};
  if (!writers.contains(format)) return Invalid("there is no format %s", Quoted(format));
  SHOAL_RETURN_IF_ERROR(NewFolder::CheckFree(folder));
  NewFolder made(folder, std::move(stop));
  nlohmann::ordered_json description = DescribeExport(model, format);
  SHOAL_RETURN_IF_ERROR(writers.at(format)(model, made, description));
  // It goes last, so that it marks a whole export even where a folder cannot appear at once.
  SHOAL_RETURN_IF_ERROR(made.Write("model.json", Dump(description, 2) + "\n"));
  return made.Publish();
}

}  // namespace shoal
