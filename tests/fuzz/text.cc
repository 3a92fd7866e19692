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
      SpecWith(""),
      SpecWith(absl::StrCat(kEveryFeature, ", encoding: shift_jis")),
      SpecWith("label: {columns: [label], skipMissing: true}, features: [{type: vector, columns: "
               "[v], size: 2}, "
               "{type: map, columns: [m], separator: '|', missing: ['-']}, {type: time, columns: "
               "[t]}]")};
  // The first byte chooses a spec with or without its labels, or else one of two surveys.
  const size_t readings = 2 * specs.size();
  const size_t choice = static_cast<unsigned char>(bytes.front()) % (readings + 2);
  bytes.remove_prefix(1);
  if (choice < readings)
    return Read(bytes, specs[choice / 2], choice % 2 == 0 ? Labels::kNeeded : Labels::kIgnored);
  pb::DataSpec data;
  if (choice == readings) data.mutable_label()->add_columns("label");
  OneFile files(bytes);
  SurveyFiles(files, std::vector<pb::DataFile>(2), data).IgnoreError();
}

}  // namespace
}  // namespace shoal::fuzz

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  if (size > 0) shoal::fuzz::Try({reinterpret_cast<const char*>(data), size});
  return 0;
}
