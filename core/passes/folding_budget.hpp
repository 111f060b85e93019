#pragma once

#include <algorithm>
#include <cstdint>

namespace backplane::core {

/// Bounds the work on one graph's constants, in steps of one element. A few bytes of a model can ask for any
/// amount, again and again; what it really stores earns it more.
class FoldingBudget {
public:
    /// How far one broadcast or the like is expanded when its elements are needed.
    static constexpr std::int64_t most_expanded_elements = std::int64_t{1} << 26;

    /// Whether one value takes too long, whatever was spent before.
    static bool is_slow(double steps, std::int64_t stored_elements) {
        return steps > std::max(1024 * static_cast<double>(stored_elements), double{most_expanded_elements});
    }

    void earn(std::int64_t stored_elements) {
        folding_ -= steps_for_an_element * static_cast<double>(stored_elements);
    }

    /// For a value that is no larger than what it is made from. False if it is to be left to the run.
    bool spend_on_folding(double steps, std::int64_t stored_elements) {
        if (is_slow(steps, stored_elements) || (steps > steps_for_a_node && folding_ > most_steps))
            return false;
        folding_ += steps;
        return true;
    }

    void spend_on_expanding(double steps) { expanding_ += steps; }

    [[nodiscard]] bool can_expand(std::size_t nodes) const {
        return expanding_ <= most_steps + (steps_for_a_node * static_cast<double>(nodes));
    }

private:
    static constexpr double most_steps = 1 << 28;
    static constexpr double steps_for_an_element = 64;
    static constexpr double steps_for_a_node = 1 << 12;

    double folding_ = 0;
    double expanding_ = 0;
};

}  // namespace backplane::core
