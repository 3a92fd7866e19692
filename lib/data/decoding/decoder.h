#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "lib/data/decoding/id_decoder.h"
#include "lib/data/decoding/label_decoder.h"
#include "lib/data/decoding/number_decoder.h"
#include "lib/data/decoding/tag_decoder.h"

namespace shoal {

// Turns the columns of one file into labels, numbers and keys.
class Decoder {
 public:
  // `features` must outlive it.
  static absl::StatusOr<Decoder> Create(const Features& features, const std::string& path,
                                        const pb::Dialect& dialect, Labels labels);

  // Decodes the reader's batch. The result is valid until the next call.
  const RawBatch& Decode(const ColumnReader& reader);

  // For finding bad records and gathering statistics, to which most ids make no difference: the
  // records' keys then mean nothing.
  void SkipKeys() { ids_.SkipKeys(); }

  // A few short lists can make a huge cross. Once a batch has more keys than this, its later
  // records get none, and the caller must give it up.
  void LimitKeys(size_t most) { ids_.LimitKeys(most); }

  // It overrules SkipKeys() for those features.
  void ObserveIds(IdObserver observer, Observed which) { ids_.Observe(std::move(observer), which); }

  // Of a good record of the reader's batch: one of its labels as it is written, and as an id.
  std::string LabelText(const ColumnReader& reader, size_t record, size_t label) const;
  std::string ClassName(const ColumnReader& reader, size_t record, size_t label);

 private:
  Decoder(const Features& features, DecimalMark mark, Labels labels,
          std::optional<UnixMicros> holdout_time, ColumnLookup& find);

  Value LabelOf(const ColumnReader& reader, size_t record, size_t label) const;

  bool is_sparse_;
  ValueReader values_;
  LabelDecoder labels_;
  NumberDecoder numbers_;
  IdDecoder ids_;
  TagDecoder tags_;
  ValueArena arena_;
  RawBatch raw_;
};

}  // namespace shoal
