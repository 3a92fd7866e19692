#include "lib/model/layers/attention.h"

#include "lib/model/layers/arrays.h"

namespace shoal {

Sequence::Sequence(Graph& graph, const Tables& tables, int feature)
    : Layer({{Columns::Kind::kId, tables.Of(feature).dim, feature}}),
      kernels_(graph.kernels()),
      tables_(tables),
      feature_(feature) {}

void Sequence::Forward(const Pass& pass) {
  begins_.assign(1, 0);
  rows_.clear();
  for (size_t record = 0; record < pass.records(); ++record) {
    tables_.ForEachRow(pass.batch, record, feature_,
                       [&](size_t row, float /*weight*/) { rows_.push_back(row); });
    begins_.push_back(rows_.size());
  }
  float* out = output.Begin(rows_.size()).data();
  const std::vector<float>& table = pass.weights.tables[tables_.IndexOf(feature_)];
  for (const size_t row : rows_) out = std::copy_n(&table[row], output.width, out);
}

void Sequence::Backward(const Pass& /*pass*/, Parameters& gradient) {
  std::vector<float>& table = gradient.tables[tables_.IndexOf(feature_)];
  for (size_t item = 0; item < rows_.size() && !tables_.Of(feature_).is_frozen; ++item)
    kernels_.add_scaled(&output.gradient()[item * output.width], 1, output.width,
                        &table[rows_[item]]);
}

OnnxWriter::Value Sequence::Export(OnnxWriter& onnx) {
  const OnnxWriter::Rows rows = onnx.LookUp(tables_.Of(feature_).name + "/embeddings");
  const auto own = [&](const OnnxWriter::Value& all) {
    return onnx.Op("Squeeze", {onnx.Pick(all, {feature_}), onnx.List({1})});
  };
  onnx_mask_ = own(rows.key_weights);
  return own(rows.by_key);
}

Comparison::Comparison(Graph& /*graph*/, const Sequence& sequence, Signal& items, Signal& target)
    : Layer(Units(3 * items.width)), sequence_(sequence), items_(items), target_(target) {
  output.maker_is_done_with_values = true;
}

void Comparison::Forward(const Pass& pass) {
  const size_t dim = items_.width;
  float* out = output.Begin(items_.rows()).data();
  for (size_t record = 0; record < pass.records(); ++record) {
    const float* target = target_.row(record);
    for (size_t item = sequence_.begin(record); item < sequence_.begin(record + 1); ++item) {
      out = std::copy_n(target, dim, std::copy_n(items_.row(item), dim, out));
      ArrayOf(out, dim) = ArrayOf(items_.row(item), dim) * ArrayOf(target, dim);
      out += dim;
    }
  }
}

void Comparison::Backward(const Pass& pass, Parameters& /*gradient*/) {
  const size_t dim = items_.width;
  const auto slope = [&](size_t item, size_t part) {
    return ArrayOf(&output.gradient()[(3 * item + part) * dim], dim);
  };
  items_.AddGradientBy([&](std::span<float> of_items) {
    for (size_t record = 0; record < pass.records(); ++record) {
      for (size_t item = sequence_.begin(record); item < sequence_.begin(record + 1); ++item) {
        ArrayOf(&of_items[item * dim], dim) =
            slope(item, 0) + slope(item, 2) * ArrayOf(target_.row(record), dim);
      }
    }
  });
  target_.AddGradientBy([&](std::span<float> of_target) {
    ArrayOf(of_target).setZero();
    for (size_t record = 0; record < pass.records(); ++record) {
      for (size_t item = sequence_.begin(record); item < sequence_.begin(record + 1); ++item) {
        ArrayOf(&of_target[record * dim], dim) +=
            slope(item, 1) + slope(item, 2) * ArrayOf(items_.row(item), dim);
      }
    }
  });
}

OnnxWriter::Value Comparison::Export(OnnxWriter& onnx) {
  const auto targets = onnx.Op("Mul", {onnx.Unsqueeze(target_.onnx, 1), sequence_.onnx_mask()});
  return onnx.Concat({items_.onnx, targets, onnx.Op("Mul", {items_.onnx, targets})}, 2);
}

void Attention::Forward(const Pass& pass) {
  const std::span<float> out = output.Begin(pass.records());
  ArrayOf(out).setZero();
  shares_.resize(items_.rows() + 1);
  for (size_t record = 0; record < pass.records(); ++record) {
    const size_t begin = sequence_.begin(record);
    const size_t end = sequence_.begin(record + 1);
    *std::copy_n(logits_.row(begin), end - begin, &shares_[begin]) = 0;
    kernels_.softmax(&shares_[begin], end - begin + 1);
    for (size_t item = begin; item < end; ++item)
      kernels_.add_scaled(items_.row(item), shares_[item], output.width,
                          &out[record * output.width]);
  }
}

void Attention::Backward(const Pass& pass, Parameters& /*gradient*/) {
  const size_t dim = output.width;
  const float* const slopes = output.gradient().data();
  logits_.AddGradientBy([&](std::span<float> of_logits) {
    for (size_t record = 0; record < pass.records(); ++record) {
      const float* slope = slopes + record * dim;
      const float mean = kernels_.dot(slope, output.row(record), dim);
      for (size_t item = sequence_.begin(record); item < sequence_.begin(record + 1); ++item)
        of_logits[item] = shares_[item] * (kernels_.dot(slope, items_.row(item), dim) - mean);
    }
  });
  items_.AddGradientBy([&](std::span<float> of_items) {
    for (size_t record = 0; record < pass.records(); ++record) {
      for (size_t item = sequence_.begin(record); item < sequence_.begin(record + 1); ++item)
        ArrayOf(&of_items[item * dim], dim) = ArrayOf(slopes + record * dim, dim) * shares_[item];
    }
  });
}

OnnxWriter::Value Attention::Export(OnnxWriter& onnx) {
  const auto one_more = [&](const OnnxWriter::Value& by_item) {
    return onnx.Op("Pad", {by_item, onnx.List({0, 0, 0, 0, 1, 0})});
  };
  const auto is_empty = onnx.Op("Sub", {onnx.Scalar(1), sequence_.onnx_mask()});
  const auto logits =
      onnx.Op("Sub", {logits_.onnx, onnx.Op("Mul", {is_empty, onnx.Scalar(1e30F)})});
  const auto shares = onnx.Node("Softmax", {one_more(logits)}, {{"axis", 1}});
  return onnx.Sum(onnx.Op("Mul", {shares, one_more(items_.onnx)}), 1);
}

}  // namespace shoal
