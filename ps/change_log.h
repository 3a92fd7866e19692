#pragma once

#include <span>
#include <string>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "lib/store/partition.h"

namespace shoal {

// What an owner has done to a partition, in order. A follower that does the same has the same bits.
//
// There is a change for each batch and partition, so gradients are not made into messages. They are
// plain arrays, which the follower reads where the transport has them. A log is never stored, and
// all of a job's processes speak one protocol, so its layout is private to this class.
class ChangeLog {
 public:
  using OnEntry = absl::FunctionRef<void(const pb::JournalEntry&)>;

  // DATA_LOSS if a change does not fit the partition, which is then of no more use. `log` must
  // begin at a multiple of 8 bytes.
  static absl::Status Replay(std::span<const float> log, Partition& partition, OnEntry on_entry);

  // Each of these is a change that the partition has accepted.
  void AddGradient(const Gradient& gradient, int64_t pulled_version);
  void AddStep();
  void AddWrite(const pb::StagedWrite& write);
  void AddEntry(const pb::JournalEntry& entry);

  size_t bytes() const { return bytes_.size(); }
  void Reserve(size_t bytes) { bytes_.reserve(bytes); }

  // For an attachment. Its size is a multiple of 8 bytes.
  std::span<const float> floats() const {
    return {reinterpret_cast<const float*>(bytes_.data()), bytes_.size() / sizeof(float)};
  }

 private:
  template <typename T>
  void Put(const T& value);
  template <typename T>
  void PutArray(std::span<const T> values);

  std::string bytes_;
};

}  // namespace shoal
