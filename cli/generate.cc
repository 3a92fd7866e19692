// `shoal generate`.
#include "cli/commands.h"
#include "cli/generate/made_up_data.h"
#include "lib/base/status.h"
#include "lib/base/text.h"
#include "lib/io/file_system.h"

namespace shoal::cli {
namespace {

constexpr int64_t kTrainFiles = 8;

// A file that is already there is compared, and never overwritten.
absl::Status WriteLog(const Generate& command, const std::string& name, int64_t file,
                      int64_t rows) {
  const std::string path = JoinPath(command.folder, name);
  const std::unique_ptr<MadeUpData> log =
      command.kind == "clicks" ? NewClickLog(command.seed, file)
                               : NewShopLog(command.seed, file, command.kind == "pairs");
  constexpr size_t kChunk = 1 << 20;
  std::unique_ptr<FileReader> existing;
  std::unique_ptr<FileWriter> writer;
  if (AnyFileSystem().Stat(path).ok()) {
    SHOAL_ASSIGN_OR_RETURN(existing, AnyFileSystem().Open(path));
  } else {
    SHOAL_ASSIGN_OR_RETURN(writer, AnyFileSystem().Create(path));
  }
  bool same = true;
  int64_t size = 0;
  for (std::string text; rows > 0 && same; size += std::ssize(text)) {
    text = size == 0 ? log->Header() : "";
    for (; rows > 0 && text.size() < kChunk; --rows) log->AppendRow(text);
    if (writer) {
      SHOAL_RETURN_IF_ERROR(writer->Append(text));
      continue;
    }
    std::string found(text.size(), '\0');
    SHOAL_RETURN_IF_ERROR(existing->ReadAt(size, found).status());
    same = found == text;
  }
  if (writer) return writer->Publish(IfExists::kFail);
  if (same && size == existing->info().size) return absl::OkStatus();
  return Error(absl::StatusCode::kAlreadyExists,
               "%s holds other data; remove it, or choose another folder", path);
}

absl::Status WriteAll(const Generate& command) {
  const int64_t files = std::min(kTrainFiles, command.rows);
  const int64_t eval_rows = std::max<int64_t>(1, command.rows / 10);
  for (int64_t file = 0; file < files; ++file) {
    SHOAL_RETURN_IF_ERROR(WriteLog(command, absl::StrFormat("train-%02d.tsv", file), file,
                                   (command.rows + file) / files));
  }
  SHOAL_RETURN_IF_ERROR(WriteLog(command, "eval.tsv", kTrainFiles, eval_rows));
  return Print(absl::StrFormat("%s has %s in train-*.tsv and %s in eval.tsv\n",
                               Printable(command.folder), Counted(command.rows, "row"),
                               WithCommas(eval_rows)));
}

}  // namespace

Exit Generate::Execute() const { return Finish(WriteAll(*this)); }

}  // namespace shoal::cli
