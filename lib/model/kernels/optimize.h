#pragma once

#include "lib/model/kernels/kernels.h"
#include "lib/model/kernels/vector.h"

// The update rules, each written once for a vector, a float and a double.
namespace shoal::SHOAL_ISA {

// In double precision, so that the C library's choice of code for this CPU is rounded away.
inline double Power(double value, double power) { return __builtin_pow(value, power); }
inline float Power(float value, double power) {
  return static_cast<float>(__builtin_pow(value, power));
}
inline Vector Power(Vector value, double power) {
  for (size_t i = 0; i < kLanes; ++i) value[i] = Power(value[i], power);
  return value;
}

// Calls rule(weight, gradient, first slot, second slot) for each, and stores what it has changed.
template <int kSlots, typename Number, typename Rule>
void ForEachWeight(const RowSlice<Number>& slice, Rule rule) {
  const RowSlice<Number> in = slice;
  for (size_t row = 0; row < in.count; ++row) {
    Number* weights = in.rows[row] + in.begin;
    Number* slots = in.rows[row] + in.slots;
    const Number* gradients = in.gradients + row * in.gradient_stride + in.begin;
    const auto update = [&]<typename T>(size_t i, T) {
      T weight = Load<T>(weights + i);
      T first = kSlots > 0 ? Load<T>(slots + i) : T{};
      T second = kSlots > 1 ? Load<T>(slots + in.slot_stride + i) : T{};
      rule(weight, Load<T>(gradients + i), first, second);
      Store(weights + i, weight);
      if (kSlots > 0) Store(slots + i, first);
      if (kSlots > 1) Store(slots + in.slot_stride + i, second);
    };
    if constexpr (sizeof(Number) == sizeof(float)) {
      ForEachLane(in.size, update);
    } else {
      for (size_t i = 0; i < in.size; ++i) update(i, Number{});
    }
  }
}

template <typename Number>
void FollowTheLeader(const Update& update, const RowSlice<Number>& slice) {
  const auto rate = static_cast<Number>(update.rate);
  const auto l1 = static_cast<Number>(update.l1);
  const auto twice_l2 = static_cast<Number>(2 * update.l2);
  const auto share = static_cast<Number>(update.share);
  const double power = update.power;
  ForEachWeight<2>(slice, [=]<typename T>(T& weight, T gradient, T& squares, T& linear) {
    const T total = squares + gradient * gradient;
    const T scale = power == 0.5 ? SquareRoot(total) : Power(total, power);
    // The difference of two roots, in a form that does not cancel.
    const T rise = power == 0.5 ? gradient * gradient / (scale + SquareRoot(squares))
                                : scale - Power(squares, power);
    linear += share * gradient - (total > 0 ? weight * rise / rate : T{});
    const T excess = linear > l1 ? l1 - linear : (linear < -l1 ? -l1 - linear : T{});
    weight = total > 0 ? excess / (scale / rate + twice_l2) : weight;
    squares = total;
  });
}

template <typename Number>
void Optimize(const Update& update, const RowSlice<Number>& slice) {
  [[maybe_unused]] const FlushDenormals scope;
  const auto rate = static_cast<Number>(update.rate);
  const auto momentum = static_cast<Number>(update.momentum);
  const auto mean_pace = static_cast<Number>(1 - update.momentum);
  const auto square_pace = static_cast<Number>(1 - update.decay);
  const auto epsilon = static_cast<Number>(update.epsilon);
  switch (update.rule) {
    case Update::Rule::kSgd:
      return ForEachWeight<0>(
          slice, [=]<typename T>(T& weight, T gradient, T&, T&) { weight -= rate * gradient; });
    case Update::Rule::kMomentum:
      return ForEachWeight<1>(slice, [=]<typename T>(T& weight, T gradient, T& velocity, T&) {
        velocity = momentum * velocity + gradient;
        weight -= rate * velocity;
      });
    case Update::Rule::kNesterov:
      return ForEachWeight<1>(slice, [=]<typename T>(T& weight, T gradient, T& velocity, T&) {
        velocity = momentum * velocity + gradient;
        weight -= rate * (gradient + momentum * velocity);
      });
    case Update::Rule::kAdagrad:
      return ForEachWeight<1>(slice, [=]<typename T>(T& weight, T gradient, T& squares, T&) {
        squares += gradient * gradient;
        const T step = rate * gradient / SquareRoot(squares);
        weight -= squares > 0 ? step : T{};
      });
    case Update::Rule::kRmsProp:
      return ForEachWeight<2>(
          slice, [=]<typename T>(T& weight, T gradient, T& square, T& velocity) {
            square += square_pace * (gradient * gradient - square);
            velocity = momentum * velocity + rate * gradient / SquareRoot(square + epsilon);
            weight -= velocity;
          });
    case Update::Rule::kAdam:
      return ForEachWeight<2>(slice, [=]<typename T>(T& weight, T gradient, T& mean, T& square) {
        mean += mean_pace * (gradient - mean);
        square += square_pace * (gradient * gradient - square);
        weight -= rate * mean / (SquareRoot(square) + epsilon);
      });
    case Update::Rule::kFtrl:
      // Its rate is a divisor. A schedule that has reached 0 leaves the weights as they are.
      if (rate > 0) FollowTheLeader(update, slice);
  }
}

}  // namespace shoal::SHOAL_ISA
