#include "ps/change_log.h"

#include <cstring>

#include "lib/base/repeated.h"
#include "lib/base/status.h"

namespace shoal {
namespace {

constexpr size_t kWord = 8;

enum class ChangeKind : uint64_t { kGradient, kStep, kWrite, kEntry };

// All of a Gradient but its arrays, without padding.
struct GradientHead {
  int64_t pulled_version;
  int64_t split;
  int32_t index;
  int32_t trained;
  int32_t skipped;
  int32_t lag;
  float crowding;
  int32_t rate_cuts;
  // These three are of a stream's batch. The last is as wide as it takes to fill the word.
  int32_t lane;
  int32_t lanes;
  int64_t ends_split;
};

size_t WholeWords(size_t bytes) { return (bytes + kWord - 1) / kWord * kWord; }

// Past the end it gives zeros and empty arrays, and is broken from then on.
class LogReader {
 public:
  explicit LogReader(std::span<const std::byte> bytes) : rest_(bytes) {}

  bool has_more() const { return !rest_.empty(); }
  bool is_broken() const { return is_broken_; }

  template <typename T>
  T Take() {
    T value{};
    if (Has(sizeof value)) std::memcpy(&value, TakeFront(rest_, sizeof value).data(), sizeof value);
    return value;
  }

  template <typename T>
  std::span<const T> TakeArray() {
    const size_t count = std::min(Take<uint64_t>(), rest_.size() + 1);
    const size_t bytes = WholeWords(count * sizeof(T));
    if (!Has(bytes)) return {};
    return {reinterpret_cast<const T*>(TakeFront(rest_, bytes).data()), count};
  }

  bool TakeMessage(google::protobuf::MessageLite& message) {
    const std::span<const char> bytes = TakeArray<char>();
    return !is_broken_ && message.ParseFromArray(bytes.data(), static_cast<int>(bytes.size()));
  }

 private:
  bool Has(size_t bytes) {
    is_broken_ = is_broken_ || bytes > rest_.size();
    return !is_broken_;
  }

  std::span<const std::byte> rest_;
  bool is_broken_ = false;
};

bool ReplayGradient(LogReader& reader, Partition& partition) {
  const StoreConfig& config = partition.config();
  const auto head = reader.Take<GradientHead>();
  pb::BatchPlace place;
  place.set_lane(head.lane);
  place.set_lanes(head.lanes);
  place.set_ends_split(head.ends_split != 0);
  Gradient gradient{.batch = {head.split, head.index},
                    .trained = head.trained,
                    .skipped = head.skipped,
                    .tables = std::vector<Gradient::Rows>(config.tables()),
                    .dense = reader.TakeArray<float>(),
                    .contention = {head.lag, head.crowding},
                    .rate_cuts = head.rate_cuts,
                    .place = config.is_stream() ? &place : nullptr,
                    .score_sums = reader.TakeArray<double>()};
  for (int t = 0; t < config.tables(); ++t) {
    const Gradient::Rows& rows = gradient.tables[t] = {
        reader.TakeArray<Key>(), reader.TakeArray<float>(), reader.TakeArray<uint32_t>()};
    if (rows.values.size() != rows.keys.size() * config.width(t) ||
        rows.uses.size() != (config.limits().admits_all() ? 0 : rows.keys.size()))
      return false;
  }
  if (reader.is_broken() || gradient.dense.size() != partition.dense_weights().size()) return false;
  // The owner has judged whether it is fresh enough.
  return partition.Take(gradient, head.pulled_version, partition.version()).outcome ==
         pb::Pushed::ACCEPTED;
}

bool ReplayChange(LogReader& reader, Partition& partition, ChangeLog::OnEntry on_entry) {
  switch (reader.Take<ChangeKind>()) {
    case ChangeKind::kGradient: return ReplayGradient(reader, partition);
    case ChangeKind::kStep:
      if (!partition.StepIsStaged()) return false;
      partition.CommitStep();
      return true;
    case ChangeKind::kWrite: {
      pb::StagedWrite write;
      return reader.TakeMessage(write) && partition.variables().Stage(write);
    }
    case ChangeKind::kEntry: {
      pb::JournalEntry entry;
      if (!reader.TakeMessage(entry) || !partition.variables().Follow(entry)) return false;
      on_entry(entry);
      return true;
    }
  }
  return false;
}

}  // namespace

absl::Status ChangeLog::Replay(std::span<const float> log, Partition& partition, OnEntry on_entry) {
  for (LogReader reader(std::as_bytes(log)); reader.has_more();) {
    if (!ReplayChange(reader, partition, on_entry)) {
      return Error(absl::StatusCode::kDataLoss, "its owner's changes do not fit it at version %d",
                   partition.version());
    }
  }
  return absl::OkStatus();
}

template <typename T>
void ChangeLog::Put(const T& value) {
  static_assert(sizeof value % kWord == 0);
  bytes_.append(reinterpret_cast<const char*>(&value), sizeof value);
}

template <typename T>
void ChangeLog::PutArray(std::span<const T> values) {
  Put<uint64_t>(values.size());
  if (values.empty()) return;
  bytes_.append(reinterpret_cast<const char*>(values.data()), values.size_bytes());
  bytes_.resize(WholeWords(bytes_.size()));
}

void ChangeLog::AddGradient(const Gradient& gradient, int64_t pulled_version) {
  const pb::BatchPlace& place =
      gradient.place != nullptr ? *gradient.place : pb::BatchPlace::default_instance();
  Put(ChangeKind::kGradient);
  Put(GradientHead{pulled_version, gradient.batch.split, gradient.batch.index, gradient.trained,
                   gradient.skipped, gradient.contention.lag, gradient.contention.crowding,
                   gradient.rate_cuts, place.lane(), place.lanes(), place.ends_split() ? 1 : 0});
  PutArray(gradient.dense);
  PutArray(gradient.score_sums);
  for (const Gradient::Rows& rows : gradient.tables) {
    PutArray(rows.keys);
    PutArray(rows.values);
    PutArray(rows.uses);
  }
}

void ChangeLog::AddStep() { Put(ChangeKind::kStep); }

void ChangeLog::AddWrite(const pb::StagedWrite& write) {
  Put(ChangeKind::kWrite);
  PutArray<char>(write.SerializeAsString());
}

void ChangeLog::AddEntry(const pb::JournalEntry& entry) {
  Put(ChangeKind::kEntry);
  PutArray<char>(entry.SerializeAsString());
}

}  // namespace shoal
