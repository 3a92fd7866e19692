#include "lib/data/sources/data_copy.h"

#include <cmath>
#include <cstring>

#include "lib/base/hash.h"
#include "lib/base/status.h"

namespace shoal {
namespace {

struct FrameHeader {
  uint64_t size;      // Of what follows.
  uint64_t checksum;  // Likewise.
};

template <typename T>
void Put(const T& value, std::string& bytes) {
  bytes.append(reinterpret_cast<const char*>(&value), sizeof value);
}

template <typename T>
void Put(const std::vector<T>& values, std::string& bytes) {
  Put(uint64_t{values.size()}, bytes);
  bytes.append(reinterpret_cast<const char*>(values.data()), values.size() * sizeof(T));
}

void Put(const TagNames& names, std::string& bytes) {
  Put(uint64_t{names.size()}, bytes);
  for (const auto& [key, name] : names) Put(std::vector(name.begin(), name.end()), bytes);
}

// These three take it off the front of `bytes`, and are false if it is not all there.
template <typename T>
bool Get(std::string_view& bytes, T& value) {
  if (bytes.size() < sizeof value) return false;
  bytes.remove_prefix(bytes.copy(reinterpret_cast<char*>(&value), sizeof value));
  return true;
}

template <typename T>
bool Get(std::string_view& bytes, std::vector<T>& values) {
  uint64_t count = 0;
  if (!Get(bytes, count) || count > bytes.size() / sizeof(T)) return false;
  values.resize(count);
  bytes.remove_prefix(bytes.copy(reinterpret_cast<char*>(values.data()), count * sizeof(T)));
  return true;
}

bool Get(std::string_view& bytes, TagNames& names) {
  names.clear();
  uint64_t count = 0;
  if (!Get(bytes, count)) return false;
  for (std::vector<char> name; count > 0 && Get(bytes, name); --count)
    names.emplace(HashBytes({name.data(), name.size()}), std::string(name.begin(), name.end()));
  return count == 0;
}

// Calls `visit` for all parts of a batch but its numbers, as long as it returns true.
template <typename Batch, typename Visit>
bool VisitParts(Batch& batch, Visit visit) {
  return visit(batch.widths) && visit(batch.states) && visit(batch.labels) &&
         visit(batch.class_keys) && visit(batch.weights) && visit(batch.keys) &&
         visit(batch.starts) && visit(batch.ends) && visit(batch.key_weights) &&
         visit(batch.tags) && visit(batch.tag_names) && visit(batch.held_out);
}

}  // namespace

std::string PathOfCopy(const std::string& output, const std::string& name) {
  return JoinPath(JoinPath(output, "checkpoints"), name);
}

absl::Status CopyWriter::Add(const RawBatch& batch) {
  const size_t start = waiting_.size();
  Put(FrameHeader{}, waiting_);
  VisitParts(batch, [&](const auto& part) { return Put(part, waiting_), true; });
  // Most numbers fit a float exactly.
  narrow_.assign(batch.numbers.begin(), batch.numbers.end());
  bool loses = false;
  for (size_t i = 0; i < narrow_.size(); ++i) loses |= std::abs(narrow_[i] - batch.numbers[i]) > 0;
  Put(static_cast<uint8_t>(loses), waiting_);
  loses ? Put(batch.numbers, waiting_) : Put(narrow_, waiting_);

  const std::string_view body = std::string_view(waiting_).substr(start + sizeof(FrameHeader));
  const FrameHeader header{body.size(), HashBytes(body)};
  std::memcpy(&waiting_[start], &header, sizeof header);
  constexpr size_t kWrittenAtOnce = 256 << 10;
  return waiting_.size() < kWrittenAtOnce ? absl::OkStatus() : Flush();
}

absl::Status CopyWriter::Flush() {
  SHOAL_RETURN_IF_ERROR(file_->Append(waiting_));
  written_ = offset();
  waiting_.clear();
  return absl::OkStatus();
}

absl::StatusOr<int64_t> CopyWriter::Finish() {
  SHOAL_RETURN_IF_ERROR(Flush());
  SHOAL_RETURN_IF_ERROR(file_->Publish(IfExists::kReplace));
  return written_;
}

absl::Status CopyReader::Read(FileReader& file, int64_t begin, int64_t end,
                              const std::function<void(const RawBatch&)>& take) {
  const auto size = static_cast<size_t>(end - begin);
  bytes_.resize(std::max(bytes_.size(), size));
  SHOAL_ASSIGN_OR_RETURN(const size_t got, file.ReadAt(begin, std::span(bytes_).first(size)));
  if (got < size) return Invalid("it is cut short");
  for (std::string_view rest(bytes_.data(), size); !rest.empty();) {
    FrameHeader header{};
    if (!Get(rest, header) || header.size > rest.size() ||
        HashBytes(rest.substr(0, header.size)) != header.checksum ||
        !Parse(rest.substr(0, header.size)))
      return Invalid("a frame is damaged");
    rest.remove_prefix(header.size);
    take(batch_);
  }
  return absl::OkStatus();
}

bool CopyReader::Parse(std::string_view frame) {
  uint8_t is_wide = 0;
  if (!VisitParts(batch_, [&](auto& part) { return Get(frame, part); }) || !Get(frame, is_wide))
    return false;
  if (is_wide != 0) return Get(frame, batch_.numbers);
  if (!Get(frame, narrow_)) return false;
  batch_.numbers.assign(narrow_.begin(), narrow_.end());
  return true;
}

}  // namespace shoal
