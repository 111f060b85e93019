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

/// It never reads beyond its bytes, but takes their meaning on trust.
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

private:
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
        if (read<std::uint8_t>() != 0) fill(value.emplace());
    }
    template <typename Key, typename T>
    void fill(std::map<Key, T>& entries) {
        for (auto count = read<std::size_t>(); count > 0; --count) fill(entries[read<Key>()]);
    }
    void fill(Dim& dim) {
        dim = read<std::int64_t>();
        for (const Dim::Term& term : read<std::vector<Dim::Term>>()) dim = dim + Dim(term);
    }
    void fill(Dim::Term& term) { fill_each(term.coefficient, term.factors); }
    void fill(Dim::Factor& factor) {
        Dim::Atom atom{};
        fill_each(atom.kind, atom.name, atom.left, atom.right);
        factor = std::make_shared<const Dim::Atom>(std::move(atom));
    }

    std::span<const std::byte> take(std::size_t size) {
        if (size > rest_.size()) fail(ErrorCode::invalid_argument, "the kernel's bytes are cut short");
        return std::exchange(rest_, rest_.subspan(size)).first(size);
    }

    std::span<const std::byte> rest_;
};

}  // namespace backplane::codegen
