#include "tpu/tiling.hpp"

#include <cstring>

#include <tpu/xla.upb.h>
#include <upb/mem/arena.hpp>

namespace backplane::tpu {
namespace {

using stablehlo::Type;

enum Kind : std::uint8_t { replicated = 0, tuple = 2, tiled = 3 };

template <typename Message, typename Item>
std::span<const Item> list_of(const Item* (*get)(const Message*, std::size_t*), const Message* message) {
    std::size_t size = 0;
    const Item* items = get(message, &size);
    return {items, size};
}

Integers place_in(std::span<const std::int64_t> shape, std::int64_t position) {
    Integers place(shape.size());
    for (std::size_t axis = shape.size(); axis-- > 0; position /= shape[axis])
        place[axis] = position % shape[axis];
    return place;
}

std::int64_t position_of(std::span<const std::int64_t> shape, const Integers& place) {
    std::int64_t position = 0;
    for (std::size_t axis = 0; axis < shape.size(); ++axis) position = (position * shape[axis]) + place[axis];
    return position;
}

/// The partition that has each tile. XLA may give them as 0, 1, ... in some shape, transposed.
Integers partitions_by_tile(const bpx_Sharding* sharding) {
    const std::span listed = list_of(bpx_Sharding_devices, sharding);
    if (!listed.empty()) return {listed.begin(), listed.end()};
    const std::span shape = list_of(bpx_Sharding_iota_shape, sharding);
    const std::span order = list_of(bpx_Sharding_iota_order, sharding);
    Type transposed{DataType::i64, {}};
    for (const std::int32_t axis : order) transposed.shape.push_back(shape[static_cast<std::size_t>(axis)]);
    Integers partitions;
    for (std::int64_t position = 0; position < transposed.count(); ++position) {
        Integers source(shape.size());
        for (std::size_t axis = 0; const std::int64_t step : place_in(transposed.shape, position))
            source[static_cast<std::size_t>(order[axis++])] = step;
        partitions.push_back(position_of(shape, source));
    }
    return partitions;
}

/// Axes of tiles beyond the tensor's own count copies.
void add_tilings(const bpx_Sharding* sharding, std::vector<Tiling>& tilings) {
    const std::int32_t kind = bpx_Sharding_kind(sharding);
    if (kind == tuple) {
        for (const bpx_Sharding* element : list_of(bpx_Sharding_elements, sharding))
            add_tilings(element, tilings);
        return;
    }
    if (kind != replicated && kind != tiled)
        fail(ErrorCode::compile_failed, "XLA has chosen a sharding of the unknown kind ", kind);
    Tiling& tiling = tilings.emplace_back();
    if (kind == replicated) return;
    const std::span tiles = list_of(bpx_Sharding_tiles, sharding);
    tiling.tiles.assign(tiles.begin(), tiles.end());
    const Integers partitions = partitions_by_tile(sharding);
    tiling.places.resize(partitions.size());
    for (std::int64_t tile = 0; const std::int64_t partition : partitions)
        tiling.places.at(static_cast<std::size_t>(partition)) = place_in(tiles, tile++);
}

/// Calls `copy` with the offsets of each of a tile's rows, in the whole and in the tile, and its length: all
/// in bytes.
template <typename Copy>
void for_each_row(const Type& whole, const Type& tile, const Integers& place, const Copy& copy) {
    const auto size = static_cast<std::int64_t>(size_of(whole.element));
    const std::int64_t length = tile.shape.empty() ? 1 : tile.shape.back();
    for (std::int64_t first = 0; first < tile.count(); first += length) {
        Integers at = place_in(tile.shape, first);
        for (std::size_t axis = 0; axis < at.size(); ++axis) at[axis] += place[axis] * tile.shape[axis];
        if (!std::ranges::equal(at, whole.shape, std::less())) continue;
        const std::int64_t inside = at.empty() ? 1 : std::min(length, whole.shape.back() - at.back());
        copy(position_of(whole.shape, at) * size, first * size, static_cast<std::size_t>(inside * size));
    }
}

}  // namespace

Type Tiling::tile_of(Type whole) const {
    for (std::size_t axis = 0; !is_whole() && axis < whole.shape.size(); ++axis)
        whole.shape[axis] = (whole.shape[axis] + tiles[axis] - 1) / tiles[axis];
    return whole;
}

std::vector<std::byte> Tiling::cut(const Type& type, const std::byte* whole, std::size_t partition) const {
    const Type own = tile_of(type);
    std::vector<std::byte> tile(own.bytes());
    for_each_row(type, own, places.at(partition),
                 [&](std::int64_t in_whole, std::int64_t in_tile, std::size_t size) {
                     std::memcpy(tile.data() + in_tile, whole + in_whole, size);
                 });
    return tile;
}

void Tiling::paste(const Type& type, const std::byte* tile, std::size_t partition, std::byte* whole) const {
    for_each_row(type, tile_of(type), places.at(partition),
                 [&](std::int64_t in_whole, std::int64_t in_tile, std::size_t size) {
                     std::memcpy(whole + in_whole, tile + in_tile, size);
                 });
}

Tilings read_tilings(std::string_view module) {
    upb::Arena arena;
    const bpx_ModuleWithConfig* parsed =
        bpx_ModuleWithConfig_parse(module.data(), module.size(), arena.ptr());
    const bpx_Module* own = parsed != nullptr ? bpx_ModuleWithConfig_module(parsed) : nullptr;
    if (own == nullptr) fail(ErrorCode::compile_failed, "XLA's optimised module cannot be read");
    Tilings tilings;
    for (const bpx_Sharding* parameter : list_of(bpx_Module_parameters, own))
        add_tilings(parameter, tilings.parameters);
    if (bpx_Module_has_outputs(own)) add_tilings(bpx_Module_outputs(own), tilings.results);
    return tilings;
}

}  // namespace backplane::tpu
