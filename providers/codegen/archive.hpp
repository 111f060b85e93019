#pragma once

#include <cstring>
#include <map>
#include <optional>
#include <tuple>

#include <backplane/graph/dim.hpp>

// Numbers, texts, lists, maps, optionals, dimensions and structs of those as bytes, in this machine's byte
// order.

namespace backplane::codegen {

/// A struct is archived through a specialisation: a tuple of pointers to its members.
template <typename Record>
constexpr std::nullptr_t members_of = nullptr;

struct ArchiveWriter {
    std::vector<std::byte> bytes;

    void write_each(const auto&... values) { (write(values), ...); }

private:
    template <typename T>
    void write(const T& value) {
        if constexpr (std::is_scalar_v<T>) {
            append(std::as_bytes(std::span(&value, 1)));
        } else if constexpr (std::same_as<T, std::string>) {
            write(value.size());
            append(std::as_bytes(std::span(value)));
        } else if constexpr (std::ranges::range<T>) {
            write(value.size());
            for (const auto& item : value) write(item);
        } else {
            std::apply([&](auto... members) { write_each(value.*members...); }, members_of<T>);
        }
    }
    template <typename T>
    void write(const std::optional<T>& value) {
        write(value.has_value());
        if (value) write(*value);
    }
    template <typename Key, typename T>
    void write(const std::pair<Key, T>& entry) {
        write_each(entry.first, entry.second);
    }
    void write(const Dim& dim) { write_each(dim.offset(), dim.terms()); }
    void write(const Dim::Term& term) { write_each(term.coefficient, term.factors); }
    void write(const Dim::Factor& atom) { write_each(atom->kind, atom->name, atom->left, atom->right); }

    void append(std::span<const std::byte> more) {
        const std::size_t end = bytes.size();
        bytes.resize(end + more.size());
        std::ranges::copy(more, bytes.data() + end);
    }
};

inline void expect_well_formed(bool holds) {
    if (!holds) fail(ErrorCode::invalid_argument, "the kernel's bytes are malformed");
}

/// It never reads beyond its bytes, and allocates in proportion to them. Enumerators and indices are the
/// caller's to check.
class ArchiveReader {
public:
    explicit ArchiveReader(std::span<const std::byte> bytes) : rest_(bytes) {}

    template <typename T>
    T read() {
        T value{};
        fill(value);
        return value;
    }
    void fill_each(auto&... values) { (fill(values), ...); }
    void expect_end() const { expect_well_formed(rest_.empty()); }

private:
    /// Bounds the recursion, here and in all that reads an expression.
    static constexpr int deepest_expression = 200;

    void fill(bool& value) {
        const auto byte = read<std::uint8_t>();
        expect_well_formed(byte <= 1);
        value = byte != 0;
    }
    template <typename T>
    void fill(T& value) {
        if constexpr (std::is_scalar_v<T>) {
            std::memcpy(&value, take(sizeof(T)).data(), sizeof(T));
        } else if constexpr (std::same_as<T, std::string>) {
            const std::span<const std::byte> text = take(read<std::size_t>());
            value.assign(reinterpret_cast<const char*>(text.data()), text.size());
        } else if constexpr (std::ranges::range<T>) {
            for (auto count = read<std::size_t>(); count > 0; --count) fill(value.emplace_back());
        } else {
            std::apply([&](auto... members) { fill_each(value.*members...); }, members_of<T>);
        }
    }
    template <typename T>
    void fill(std::optional<T>& value) {
        if (read<bool>()) fill(value.emplace());
    }
    template <typename Key, typename T>
    void fill(std::map<Key, T>& entries) {
        for (auto count = read<std::size_t>(); count > 0; --count) fill(entries[read<Key>()]);
    }
    void fill(Dim& dim) {
        dim = read<std::int64_t>();
        for (const Dim::Term& term : read<std::vector<Dim::Term>>()) dim = dim + Dim(term);
    }
    void fill(Dim::Term& term) {
        fill_each(term.coefficient, term.factors);
        expect_well_formed(!term.factors.empty());
    }
    void fill(Dim::Factor& factor) {
        Dim::Atom atom{};
        expect_well_formed(++depth_ <= deepest_expression);
        fill_each(atom.kind, atom.name, atom.left, atom.right);
        --depth_;
        expect_well_formed(atom.kind <= Dim::Atom::Kind::max);
        factor = std::make_shared<const Dim::Atom>(std::move(atom));
    }

    std::span<const std::byte> take(std::size_t size) {
        if (size > rest_.size()) fail(ErrorCode::invalid_argument, "the kernel's bytes are cut short");
        return std::exchange(rest_, rest_.subspan(size)).first(size);
    }

    std::span<const std::byte> rest_;
    int depth_ = 0;
};

}  // namespace backplane::codegen
