#pragma once

#include <algorithm>
#include <compare>
#include <cstdint>
#include <functional>
#include <iterator>
#include <map>
#include <memory>
#include <optional>
#include <ostream>
#include <set>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include <backplane/error.hpp>

namespace backplane {

/// An integer expression over symbols, which are never negative: a dimension, an offset or an index.
///
/// It is kept as a canonical polynomial over atoms, so expressions that compare equal have equal
/// values; the reverse usually holds too. Overflow throws. Division, extremes and proofs
/// are in dim_algebra.hpp.
class Dim {
public:
    struct Atom;
    using Factor = std::shared_ptr<const Atom>;

    struct Term {
        std::int64_t coefficient;
        std::vector<Factor> factors;  ///< Sorted, never empty.
    };

    Dim(std::int64_t constant = 0) : offset_(constant) {}  // NOLINT(google-explicit-constructor)
    explicit Dim(const Term& term) : terms_(std::make_shared<const std::vector<Term>>(1, term)) {}
    explicit Dim(Atom atom);

    static Dim symbol(std::string name);
    /// A symbol that is known to be less than `extent`, such as a loop counter.
    static Dim index(std::string name, Dim extent);

    [[nodiscard]] bool is_constant() const { return terms_ == nullptr; }
    /// The constant term: the whole value when `is_constant()`.
    [[nodiscard]] std::int64_t offset() const { return offset_; }
    [[nodiscard]] std::span<const Term> terms() const {
        return terms_ ? std::span<const Term>(*terms_) : std::span<const Term>();
    }
    /// The atom that this expression consists of, if it is nothing more.
    [[nodiscard]] const Atom* as_atom() const;
    /// The name, if this expression is a bare symbol.
    [[nodiscard]] const std::string* as_symbol() const;

    friend Dim operator+(const Dim& left, const Dim& right);
    friend Dim operator*(const Dim& left, const Dim& right);
    /// A structural order that puts simpler expressions first. It says nothing about values.
    friend std::strong_ordering structural_order(const Dim& left, const Dim& right);
    friend bool operator==(const Dim& left, const Dim& right) {
        return structural_order(left, right) == std::strong_ordering::equal;
    }

private:
    Dim(std::int64_t offset, std::vector<Term> terms);

    std::int64_t offset_ = 0;
    std::shared_ptr<const std::vector<Term>> terms_;
};

struct Dim::Atom {
    enum class Kind : std::uint8_t { symbol, index, floor_div, min, max };

    Kind kind;
    std::string name;  ///< Of a symbol or an index.
    Dim left;          ///< An index's extent, or the first operand.
    Dim right;

