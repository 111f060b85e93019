#pragma once

#include <limits>
#include <numeric>

#include <backplane/graph/dim.hpp>

// The operations on `Dim` that need to reason about ranges of values.

namespace backplane {

namespace detail {

inline Dim monomial(std::int64_t coefficient, std::vector<Dim::Factor> factors) {
    if (coefficient == 0 || factors.empty()) return coefficient;
    return Dim(Dim::Term{coefficient, std::move(factors)});
}

/// Proves that expressions are not negative by replacing one atom at a time with a bound on it.
class BoundProver {
public:
    bool is_nonnegative(const Dim& dim) {
        if (dim.is_constant()) return dim.offset() >= 0;
        if (steps_left_-- <= 0) return false;
        const auto is_harmless = [&](const Dim::Term& term) {
            return term.coefficient > 0 && all_nonnegative(term.factors);
        };
        if (dim.offset() >= 0 && std::ranges::all_of(dim.terms(), is_harmless)) return true;
        // Compound atoms go first: what they expand to may cancel the indices around them.
        for (const bool compound : {true, false}) {
            for (const Dim::Term& term : dim.terms()) {
                const Dim::Atom& last = *term.factors.back();
                const bool bounded_index = last.kind == Kind::index && term.coefficient < 0;
                if (compound ? !last.is_named() : bounded_index) return holds_at_bound(dim, term);
            }
        }
        return false;
    }

private:
    using Kind = Dim::Atom::Kind;

    bool is_nonnegative(const Dim::Atom& atom) {
        if (atom.is_named()) return true;
        if (atom.kind == Kind::max) return is_nonnegative(atom.right) || is_nonnegative(atom.left);
        return is_nonnegative(atom.right) && is_nonnegative(atom.left);
    }

    bool all_nonnegative(std::span<const Dim::Factor> factors) {
        return std::ranges::all_of(factors, [&](const Dim::Factor& atom) { return is_nonnegative(*atom); });
    }

    /// Replaces the last factor of `term` with the bound on it that makes `dim` least.
    bool holds_at_bound(const Dim& dim, const Dim::Term& term) {
        const Dim::Atom& atom = *term.factors.back();
        const std::vector<Dim::Factor> others(term.factors.begin(), term.factors.end() - 1);
        if (!all_nonnegative(others)) return false;
        const Dim scale = monomial(term.coefficient, others);
        const Dim rest = dim - Dim(term);
        const bool rising = term.coefficient > 0;
        const auto holds_at = [&](const Dim& bound) { return is_nonnegative(rest + (scale * bound)); };

        if (atom.kind == Kind::index) return holds_at(atom.left - 1);
        if (atom.kind == Kind::floor_div) {
            if (rising && is_nonnegative(atom) && holds_at(0)) return true;
            // For q = a / c and c >= 1, a - (c - 1) <= c * q <= a; and an integer above -1 is not negative.
            const Dim slack = atom.right - 1;
            if (!is_nonnegative(slack)) return false;
            const Dim multiple = rising ? atom.left - slack : atom.left;
            return is_nonnegative((rest * atom.right) + (scale * multiple) + slack);
        }
        if ((atom.kind == Kind::max) == rising) return holds_at(atom.left) || holds_at(atom.right);
        return holds_at(atom.left) && holds_at(atom.right);
    }

