#pragma once

#include "tpu/stablehlo/writer.hpp"

namespace backplane::tpu {

/// How a tensor is spread over the partitions. Where tiles do not divide it, the last ones are padded.
struct Tiling {
    Integers tiles;                ///< By axis. Empty if every partition has all of it.
    std::vector<Integers> places;  ///< By partition: which tile it has along each axis.

    [[nodiscard]] bool is_whole() const { return tiles.empty(); }
    [[nodiscard]] stablehlo::Type tile_of(stablehlo::Type whole) const;
    [[nodiscard]] std::vector<std::byte> cut(const stablehlo::Type& type, const std::byte* whole,
                                             std::size_t partition) const;
    void paste(const stablehlo::Type& type, const std::byte* tile, std::size_t partition,
               std::byte* whole) const;
};

struct Tilings {
    std::vector<Tiling> parameters;
    std::vector<Tiling> results;
};

/// What XLA has settled on, from its HloModuleProtoWithConfig. A list is empty if the module does not say.
Tilings read_tilings(std::string_view module);

}  // namespace backplane::tpu
