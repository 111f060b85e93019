#pragma once

#include "codegen/indexing.hpp"
#include "codegen/loop_ir.hpp"

namespace backplane::codegen {

/// Where the generated code is: its loop counters, what a frame's indices currently stand for, and which
/// lanes are on. Turns index expressions into instructions.
///
/// At least one lane is always on, so an address that is the same for all lanes needs no mask.
class Cursor {
public:
    explicit Cursor(ir::Builder& code) : code_(code) {}

    /// A new index below `extent` that stands for a scalar or a vector.
    Dim bind(std::string_view name, const Dim& extent, ir::Value value);
    /// Computes `expression` once, and gives an index for it.
    Dim hold(std::string_view name, const Dim& extent, const Dim& expression);
    /// From now on, `indices` stand for the coordinates of `position` in a tensor of their extents.
    void place(const Coordinates& indices, const Dim& position);

    /// Counts from `begin` to `end`, which is at most `extent`.
    void loop(std::string_view name, const Dim& extent, const Dim& begin, const Dim& end,
              const std::function<void(const Dim& counter)>& body);
    void loop(std::string_view name, const Dim& extent, const std::function<void(const Dim& counter)>& body) {
        loop(name, extent, 0, extent, body);
    }
    /// Visits the vectors `begin` to `end` of an axis of `extent` elements. A partial last one gets a masked
    /// copy of the body. `element` varies from lane to lane.
    void vector_loop(const Dim& extent, int lanes, const Dim& begin, const Dim& end,
                     const std::function<void(const Dim& vector, const Dim& element)>& body);
    /// Emits `body` for the whole vector of elements from `first` on.
    void at_vector(const Dim& first, int lanes, const std::function<void(const Dim& element)>& body);
    /// Runs `then` for the lanes where `condition` holds, and `otherwise` for the rest.
    void where(ir::Value condition, const std::function<void()>& then,
               const std::function<void()>& otherwise = {});

    [[nodiscard]] int lanes() const { return lanes_; }
    [[nodiscard]] const std::optional<ir::Value>& mask() const { return mask_; }
    [[nodiscard]] bool varies_by_lane(const Dim& expression) const { return varies(resolve(expression)); }

    /// Of the target's index type: a vector only if it varies by lane.
    ir::Value value(const Dim& expression) { return emit(resolve(expression)); }
    /// An expression of symbols alone as an i64, which may be too large for an index.
    ir::Value number(const Dim& expression);
    ir::Value is_nonnegative(const Dim& expression);
    /// Has one lane if all lanes have the same offset.
    ir::Address address(const Dim& offset);

    /// The scalar parameters that it has added: bare symbols, unless the target `runs_on_many_threads`.
    [[nodiscard]] const std::vector<Dim>& arguments() const { return arguments_; }

private:
    /// `first + stride * lane`.
    struct Ramp {
        Dim first;
        Dim stride;
    };

    [[nodiscard]] Dim resolve(const Dim& expression) const { return substitute(expression, placed_); }
    [[nodiscard]] Dim lane() const { return Dim::index("lane", lanes_); }
    [[nodiscard]] bool varies(const Dim& resolved) const;
    [[nodiscard]] std::optional<Ramp> as_ramp(const Dim& resolved) const;
    ir::Value emit(const Dim& resolved);
    ir::Value emit(const Dim::Atom& atom);
    ir::Value argument(const Dim& expression, DataType type);
    ir::Value emit_floor_div(const Dim& dividend, const Dim& divisor);
    void with_mask(ir::Value condition, const std::function<void()>& body);

    ir::Builder& code_;
    std::map<std::string, ir::Value, std::less<>> bound_;
    Substitution placed_;
    std::vector<Dim> arguments_;
    std::vector<ir::Value> parameters_;  ///< By argument.
    int lanes_ = 1;
    std::optional<ir::Value> mask_;
};

}  // namespace backplane::codegen
