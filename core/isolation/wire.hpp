#pragma once

#include <span>

#include <backplane/record_fields.hpp>
#include <backplane/sdk/provider.hpp>

// How values travel between the host and a kernel server. Both come from one build, so a record is just its
// fields in order. The reader trusts nothing: a server shares its memory with a driver that may be broken.

namespace backplane::core::isolation {

using Bytes = std::vector<std::byte>;

void describe_fields(RecordOf<Support> auto& support, auto& field) {
    field("kind", support.kind);
    field("reason", support.reason);
}

void describe_fields(RecordOf<GroupSupport> auto& support, auto& field) {
    field("most_nodes", support.most_nodes);
    field("reason", support.reason);
}

void describe_fields(RecordOf<CompilationOptions> auto& options, auto& field) {
    field("optimization_level", options.optimization_level);
    field("aggressive", options.aggressive);
    field("precision", options.precision);
    field("debug", options.debug);
    field("flags", options.flags);
    field("defines", options.defines);
    field("include_paths", options.include_paths);
    field("provider_options", options.provider_options);
    field("verify", options.verify);
    field("verify_tolerance", options.verify_tolerance);
    field("verify_save_folder", options.verify_save_folder);
}

template <typename Enum>
bool is_enumerator(Enum value) {
    if constexpr (std::same_as<Enum, DataType>) {
        return find_data_type(value) != nullptr;
    } else if constexpr (std::same_as<Enum, Precision>) {
        return value >= Precision::model && value <= Precision::int8;
    } else if constexpr (std::same_as<Enum, Support::Kind>) {
        return value <= Support::Kind::no;
    } else {
        return static_cast<std::size_t>(value) < names_of(value).size();
    }
}

/// Any bytes are a value of such a type.
template <typename T>
concept Plain = (std::is_arithmetic_v<T> && !std::same_as<T, bool>) || std::same_as<T, std::byte> ||
                std::same_as<T, DeviceBuffer>;

class Writer {
public:
    explicit Writer(Bytes& message) : message_(message) {}

    template <typename T>
    void write(const T& value) {
        if constexpr (Plain<T> || std::is_enum_v<T>) {
            append(std::as_bytes(std::span(&value, 1)));
        } else if constexpr (std::same_as<T, bool>) {
            write(static_cast<std::uint8_t>(value));
        } else if constexpr (detail::MapField<T>) {
            write(value.size());
            for (const auto& [key, item] : value) write_each(key, item);
        } else if constexpr (std::ranges::range<T>) {
            write(value.size());
            if constexpr (Plain<typename T::value_type>) {
                append(std::as_bytes(std::span(value)));
            } else {
                for (const auto& item : value) write(item);
            }
        } else if constexpr (detail::OptionalField<T>) {
            write(value.has_value());
            if (value) write(*value);
        } else {
            const auto field = [this](const char* /*key*/, const auto& member) { this->write(member); };
            describe_fields(value, field);
        }
    }

    void write_each(const auto&... values) { (write(values), ...); }

private:
    void append(std::span<const std::byte> bytes) {
        message_.insert(message_.end(), bytes.begin(), bytes.end());
    }

    Bytes& message_;
};

class MalformedMessage : public Error {
public:
    MalformedMessage() : Error(ErrorCode::internal, "a message is malformed") {}
};

/// Throws `MalformedMessage` rather than read beyond the message, or make a value that its type cannot hold.
class Reader {
public:
    explicit Reader(std::span<const std::byte> message) : rest_(message) {}

    template <typename T>
    T read() {
        T value{};  // NOLINT(bugprone-invalid-enum-default-initialization)
        fill(value);
        return value;
    }

    void expect_end() const { expect(rest_.empty()); }

private:
    static void expect(bool condition) {
        if (!condition) throw MalformedMessage();
    }

    void take(std::span<std::byte> into) {
        expect(into.size() <= rest_.size());
        std::ranges::copy(rest_.first(into.size()), into.begin());
        rest_ = rest_.subspan(into.size());
    }

    template <typename T>
    void fill(T& value) {
        if constexpr (Plain<T>) {
            take(std::as_writable_bytes(std::span(&value, 1)));
        } else if constexpr (std::is_enum_v<T>) {
            value = static_cast<T>(read<std::underlying_type_t<T>>());
            expect(is_enumerator(value));
        } else if constexpr (std::same_as<T, bool>) {
            value = read<std::uint8_t>() != 0;
        } else if constexpr (std::ranges::range<T>) {
            value.clear();
            fill_items(value, read<std::size_t>());
        } else if constexpr (detail::OptionalField<T>) {
            if (read<bool>()) fill(value.emplace());
        } else {
            const auto field = [this](const char* /*key*/, auto& member) { this->fill(member); };
            describe_fields(value, field);
        }
    }

    /// Memory grows with the bytes that are really there, never with the count that is claimed.
    template <typename Items>
    void fill_items(Items& items, std::size_t count) {
        using Item = Items::value_type;
        if constexpr (detail::MapField<Items>) {
            for (; count > 0; --count) fill(items[read<std::string>()]);
        } else if constexpr (Plain<Item>) {
            expect(count <= rest_.size() / sizeof(Item));
            items.resize(count);
            take(std::as_writable_bytes(std::span(items)));
        } else {
            for (; count > 0; --count) items.push_back(read<Item>());
        }
    }

    std::span<const std::byte> rest_;
};

}  // namespace backplane::core::isolation
