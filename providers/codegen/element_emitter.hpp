#pragma once

#include "codegen/cursor.hpp"
#include "codegen/fusion.hpp"
#include "codegen/operand.hpp"

namespace backplane::codegen {

/// By value: the order in which its axes are stored.
using Layouts = std::vector<AxisOrder>;

/// Emits the code for single elements of a group's values, wherever a schedule has put the cursor.
class ElementEmitter {
public:
    ElementEmitter(const AccessMap& map, const FusionPlan& plan, const Layouts& layouts, ir::Builder& code,
                   Cursor& cursor)
        : map_(map), plan_(plan), layouts_(layouts), code_(code), cursor_(cursor) {}

    /// Loads the element if its value is stored, and computes it otherwise.
    ir::Value evaluate(const Access& element);
    /// Computes an element of a value even though it is stored.
    ir::Value compute(const Access& element);
    void store(const Access& element, ir::Value value);

    /// Combines an element with a total. A product is added without being rounded.
    ir::Value accumulate(Combiner combiner, ir::Value total, const Access& term);

    /// Supplies a value that the schedule computes itself. A group needs it at only one place.
    void define(ValueId value, ir::Value result) { known_.push_back({value, std::nullopt, result}); }
    /// Forgets afterwards what `body` evaluated or defined. Wrap the inside of each loop and branch in it.
    void scoped(const std::function<void()>& body);

    /// Emits `body` for the element of a gather's or scatter's data that position `at` addresses, if that is
    /// in range, and reports an `IndexFault` if not.
    void address_data(const Node& node, const Coordinates& at,
                      const std::function<void(const Coordinates&)>& body);

    /// Has constants of one element loaded like any other. Otherwise they become part of the code.
    void load_single_numbers() { bakes_single_numbers_ = false; }
    /// Asks for a copy of a constant in another order, unless it is already in use.
    void reorder_constant(ValueId value, AxisOrder order);
    /// Keeps only `count` elements of a value, from offset `first` on, in the thread's working memory.
    void keep_window(ValueId value, const Dim& first, const Dim& count);
    [[nodiscard]] bool has_window(ValueId value) const { return window_starts_.contains(value); }
    [[nodiscard]] Dim offset_of(const Access& element) const;
    ir::Value buffer_of(ValueId value);
    ir::Value local_buffer(DataType element, const Dim& count);

    [[nodiscard]] const std::vector<Operand>& operands() const { return operands_; }
    /// The node behind each check that can report an `IndexFault`.
    [[nodiscard]] const std::vector<const Node*>& checks() const { return checks_; }

private:
    struct Known {
        ValueId value;
        std::optional<Coordinates> at;
        ir::Value result;
    };

    [[nodiscard]] std::optional<ir::Value> recall(const Access& element) const;
    ir::Value load(const Access& element);
    ir::Value emit_node(const Node& node, const Coordinates& at);
    ir::Value emit_dim(const Node& node, const Coordinates& at);
    ir::Value emit_trusted_gather(const Node& node, const Coordinates& at);
    ir::Value emit_segment_reduction(const Node& node, const Coordinates& at);
    ir::Value result_variable(const Node& node, const Coordinates& at);
    void assign(ir::Value variable, const Access& element);
    void assign_first_that_holds(ir::Value variable, std::span<const Access> choices);
    void report_fault(const Node& node, ir::Value out_of_range, ir::Value index, ir::Value extent);

    const AccessMap& map_;
    const FusionPlan& plan_;
    const Layouts& layouts_;
    ir::Builder& code_;
    Cursor& cursor_;
    bool bakes_single_numbers_ = true;
    std::vector<Known> known_;
    std::map<ValueId, AxisOrder> reordered_;
    std::map<ValueId, Dim> window_starts_;
    std::map<ValueId, ir::Value> buffers_;
    std::optional<ir::Value> fault_;
    std::vector<Operand> operands_;
    std::vector<const Node*> checks_;
};

}  // namespace backplane::codegen
