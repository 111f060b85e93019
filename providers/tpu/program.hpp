#pragma once

#include "tpu/batch.hpp"
#include "tpu/executable.hpp"

namespace backplane::tpu {

/// A subgraph as StableHLO, and all that is known of it before XLA sees it.
struct Program {
    Program(const Graph& subgraph, const CompilationOptions& given);

    /// Takes the ids of the devices that there are, and the position of the first to use unless an option
    /// says.
    void choose_devices(const Integers& ids, std::size_t first);

    /// Lowering is quick, so only the executable is saved.
    [[nodiscard]] std::vector<std::byte> save(const Executable& executable,
                                              const std::string& device_kind) const;
    /// Gives the serialised executable. Fails with `ErrorCode::unavailable` if it is for another kind of
    /// device.
    [[nodiscard]] std::string restore(std::span<const std::byte> bytes, const std::string& device_kind) const;
    /// `executable` may be null.
    [[nodiscard]] KernelInfo describe(const std::string& name, const Executable* executable) const;

    Options options;
    std::int64_t batch_per_core = 0;  ///< 0 if the batch is not split.
    bool lacks_batch = false;         ///< Though the options ask for that.
    std::vector<bool> splits;         ///< By input.
    stablehlo::Module module;
    std::vector<std::string> nodes;
    Integers devices;             ///< Their ids.
    std::string compile_options;  ///< Encoded.

private:
    std::uint64_t digest_ = 0;
};

}  // namespace backplane::tpu
