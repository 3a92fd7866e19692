#pragma once

namespace shoal {

// How well scores put positive records above negative ones. Tasks' metrics and programs' AUC both
// come from it, and differ in how they group scores.
class Ranking {
 public:
  // Adds the weights of the records that share one score. Scores must come from the highest down.
  void AddTied(double positives, double negatives) {
    pairs_won_ += negatives * (positives_ + positives / 2);
    positives_ += positives;
    negatives_ += negatives;
    if (positives > 0) precisions_ += positives * positives_ / (positives_ + negatives_);
  }

  double positives() const { return positives_; }
  double negatives() const { return negatives_; }

  // The area under the ROC curve, which needs both classes. With `smoothing`, the true positive
  // rate is (tp + smoothing) / (positives + smoothing), and the false one is
  // fp / (negatives + smoothing).
  double Auc(double smoothing = 0) const {
    return (pairs_won_ + smoothing * negatives_) /
           ((negatives_ + smoothing) * (positives_ + smoothing));
  }

  // The area under the curve of precision against recall, which needs a positive record.
  double AveragePrecision() const { return precisions_ / positives_; }

 private:
  double positives_ = 0;
  double negatives_ = 0;
  double pairs_won_ = 0;  // Of a positive and a negative record. A tie counts as half.
  double precisions_ = 0;
};

}  // namespace shoal
