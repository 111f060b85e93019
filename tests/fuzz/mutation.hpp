#pragma once

#include <random>

#include "fuzz/reader.hpp"

namespace backplane::fuzz {

using Random = std::mt19937_64;

/// Mostly small, and else at the edge of some type.
std::int64_t awkward_integer(Random& random);
float awkward_float(Random& random);

void mutate_bytes(Bytes& bytes, Random& random);
/// Changes, drops, repeats or replaces one field, and keeps the lengths around it right. A replacement comes
/// from the message itself or from `donor`. What is no message has its bytes changed.
void mutate_protobuf(Bytes& message, Input donor, Random& random);

}  // namespace backplane::fuzz