    [[nodiscard]] bool is_named() const { return kind == Kind::symbol || kind == Kind::index; }
};

using SymbolValues = std::map<std::string, std::int64_t, std::less<>>;

namespace detail {

inline std::int64_t checked_add(std::int64_t left, std::int64_t right) {
    std::int64_t sum = 0;
    if (__builtin_add_overflow(left, right, &sum)) fail(ErrorCode::invalid_argument, "a size overflows");
    return sum;
}

inline std::int64_t checked_multiply(std::int64_t left, std::int64_t right) {
    std::int64_t product = 0;
    if (__builtin_mul_overflow(left, right, &product)) fail(ErrorCode::invalid_argument, "a size overflows");
    return product;
}

inline std::int64_t floor_quotient(std::int64_t dividend, std::int64_t divisor) {
    if (divisor == 0) return 0;  // Only the shape of an empty tensor gets here.
    if (divisor == -1) return checked_multiply(dividend, -1);
    const bool rounded_up = dividend % divisor != 0 && (dividend < 0) != (divisor < 0);
    return (dividend / divisor) - (rounded_up ? 1 : 0);
}

inline std::strong_ordering atom_order(const Dim::Factor& left, const Dim::Factor& right) {
    if (left == right) return std::strong_ordering::equal;
    if (left->kind != right->kind) return left->kind <=> right->kind;
    if (const auto order = left->name <=> right->name; std::is_neq(order)) return order;
    if (const auto order = structural_order(left->left, right->left); std::is_neq(order)) return order;
    return structural_order(left->right, right->right);
}

inline bool atom_less(const Dim::Factor& left, const Dim::Factor& right) {
    return std::is_lt(atom_order(left, right));
}

/// Higher degrees come first, which makes the first term the one to divide by.
inline std::strong_ordering factor_order(const Dim::Term& left, const Dim::Term& right) {
    if (left.factors.size() != right.factors.size()) return right.factors.size() <=> left.factors.size();
    return std::lexicographical_compare_three_way(left.factors.begin(), left.factors.end(),
                                                  right.factors.begin(), right.factors.end(), atom_order);
}

}  // namespace detail

inline Dim::Dim(Atom atom) : Dim(Term{1, {std::make_shared<const Atom>(std::move(atom))}}) {}

inline Dim::Dim(std::int64_t offset, std::vector<Term> terms) : offset_(offset) {
    std::vector<Term> merged;
    for (Term& term : terms) {
        const auto place = std::ranges::partition_point(
            merged, [&](const Term& other) { return std::is_lt(detail::factor_order(other, term)); });
        if (place != merged.end() && std::is_eq(detail::factor_order(*place, term))) {
            place->coefficient = detail::checked_add(place->coefficient, term.coefficient);
        } else {
            merged.insert(place, std::move(term));
        }
    }
    std::erase_if(merged, [](const Term& term) { return term.coefficient == 0; });
    if (!merged.empty()) terms_ = std::make_shared<const std::vector<Term>>(std::move(merged));
}

inline Dim Dim::symbol(std::string name) {
    return Dim(Atom{Atom::Kind::symbol, std::move(name), 0, 0});
}

inline Dim Dim::index(std::string name, Dim extent) {
    return extent == 1 ? Dim(0) : Dim(Atom{Atom::Kind::index, std::move(name), std::move(extent), 0});
}

inline const Dim::Atom* Dim::as_atom() const {
    if (offset_ != 0 || terms().size() != 1) return nullptr;
    const Term& term = terms().front();
    return term.coefficient == 1 && term.factors.size() == 1 ? term.factors.front().get() : nullptr;
}

inline const std::string* Dim::as_symbol() const {
    const Atom* atom = as_atom();
    return atom != nullptr && atom->is_named() ? &atom->name : nullptr;
}

inline Dim operator+(const Dim& left, const Dim& right) {
    if (left.is_constant() || right.is_constant()) {
        Dim sum = left.is_constant() ? right : left;
        sum.offset_ = detail::checked_add(left.offset_, right.offset_);
        return sum;
    }
    std::vector<Dim::Term> terms = *left.terms_;
    terms.insert(terms.end(), right.terms_->begin(), right.terms_->end());
    return {detail::checked_add(left.offset_, right.offset_), std::move(terms)};
}

inline Dim operator*(const Dim& left, const Dim& right) {
    if (left.is_constant() && left.offset_ == 1) return right;
    if (right.is_constant() && right.offset_ == 1) return left;
    // Each sum among the factors of a product can double its terms.
    constexpr std::size_t most_terms = 4096;
    if (!left.is_constant() && !right.is_constant() &&
        (left.terms().size() + 1) * (right.terms().size() + 1) > most_terms)
        fail(ErrorCode::invalid_argument, "a size is too intricate: its formula has over ", most_terms,
             " terms");
    std::vector<Dim::Term> terms;
    const auto add_scaled = [&](const Dim& dim, std::int64_t scale) {
        if (scale == 0) return;
        for (const Dim::Term& term : dim.terms()) {
            terms.push_back({detail::checked_multiply(term.coefficient, scale), term.factors});
        }
    };
    add_scaled(left, right.offset_);
    add_scaled(right, left.offset_);
    for (const Dim::Term& first : left.terms()) {
        for (const Dim::Term& second : right.terms()) {
            Dim::Term product{detail::checked_multiply(first.coefficient, second.coefficient), {}};
            std::ranges::merge(first.factors, second.factors, std::back_inserter(product.factors),
                               detail::atom_less);
            terms.push_back(std::move(product));
        }
    }
    return {detail::checked_multiply(left.offset_, right.offset_), std::move(terms)};
}

inline std::strong_ordering structural_order(const Dim& left, const Dim& right) {
    if (left.terms_ != right.terms_) {
        if (left.terms().size() != right.terms().size()) return left.terms().size() <=> right.terms().size();
        for (std::size_t i = 0; i < left.terms().size(); ++i) {
            const Dim::Term& first = left.terms()[i];
            const Dim::Term& second = right.terms()[i];
            if (const auto order = detail::factor_order(first, second); std::is_neq(order)) return order;
            if (first.coefficient != second.coefficient) return first.coefficient <=> second.coefficient;
        }
    }
    return left.offset_ <=> right.offset_;
}

/// Orders the keys of maps and sets.
struct StructuralLess {
    bool operator()(const Dim& left, const Dim& right) const {
        return std::is_lt(structural_order(left, right));
    }
    bool operator()(std::span<const Dim> left, std::span<const Dim> right) const {
        return std::ranges::lexicographical_compare(left, right, *this);
    }
};

inline Dim operator-(const Dim& dim) {
    return dim * -1;
}

inline Dim operator-(const Dim& left, const Dim& right) {
    return left + -right;
}

inline Dim product(std::span<const Dim> dims) {
    Dim result = 1;
    for (const Dim& dim : dims) result = result * dim;
    return result;
}

/// Whether `predicate` holds for a symbol or index on which the value of `dim` depends.
template <typename Predicate>
bool any_symbol(const Dim& dim, const Predicate& predicate) {
    for (const Dim::Term& term : dim.terms()) {
        for (const Dim::Factor& atom : term.factors) {
            const bool found = atom->is_named()
                                   ? predicate(*atom)
                                   : any_symbol(atom->left, predicate) || any_symbol(atom->right, predicate);
            if (found) return true;
        }
    }
    return false;
}

namespace detail {

/// Counts both down by what `dim` has, until one has run out.
inline bool uses_up(const Dim& dim, std::size_t& symbols, std::size_t& compounds) {
    for (const Dim::Term& term : dim.terms()) {
        for (const Dim::Factor& atom : term.factors) {
            if ((atom->is_named() ? symbols : compounds)-- == 0) return true;
            if (!atom->is_named() &&
                (uses_up(atom->left, symbols, compounds) || uses_up(atom->right, symbols, compounds)))
                return true;
        }
    }
    return false;
}

}  // namespace detail

/// Whether `dim` mentions symbols more than `most` times, or has over 128 quotients and extremes. A chain of
/// nodes can grow an expression exponentially, and all that reads one recurses on it, so those who build them
/// stop at some size.
inline bool is_larger_than(const Dim& dim, std::size_t most) {
    std::size_t compounds = 128;
    return detail::uses_up(dim, most, compounds);
}

inline void collect_symbols(const Dim& dim, std::set<std::string>& names) {
    any_symbol(dim, [&](const Dim::Atom& atom) {
        names.insert(atom.name);
        return false;
    });
}

inline std::int64_t evaluate(const Dim& dim, const SymbolValues& values) {
    const auto value_of = [&](const Dim::Atom& atom) {
        if (atom.is_named()) {
            const auto found = values.find(atom.name);
            if (found == values.end()) {
                fail(ErrorCode::invalid_argument, "dimension '", atom.name, "' has no value");
            }
            return found->second;
        }
        const std::int64_t left = evaluate(atom.left, values);
        const std::int64_t right = evaluate(atom.right, values);
        if (atom.kind == Dim::Atom::Kind::floor_div) return detail::floor_quotient(left, right);
        return atom.kind == Dim::Atom::Kind::min ? std::min(left, right) : std::max(left, right);
    };
    std::int64_t sum = dim.offset();
    for (const Dim::Term& term : dim.terms()) {
        std::int64_t value = term.coefficient;
        for (const Dim::Factor& atom : term.factors) value = detail::checked_multiply(value, value_of(*atom));
        sum = detail::checked_add(sum, value);
    }
    return sum;
}

inline std::ostream& operator<<(std::ostream& out, const Dim& dim) {
    const char* plus = "";
    const auto print_signed = [&](std::int64_t number, bool omit_one) {
        const char* minus = *plus == '\0' ? "-" : " - ";
        out << (number < 0 ? minus : plus);
        const auto bits = static_cast<std::uint64_t>(number);
        const std::uint64_t magnitude = number < 0 ? 0 - bits : bits;
        if (magnitude != 1 || !omit_one) out << magnitude << (omit_one ? "*" : "");
        plus = " + ";
    };
    for (const Dim::Term& term : dim.terms()) {
        print_signed(term.coefficient, true);
        const char* times = "";
        for (const Dim::Factor& atom : term.factors) {
            out << std::exchange(times, "*");
            if (atom->is_named()) {
                out << atom->name;
                continue;
            }
            const char* extreme = atom->kind == Dim::Atom::Kind::min ? "min(" : "max(";
            out << (atom->kind == Dim::Atom::Kind::floor_div ? "floor_div(" : extreme) << atom->left << ", "
                << atom->right << ')';
        }
    }
    if (dim.offset() != 0 || dim.is_constant()) print_signed(dim.offset(), false);
    return out;
}

}  // namespace backplane
