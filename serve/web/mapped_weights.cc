#include "serve/web/mapped_weights.h"

#include "lib/base/status.h"
#include "lib/base/text.h"
#include "serve/export/safetensors_reader.h"

namespace shoal {

// Keys are hashes, so a key's value tells nearly where it is, and a search touches two or three
// pages. A model of the user's may have other keys, for which guessing soon gives way to halving.
std::optional<size_t> FindSortedKey(std::span<const int64_t> keys, int64_t key) {
  constexpr int kMostGuesses = 8;
  size_t begin = 0;
  size_t end = keys.size();
  double below = -0x1p63;
  double above = 0x1p63;
  for (int step = 0; begin < end; ++step) {
    const bool guesses = step < kMostGuesses && below < above;
    const double share = guesses ? (static_cast<double>(key) - below) / (above - below) : 0.5;
    const size_t at =
        std::min(end - 1, begin + static_cast<size_t>(std::clamp(share, 0.0, 1.0) *
                                                      static_cast<double>(end - begin)));
    if (keys[at] == key) return at;
    keys[at] < key ? begin = at + 1 : end = at;
    (keys[at] < key ? below : above) = static_cast<double>(keys[at]);
  }
  return std::nullopt;
}

absl::StatusOr<std::shared_ptr<MappedWeights>> MappedWeights::Open(
    const std::string& folder, const pb::ExportedModel& exported, const SavedModel& saved) {
  const std::string path = JoinPath(folder, kSafetensorsFile);
  SHOAL_ASSIGN_OR_RETURN(MappedFile file, MappedFile::Open(path));
  auto weights = std::make_shared<MappedWeights>(std::move(file), saved);
  if (const absl::Status found = weights->FindTensors(exported); !found.ok())
    return Error(absl::StatusCode::kDataLoss, "%s %s; copy or export it again", path,
                 found.message());
  return weights;
}

MappedWeights::MappedWeights(MappedFile file, const SavedModel& saved)
    : file_(std::move(file)),
      saved_(saved),
      facts_{.update = 1,
             .job = saved.commit_record().job().metadata().name(),
             .checkpoint = saved.commit_record().checkpoint(),
             .dense = std::vector<float>(saved.config().dense().size())},
      tables_(saved.config().tables()) {}

absl::Status MappedWeights::FindTensors(const pb::ExportedModel& exported) {
  SHOAL_ASSIGN_OR_RETURN(const SafetensorsReader reader, SafetensorsReader::Of(file_.bytes()));
  for (const auto& [name, place] : PlacesOf(saved_.layout())) {
    if (!exported.tensors().contains(name)) return Invalid("lacks %s", Quoted(name));
    const pb::ExportedModel::Tensors& own = exported.tensors().at(name);
    const size_t size = SizeOf(*place.variable);
    if (place.table < 0) {
      SHOAL_ASSIGN_OR_RETURN(const auto values, reader.Find<float>(own.values(), "F32", size));
      std::ranges::copy(values, &facts_.dense[place.offset]);
      continue;
    }
    MappedTable& table = tables_[place.table];
    SHOAL_ASSIGN_OR_RETURN(table.keys, reader.Find<int64_t>(own.keys(), "I64", own.rows()));
    const RowCoding coding(saved_.config().kernels(), exported.bits(), size);
    SHOAL_ASSIGN_OR_RETURN(
        const auto values,
        reader.Find<char>(own.values(), coding.dtype(), table.keys.size() * coding.bytes()));
    std::span<const float> scales;
    if (coding.has_scale()) {
      SHOAL_ASSIGN_OR_RETURN(scales, reader.Find<float>(own.scales(), "F32", table.keys.size()));
    }
    table.variables.push_back({place.offset, coding, values.data(), scales.data()});
  }
  return absl::OkStatus();
}

void MappedWeights::Read(int table, const KeySet& keys, std::vector<float>& rows) const {
  const size_t width = saved_.config().width(table);
  rows.assign(keys.keys().size() * width, 0);
  for (size_t i = 0; i < keys.keys().size(); ++i) {
    const auto row = FindSortedKey(tables_[table].keys, static_cast<int64_t>(keys.keys()[i]));
    if (!row) continue;
    for (const auto& [offset, coding, values, scales] : tables_[table].variables) {
      coding.Decode(values + *row * coding.bytes(), coding.has_scale() ? scales[*row] : 1,
                    &rows[i * width + offset]);
    }
  }
}

bool MappedWeights::HasRow(Key key) const {
  return std::ranges::any_of(tables_, [&](const MappedTable& table) {
    return FindSortedKey(table.keys, static_cast<int64_t>(key)).has_value();
  });
}

}  // namespace shoal
