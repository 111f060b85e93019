#pragma once

#include "runtime/buffers.hpp"

// Work on the tensors of sequences. What is made is in host memory.

namespace backplane::core {

/// The elements of a tensor of integers or bools, wherever it is.
Integers integers_of(const UserTensor& tensor);
SharedTensor integer_tensor(std::int64_t value, const Payer& payer);

/// Cuts along `axis`. Without `keeps_axis` each size is 1, and the parts lose that axis.
std::vector<SharedTensor> split_tensor(const UserTensor& whole, std::size_t axis, const Integers& sizes,
                                       bool keeps_axis, const Payer& payer);
/// Joins along an axis that may count from the end, or with `adds_axis` stacks along a new one.
SharedTensor join_tensors(std::span<const SharedTensor> parts, std::int64_t axis, bool adds_axis,
                          const Payer& payer);

}  // namespace backplane::core
