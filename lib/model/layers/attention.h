#pragma once

#include "lib/model/layers/graph.h"
#include "lib/model/layers/tables.h"

namespace shoal {

// The embeddings of a sequence, with a row for each of its items.
class Sequence final : public Layer {
 public:
  Sequence(Graph& graph, const Tables& tables, int feature);

  void Forward(const Pass& pass) override;
  void Backward(const Pass& pass, Parameters& gradient) override;
  OnnxWriter::Value Export(OnnxWriter& onnx) override;

  // A record's items are the rows from its begin up to the next record's.
  size_t begin(size_t record) const { return begins_[record]; }
  // In ONNX the output is [records, list length, width], and this is 1 for each slot that is
  // filled.
  const OnnxWriter::Value& onnx_mask() const { return onnx_mask_; }

 private:
  const Kernels& kernels_;
  const Tables& tables_;
  const int feature_;
  std::vector<size_t> begins_;
  std::vector<size_t> rows_;  // By item, in the table's values.
  OnnxWriter::Value onnx_mask_;
};

// For each item of a sequence: the item, its record's target, and their product, side by side.
class Comparison final : public Layer {
 public:
  // `items` is the sequence's output.
  Comparison(Graph& graph, const Sequence& sequence, Signal& items, Signal& target);

  void Forward(const Pass& pass) override;
  void Backward(const Pass& pass, Parameters& gradient) override;
  OnnxWriter::Value Export(OnnxWriter& onnx) override;

 private:
  const Sequence& sequence_;
  Signal& items_;
  Signal& target_;
};

// Sums each record's items, weighed by the softmax of their logits. One more logit of 0 stands for
// no item, so that a history with nothing like the target can give next to nothing.
class Attention final : public Layer {
 public:
  Attention(Graph& graph, const Sequence& sequence, Signal& items, Signal& logits)
      : Layer(items.axis),
        kernels_(graph.kernels()),
        sequence_(sequence),
        items_(items),
        logits_(logits) {}

  void Forward(const Pass& pass) override;
  void Backward(const Pass& pass, Parameters& gradient) override;
  OnnxWriter::Value Export(OnnxWriter& onnx) override;

 private:
  const Kernels& kernels_;
  const Sequence& sequence_;
  Signal& items_;
  Signal& logits_;
  std::vector<float> shares_;  // By item, and one more.
};

}  // namespace shoal
