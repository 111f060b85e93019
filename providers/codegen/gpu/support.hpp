#pragma once

#include <backplane/sdk/provider.hpp>

#include "codegen/gpu/target.hpp"

namespace backplane::codegen::gpu {

/// Why a target cannot hold a type; empty if it can.
std::string why_not(const Target& target, DataType type);

/// The types, operations and promises of generated programs.
HardwareCapability capability_of(const Target& target);

/// Whether `generate_program` takes a node.
Support support_for(const Target& target, const Graph& graph, const Node& node);

}  // namespace backplane::codegen::gpu
