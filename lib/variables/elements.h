#pragma once

#include <span>
#include <string>

#include "proto/variables.pb.h"
#include "shoal/tensor.h"

// Arithmetic on the bytes of tensors and variables, which need not be aligned.
namespace shoal {

inline Type TypeFrom(pb::VariableSpec::Type type) { return static_cast<Type>(type); }
inline pb::VariableSpec::Type ToProto(Type type) {
  return static_cast<pb::VariableSpec::Type>(type);
}

void ReadElements(Type type, const char* from, std::span<double> to);
void WriteElements(Type type, std::span<const double> from, char* to);

// Integers stay exact, and wrap round.
void AddElements(Type type, const char* from, size_t count, char* to);

// Such as "[4, 2]".
std::string ShapeText(std::span<const int64_t> shape);

}  // namespace shoal
