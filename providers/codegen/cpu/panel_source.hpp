#pragma once

#include "codegen/cpu/tile_sums.hpp"

namespace backplane::codegen::cpu {

/// Supplies a contraction's tiles with its panels, a **band** of them at a time. Panels are numbered across
/// batches.
class PanelSource {
public:
    /// `tiles` is how many are likely to use a band.
    PanelSource(const Workbench& bench, const TileSums& sums, std::int64_t tiles);

    /// In panels.
    [[nodiscard]] std::int64_t band() const { return band_; }
    /// Whether the panels are many enough to come from main memory.
    [[nodiscard]] bool is_streamed() const;
    /// Whether they are few enough to stay in the cache as one band, while many rows stream past them.
    [[nodiscard]] bool is_resident() const { return is_resident_; }

    /// Decodes a band's panels, if they are encoded. Call it before `shared`.
    void prepare(const Dim& first_panel, const Dim& count);
    /// For one of several tiles that use the panel. The first ones each fetch a share of the next band.
    TileSums::Panel shared(const Dim& panel, const Dim& tile_in_block);
    /// For the only tile that uses it.
    TileSums::Panel alone(const Dim& panel);

private:
    ir::Value vector_of(const Dim& panel, const Dim& step, std::int64_t column);

    const Workbench& bench_;
    const Node& node_;
    Cursor& cursor_;
    int lanes_;
    Shape shape_;
    Dim depth_;
    std::int64_t width_;
    std::int64_t band_;
    std::int64_t fetch_shares_;
    bool is_resident_ = false;
    std::optional<ir::Value> decoded_;
    Dim first_decoded_;
};

}  // namespace backplane::codegen::cpu
