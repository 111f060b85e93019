#pragma once

#include "tpu/options.hpp"

namespace backplane::tpu {

/// XLA's CompileOptionsProto. `devices` has the ids of the first replica's partitions, and then those of the
/// next.
std::string encode_compile_options(const Options& options, const Integers& devices);

}  // namespace backplane::tpu
