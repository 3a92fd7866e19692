#include "serve/export/exported_model.h"

#include <google/protobuf/io/zero_copy_stream_impl_lite.h>
#include "lib/base/hash.h"
#include "lib/base/status.h"
#include "lib/checkpoint/milestones.h"

namespace shoal {
namespace {

constexpr const char* kServingFile = "serving.pb";

// An export may be handed to others, so it names no data, brokers, secrets or machines.
pb::CommitRecord WhatPredictsOf(const pb::CommitRecord& whole) {
  pb::CommitRecord kept;
  kept.set_isa(whole.isa());
  *kept.mutable_blueprint() = whole.blueprint();
  kept.mutable_blueprint()->clear_folder();
  pb::Checkpoint& checkpoint = *kept.mutable_checkpoint();
  checkpoint.set_number(whole.checkpoint().number());
  checkpoint.set_time(whole.checkpoint().time());
  checkpoint.set_version(VersionOf(whole.checkpoint()));
  kept.mutable_job()->mutable_metadata()->set_name(whole.job().metadata().name());

  const pb::JobSpec& old = whole.job().spec();
  pb::JobSpec& spec = *kept.mutable_job()->mutable_spec();
  *spec.mutable_data() = old.data();
  spec.mutable_data()->clear_train();
  spec.mutable_data()->clear_eval();
  spec.mutable_data()->clear_stream();
  *spec.mutable_model() = old.model();
  *spec.mutable_evaluation() = old.evaluation();
  *spec.mutable_training() = old.training();
  spec.mutable_training()->clear_warm_start();
  spec.mutable_ps()->set_partitions(old.ps().partitions());
  return kept;
}

}  // namespace

absl::Status WriteExportedModel(const SavedModel& model, pb::ExportedModel exported,
                                NewFolder& folder) {
  exported.set_format_version(kFormatVersion);
  *exported.mutable_commit_record() = WhatPredictsOf(model.commit_record());
  if (const auto& catalog = model.catalog())
    *exported.mutable_candidates() = catalog->Part(0, catalog->size());
  std::string bytes;
  {
    google::protobuf::io::StringOutputStream stream(&bytes);
    google::protobuf::io::CodedOutputStream coded(&stream);
    coded.SetSerializationDeterministic(true);  // So that one model gives one export.
    if (!exported.SerializeToCodedStream(&coded))
      return Invalid("the candidates' features take more than 2 GiB; use --format parquet");
  }
  const uint64_t checksum = HashBytes(bytes);
  return folder.Write(kServingFile, bytes.append(BytesAt(&checksum)));
}

absl::StatusOr<std::optional<pb::ExportedModel>> ReadExportedModel(const std::string& folder) {
  if (!AnyFileSystem().Stat(JoinPath(folder, "model.json")).ok()) return std::nullopt;
  const std::string path = JoinPath(folder, kServingFile);
  const absl::StatusOr<std::string> file = AnyFileSystem().ReadAll(path);
  if (absl::IsNotFound(file.status())) {
    return Invalid("%s is an export without %s; to serve one, export the model as safetensors",
                   folder, kServingFile);
  }
  SHOAL_RETURN_IF_ERROR(file.status());
  const std::string_view bytes(file->data(),
                               file->size() - std::min(file->size(), sizeof(uint64_t)));
  const uint64_t checksum = HashBytes(bytes);
  pb::ExportedModel exported;
  if (!file->ends_with(BytesAt(&checksum)) ||
      !exported.ParseFromArray(bytes.data(), static_cast<int>(bytes.size())))
    return Error(absl::StatusCode::kDataLoss, "%s is damaged; copy or export it again", path);
  if (exported.format_version() > kFormatVersion) {
    return Error(absl::StatusCode::kUnimplemented,
                 "a later release of Shoal wrote %s; use that one", path);
  }
  return exported;
}

}  // namespace shoal
