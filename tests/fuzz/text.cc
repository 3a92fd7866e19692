// CSV, TSV, JSON Lines, libsvm and libffm, in any encoding, and the survey behind `shoal init`.
#include "lib/data/statistics/survey.h"
#include "tests/fuzz/reading.h"

namespace shoal::fuzz {
namespace {

class OneFile final : public FileSystem {
 public:
  explicit OneFile(std::string_view bytes) : bytes_(bytes) {}

  absl::StatusOr<std::unique_ptr<FileReader>> Open(const std::string& /*path*/) override {
    return std::make_unique<Bytes>(bytes_);
  }
  absl::StatusOr<FileInfo> Stat(const std::string& /*path*/) override {
    return absl::UnimplementedError("");
  }
  absl::StatusOr<std::unique_ptr<FileWriter>> Create(const std::string& /*path*/) override {
    return absl::UnimplementedError("");
  }
  absl::StatusOr<std::vector<std::string>> List(const std::string& /*folder*/) override {
    return absl::UnimplementedError("");
  }
  absl::Status Remove(const std::string& /*path*/) override { return absl::UnimplementedError(""); }

 private:
  const std::string_view bytes_;
};

void Try(std::string_view bytes) {
  static const std::array specs = {
      SpecWith(kEveryFeature),
      SpecWith(absl::StrCat(kEveryFeature, ", columns: [label, w, x, a, b, v]")),
      SpecWith("label: {columns: [label], positive: [p]}, columns: [a, label], features: [{type: "
               "categorical, columns: [a]}]"),
      SpecWith("")};
  const auto choice = static_cast<unsigned char>(bytes.front());
  bytes.remove_prefix(1);
  if (choice % 10 < 8)
    return Read(bytes, specs[choice % 10 % 4],
                choice % 10 < 4 ? Labels::kNeeded : Labels::kIgnored);
  pb::DataSpec data;
  if (choice % 10 == 8) data.mutable_label()->add_columns("label");
  OneFile files(bytes);
  SurveyFiles(files, std::vector<pb::DataFile>(2), data).IgnoreError();
}

}  // namespace
}  // namespace shoal::fuzz

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  if (size > 0) shoal::fuzz::Try({reinterpret_cast<const char*>(data), size});
  return 0;
}
