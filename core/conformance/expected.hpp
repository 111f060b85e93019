#pragma once

#include "conformance/rig.hpp"

namespace backplane::core::conformance {

/// What is asked of a float that is equal to the expected one as a number.
enum class Sameness : std::uint8_t {
    value,  ///< Nothing more: either zero will do.
    sign,   ///< A zero has the right sign.
    bits,   ///< Even a NaN has the right bits.
};

/// One output as the interpreter computes it, and how far from it a device may be.
struct Expected {
    std::string name;
    HostTensor tensor;
    std::vector<double> slack;  ///< By element. Empty if there is none.
    Sameness sameness = Sameness::value;
    /// A result whose slack reaches this magnitude may saturate or overflow.
    double greatest = std::numeric_limits<double>::infinity();
    HostTensors operands;  ///< Of a pointwise operation, for the message.
};

/// Throws a message that names the first wrong element.
void expect_agreement(const HostTensors& actual, const std::vector<Expected>& expected);

void expect_same_bits(const HostTensors& actual, const HostTensors& expected);

}  // namespace backplane::core::conformance
