#pragma once

#include <vector>

#include "lib/data/statistics/surveyed_column.h"
#include "proto/spec.pb.h"

namespace shoal::cli {

// The features that one column can become.
enum class Use { kStandardized, kLogarithm, kBuckets, kIds };

// How the columns become features.
struct Reading {
  bool operator==(const Reading&) const = default;

  bool Makes(const SurveyedColumn& column, Use use) const {
    using Kind = SurveyedColumn::Kind;
    const bool is_amount =
        column.kind == Kind::kAmounts || (column.kind == Kind::kLikelyIds && !trusts_likely_ids);
    if (!is_amount) return column.kind != Kind::kUseless && use == Use::kIds;
    if (column.feature_type) return use == Use::kStandardized;
    if (use == Use::kBuckets) return buckets > 0 && column.distinct > 2;
    if (use == Use::kIds) return amounts_as_ids && column.recurs;
    return (use == Use::kLogarithm) == (logarithms && column.has_long_tail);
  }

  bool trusts_likely_ids = true;
  bool logarithms = false;      // Of amounts with a long tail.
  int buckets = 0;              // For each amount, as well.
  bool amounts_as_ids = false;  // As well, where they recur.
};

// Adagrad's settings.
struct Pace {
  double rate = 0.05;
  double accumulator = 0.1;
};

// All that `shoal init` chooses by trial.
struct Recipe {
  bool has_layers() const {
    return model != pb::ModelSpec::linear && model != pb::ModelSpec::twoTower && !has_only_pairs();
  }
  bool has_only_pairs() const { return model == pb::ModelSpec::fm || model == pb::ModelSpec::mf; }

  Reading reading;
  pb::ModelSpec::Type model = pb::ModelSpec::linear;
  int embedding_dim = 8;
  std::vector<int> hidden = {64, 32};
  int batch_size = 256;
  Pace wide;  // For first-order weights and the bias.
  Pace deep;  // For embeddings and layers.
};

}  // namespace shoal::cli
