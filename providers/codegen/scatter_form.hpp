#pragma once

#include "codegen/access_map.hpp"

namespace backplane::codegen {

/// A `scatter` seen as edges that each carry a row of features to a key. See segments.hpp.
struct ScatterForm {
    Integers edge_axes;  ///< Of the updates, as the next.
    Integers feature_axes;
    Integers key_axes;  ///< Of the data, as the next.
    Integers data_feature_axes;
    /// Equal for scatters that send the same edges to the same keys, however their indices were expanded.
    std::string keys;
    bool has_equal_updates = false;  ///< All edges carry the same row, as when they are counted.
    bool has_whole_rows = true;
};

/// Where it updates only a part of each row, the elements along that axis are edges of their own.
ScatterForm form_of_scatter(const AccessMap& map, const Node& scatter);

}  // namespace backplane::codegen
