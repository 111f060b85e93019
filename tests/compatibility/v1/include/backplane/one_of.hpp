#pragma once

#include <functional>
#include <variant>

namespace backplane {

/// A `std::variant` that may be copied when memory is short. If all alternatives are numbers, pointers,
/// strings or vectors, libstdc++ takes it that there always is one, and destroys one that a failed copy never
/// made.
template <typename... Types>
struct OneOf : std::variant<Types...> {
    using Base = std::variant<Types...>;
    using Base::Base;

    OneOf() = default;
    OneOf(const OneOf& other) : Base(std::visit(copy_of, static_cast<const Base&>(other))) {}
    OneOf(OneOf&&) noexcept = default;
    OneOf& operator=(const OneOf&) = default;
    OneOf& operator=(OneOf&&) noexcept = default;
    ~OneOf() = default;

private:
    static constexpr auto copy_of = []<typename T>(const T& held) {
        return Base(std::in_place_type<T>, held);
    };
};

}  // namespace backplane

template <typename... Types>
struct std::variant_size<backplane::OneOf<Types...>> : std::variant_size<std::variant<Types...>> {};

template <std::size_t index, typename... Types>
struct std::variant_alternative<index, backplane::OneOf<Types...>>
    : std::variant_alternative<index, std::variant<Types...>> {};

template <typename... Types>
struct std::hash<backplane::OneOf<Types...>> : std::hash<std::variant<Types...>> {};