    int steps_left_ = 200;
};

}  // namespace detail

/// True only if `left <= right` for all values of the symbols. False may mean "not known".
inline bool provably_at_most(const Dim& left, const Dim& right) {
    if (left.is_constant() && right.is_constant()) return left.offset() <= right.offset();
    try {
        return detail::BoundProver().is_nonnegative(right - left);
    } catch (const Error&) {
        return false;  // A bound overflowed, which proves nothing.
    }
}

inline bool provably_less(const Dim& left, const Dim& right) {
    if (left.is_constant() && right.is_constant()) return left.offset() < right.offset();
    return left.offset() != std::numeric_limits<std::int64_t>::max() && provably_at_most(left + 1, right);
}

inline bool provably_within(const Dim& index, const Dim& extent) {
    return provably_at_most(0, index) && provably_less(index, extent);
}

namespace detail {

inline Dim extreme(Dim::Atom::Kind kind, const Dim& left, const Dim& right) {
    const bool wants_least = kind == Dim::Atom::Kind::min;
    if (provably_at_most(left, right)) return wants_least ? left : right;
    if (provably_at_most(right, left)) return wants_least ? right : left;
    const auto [first, second] = std::minmax(left, right, StructuralLess());
    return Dim(Dim::Atom{kind, {}, first, second});
}

/// The sum of those terms of `dividend` that the leading term of `divisor` divides, divided by it.
inline Dim exact_part_of_quotient(const Dim& dividend, const Dim& divisor) {
    const Dim::Term leading =
        divisor.is_constant() ? Dim::Term{divisor.offset(), {}} : divisor.terms().front();
    if (leading.coefficient < 0) return 0;
    Dim quotient = divisor.is_constant() ? floor_quotient(dividend.offset(), divisor.offset()) : 0;
    for (const Dim::Term& term : dividend.terms()) {
        if (term.coefficient % leading.coefficient != 0) continue;
        if (!std::ranges::includes(term.factors, leading.factors, atom_less)) continue;
        std::vector<Dim::Factor> remaining;
        std::ranges::set_difference(term.factors, leading.factors, std::back_inserter(remaining), atom_less);
        quotient = quotient + monomial(term.coefficient / leading.coefficient, std::move(remaining));
    }
    return quotient;
}

}  // namespace detail

inline Dim min(const Dim& left, const Dim& right) {
    return detail::extreme(Dim::Atom::Kind::min, left, right);
}

inline Dim max(const Dim& left, const Dim& right) {
    return detail::extreme(Dim::Atom::Kind::max, left, right);
}

/// Rounds towards minus infinity. Dividing by zero gives an unspecified value.
inline Dim floor_div(const Dim& dividend, const Dim& divisor) {
    using Kind = Dim::Atom::Kind;
    if (divisor == 0) return 0;
    if (divisor.is_constant() && divisor.offset() < 0) return floor_div(-dividend, -divisor);

    Dim quotient = detail::exact_part_of_quotient(dividend, divisor);
    const Dim remainder = dividend - (quotient * divisor);
    if (remainder == 0 || provably_within(remainder, divisor)) return quotient;
    if (!divisor.is_constant()) return quotient + Dim(Dim::Atom{Kind::floor_div, {}, remainder, divisor});

    // (g * a + r) / (g * c) is a / c when r is below g.
    for (const Dim::Term& term : remainder.terms()) {
        const std::int64_t common = std::gcd(term.coefficient % divisor.offset(), divisor.offset());
        if (common == 1) continue;
        const Dim coarse = detail::exact_part_of_quotient(remainder, common);
        if (provably_within(remainder - (coarse * common), common)) {
            return quotient + floor_div(coarse, divisor.offset() / common);
        }
    }
    // (a / c + k) / d is (a + k * c) / (c * d).
    const Dim variable = remainder - remainder.offset();
    if (const Dim::Atom* inner = variable.as_atom();
        inner != nullptr && inner->kind == Kind::floor_div && inner->right.is_constant()) {
        return quotient +
               floor_div(inner->left + (inner->right * remainder.offset()), inner->right * divisor);
    }
    return quotient + Dim(Dim::Atom{Kind::floor_div, {}, remainder, divisor});
}

inline Dim ceil_div(const Dim& dividend, const Dim& divisor) {
    return floor_div(dividend + divisor - 1, divisor);
}

/// Has the sign of the divisor. It is no atom of its own, so `c * (a / c) + a % c` cancels to `a`.
inline Dim floor_mod(const Dim& dividend, const Dim& divisor) {
    return dividend - (divisor * floor_div(dividend, divisor));
}

using Substitution = std::map<std::string, Dim, std::less<>>;

/// Replaces the named symbols and indices, also in the extents of other indices, and simplifies again.
inline Dim substitute(const Dim& dim, const Substitution& replacements) {
    const auto replace = [&](const Dim::Factor& atom) {
        if (atom->is_named()) {
            const auto found = replacements.find(atom->name);
            if (found != replacements.end()) return found->second;
            if (atom->left.is_constant()) return detail::monomial(1, {atom});
            return Dim::index(atom->name, substitute(atom->left, replacements));
        }
        const Dim left = substitute(atom->left, replacements);
        const Dim right = substitute(atom->right, replacements);
        if (left == atom->left && right == atom->right) return detail::monomial(1, {atom});
        if (atom->kind == Dim::Atom::Kind::floor_div) return floor_div(left, right);
        return detail::extreme(atom->kind, left, right);
    };
    Dim sum = dim.offset();
    for (const Dim::Term& term : dim.terms()) {
        Dim value = term.coefficient;
        for (const Dim::Factor& atom : term.factors) value = value * replace(atom);
        sum = sum + value;
    }
    return sum;
}

}  // namespace backplane
