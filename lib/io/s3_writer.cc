#include "lib/io/s3_writer.h"

#include <atomic>

#include "absl/strings/str_cat.h"
#include "lib/base/status.h"

namespace shoal {
namespace {

class ObjectWriter final : public FileWriter {
 public:
  ObjectWriter(S3Client bucket, std::string key, std::string path)
      : bucket_(std::move(bucket)), key_(std::move(key)), path_(std::move(path)) {}

  ~ObjectWriter() override {
    if (!upload_.empty()) bucket_.Exchange({"DELETE", key_, upload_}).IgnoreError();
  }

  void ExpectRivals() override { has_rivals_ = true; }

  absl::Status Append(std::string_view bytes) override {
    if (has_rivals_) {
      held_ += bytes;
      return absl::OkStatus();
    }
    // Some stores want all parts but the last to be of one size.
    while (held_.size() + bytes.size() > SizeOfPart(parts_)) {
      const size_t room = SizeOfPart(parts_) - held_.size();
      held_ += bytes.substr(0, room);
      bytes.remove_prefix(room);
      SHOAL_RETURN_IF_ERROR(Within("cannot write " + path_, SendPart()));
    }
    held_ += bytes;
    return absl::OkStatus();
  }

  absl::Status Publish(IfExists /*if_exists*/) override {
    if (has_rivals_) return Within("cannot create " + path_, PutExclusively());
    return Within("cannot write " + path_,
                  parts_ == 0 ? bucket_.Send({"PUT", key_, "", held_}).status() : Complete());
  }

 private:
  absl::Status SendPart() {
    if (upload_.empty()) {
      SHOAL_ASSIGN_OR_RETURN(const auto begun, bucket_.Send({"POST", key_, "uploads="}));
      const std::vector<std::string> ids = ElementsIn(begun.body, "UploadId");
      if (ids.empty()) return absl::UnknownError("S3 began an upload without an id");
      upload_ = "uploadId=" + Escaped(ids.front());
    }
    const std::string query = absl::StrCat("partNumber=", parts_ + 1, "&", upload_);
    SHOAL_ASSIGN_OR_RETURN(const auto sent, bucket_.Send({"PUT", key_, query, held_}));
    absl::StrAppend(&receipts_, "<Part><PartNumber>", ++parts_, "</PartNumber><ETag>", sent.etag,
                    "</ETag></Part>");
    held_.clear();
    return absl::OkStatus();
  }

  absl::Status Complete() {
    SHOAL_RETURN_IF_ERROR(SendPart());
    const std::string body = "<CompleteMultipartUpload>" + receipts_ + "</CompleteMultipartUpload>";
    SHOAL_RETURN_IF_ERROR(bucket_.Send({"POST", key_, upload_, body}).status());
    upload_.clear();
    return absl::OkStatus();
  }

  absl::Status PutExclusively() const {
    const S3Client::Request put{"PUT", key_, "", held_, /*only_if_absent=*/true};
    SHOAL_RETURN_IF_ERROR(bucket_.Send(put).status());
    // A store that ignores the condition would let two masters write at once.
    static std::atomic<bool> tested = false;
    if (tested) return absl::OkStatus();
    const long again = bucket_.Exchange(put).value_or(S3Client::Answer()).status;
    tested = again == 412;
    if (again != 200) return absl::OkStatus();
    return absl::FailedPreconditionError(
        "this S3 server ignores If-None-Match, which an output needs; upgrade it, or use a volume");
  }

  const S3Client bucket_;
  const std::string key_;
  const std::string path_;
  bool has_rivals_ = false;
  std::string held_;
  std::string upload_;  // The query that names it, while one is open.
  int parts_ = 0;
  std::string receipts_;
};

}  // namespace

std::unique_ptr<FileWriter> WriteToS3(S3Client bucket, std::string key, std::string path) {
  return std::make_unique<ObjectWriter>(std::move(bucket), std::move(key), std::move(path));
}

}  // namespace shoal
