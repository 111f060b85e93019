#pragma once

#include <concepts>
#include <cstdint>
#include <exception>
#include <optional>
#include <utility>
#include <vector>

#include <backplane/boundary.hpp>
#include <backplane/data_type.hpp>
#include <backplane/one_of.hpp>

// Writes C++ records to a `bp_record_writer` and reads them back. A record type lists its fields
// once, in its own namespace:
//
//     void describe_fields(RecordOf<Job> auto& job, auto& field) {
//         field("name", job.name);
//         field("steps", job.steps);
//     }
//
// A field is a string, a number, a bool, a `DataType`, an enumeration, a record, or an optional, a
// vector or a string-keyed map of these. Enumerations count from 0 and cross by name, from an array
// that `names_of(Enum)` returns; a name from a newer peer reads as the last enumerator.

namespace backplane {

/// `T` or `const T`.
template <typename Candidate, typename T>
concept RecordOf = std::same_as<std::remove_const_t<Candidate>, T>;

/// A received value of any kind.
struct Field {
    enum class Container : std::uint8_t { record, list };

    std::string key;  ///< Empty in a list.
    OneOf<Container, std::string, std::int64_t, double, bool> value;
    std::vector<Field> children;
};

namespace detail {

template <typename T>
concept OptionalField = std::same_as<T, std::optional<typename T::value_type>>;
template <typename T>
concept ListField = std::same_as<T, std::vector<typename T::value_type>>;
template <typename T>
concept MapField = requires { typename T::mapped_type; };

template <typename T>
const T& content_of(const Field& field, const char* expected) {
    if (const T* content = std::get_if<T>(&field.value)) return *content;
    fail(ErrorCode::invalid_argument, field.key.empty() ? "an item of a list" : "field '" + field.key + "'",
         " should be ", expected);
}

inline const std::vector<Field>& children_of(const Field& field, Field::Container container) {
    const char* expected = container == Field::Container::list ? "a list" : "a record";
    if (content_of<Field::Container>(field, expected) != container) {
        fail(ErrorCode::invalid_argument, "field '", field.key, "' should be ", expected);
    }
    return field.children;
}

}  // namespace detail

template <typename T>
void write_field(const bp_record_writer& writer, const char* key, const T& value);

/// Writes the fields of a record, or the entries of a map, at the writer's current level.
template <typename Record>
void write_record(const bp_record_writer& writer, const Record& record) {
    if constexpr (detail::MapField<Record>) {
        for (const auto& [key, value] : record) write_field(writer, key.c_str(), value);
    } else {
        const auto field = [&](const char* key, const auto& value) { write_field(writer, key, value); };
        describe_fields(record, field);
    }
}

template <typename T>
void write_field(const bp_record_writer& writer, const char* key, const T& value) {
    if constexpr (std::convertible_to<const T&, std::string_view>) {
        const std::string_view text = value;
        writer.text(writer.context, key, text.data(), text.size());
    } else if constexpr (std::same_as<T, bool>) {
        writer.flag(writer.context, key, value ? 1 : 0);
    } else if constexpr (std::integral<T>) {
        writer.integer(writer.context, key,
                       std::in_range<std::int64_t>(value) ? static_cast<std::int64_t>(value) : INT64_MAX);
    } else if constexpr (std::floating_point<T>) {
        writer.real(writer.context, key, value);
    } else if constexpr (std::same_as<T, DataType>) {
        write_field(writer, key, info(value).name);
    } else if constexpr (std::is_enum_v<T>) {
        write_field(writer, key, names_of(value).at(static_cast<std::size_t>(value)));
    } else if constexpr (detail::OptionalField<T>) {
        if (value) write_field(writer, key, *value);
    } else if constexpr (detail::ListField<T>) {
        writer.open(writer.context, key, BP_LIST);
        for (const auto& item : value) write_field(writer, nullptr, item);
        writer.close(writer.context);
    } else {
        writer.open(writer.context, key, BP_RECORD);
        write_record(writer, value);
        writer.close(writer.context);
    }
}

/// Absent fields keep their values. Returns false for a data type that this version does not know,
/// which is then left out of its list.
template <typename T>
bool read_field(const Field& from, T& value) {
    using detail::content_of;
    if constexpr (std::same_as<T, std::string>) {
        value = content_of<std::string>(from, "text");
    } else if constexpr (std::same_as<T, bool>) {
        value = content_of<bool>(from, "a flag");
    } else if constexpr (std::integral<T>) {
        const std::int64_t number = content_of<std::int64_t>(from, "an integer");
        if (!std::in_range<T>(number)) {
            fail(ErrorCode::invalid_argument, "field '", from.key, "' cannot be ", number);
        }
        value = static_cast<T>(number);
    } else if constexpr (std::floating_point<T>) {
        const auto* whole = std::get_if<std::int64_t>(&from.value);
        value = whole ? static_cast<T>(*whole) : static_cast<T>(content_of<double>(from, "a number"));
    } else if constexpr (std::same_as<T, DataType>) {
        const std::optional<DataType> type = parse_data_type(content_of<std::string>(from, "text"));
        value = type.value_or(value);
        return type.has_value();
    } else if constexpr (std::is_enum_v<T>) {
        const auto names = names_of(value);
        const auto found = std::find(names.begin(), names.end() - 1, content_of<std::string>(from, "text"));
        value = static_cast<T>(found - names.begin());
    } else if constexpr (detail::OptionalField<T>) {
        if (!read_field(from, value.emplace())) value.reset();
    } else if constexpr (detail::ListField<T>) {
        value.clear();
        for (const Field& child : detail::children_of(from, Field::Container::list)) {
            typename T::value_type item{};  // NOLINT(bugprone-invalid-enum-default-initialization)
            if (read_field(child, item)) value.push_back(std::move(item));
        }
    } else {
        for (const Field& child : detail::children_of(from, Field::Container::record)) {
            if constexpr (detail::MapField<T>) {
                read_field(child, value[child.key]);
            } else {
                const auto field = [&](const char* key, auto& member) {
                    if (child.key == key) read_field(child, member);
                };
                describe_fields(value, field);
            }
        }
    }
    return true;
}

/// Collects what a peer writes to `writer()`.
class RecordReader {
public:
    RecordReader() = default;
    RecordReader(const RecordReader&) = delete;
    RecordReader& operator=(const RecordReader&) = delete;

    [[nodiscard]] const bp_record_writer* writer() const { return &writer_; }

    /// Everything that was written, known to this version or not.
    [[nodiscard]] const Field& root() const {
        if (failure_) std::rethrow_exception(failure_);
        if (!open_.empty())
            fail(ErrorCode::invalid_argument, "field '", open_.back()->key, "' is not closed");
        return root_;
    }

    template <typename Record>
    [[nodiscard]] Record as() const {
        Record record{};
        read_field(root(), record);
        return record;
    }

    /// One field of the record; its default if it is absent.
    template <typename T>
    [[nodiscard]] T field(std::string_view key) const {
        T value{};
        for (const Field& child : root().children) {
            if (child.key == key) read_field(child, value);
        }
        return value;
    }

private:
    /// Keeps exceptions on this side of the boundary until the record is read.
    template <typename Change>
    static void apply(void* context, const Change& change) noexcept {
        auto& self = *static_cast<RecordReader*>(context);
        try {
            if (!self.failure_) change(self);
        } catch (...) {
            self.failure_ = std::current_exception();
        }
    }

    Field& add(const char* key) {
        Field& parent = open_.empty() ? root_ : *open_.back();
        return parent.children.emplace_back(Field{key != nullptr ? key : "", {}, {}});
    }

    static void text(void* context, const char* key, const char* characters, std::size_t size) {
        apply(context, [&](RecordReader& self) { self.add(key).value = std::string(characters, size); });
    }
    template <typename Stored, typename Given>
    static void scalar(void* context, const char* key, Given value) {
        apply(context, [&](RecordReader& self) { self.add(key).value = static_cast<Stored>(value); });
    }
    static void open(void* context, const char* key, bp_container container) {
        apply(context, [&](RecordReader& self) {
            Field& opened = self.add(key);
            opened.value = container == BP_LIST ? Field::Container::list : Field::Container::record;
            self.open_.push_back(&opened);
        });
    }
    static void close(void* context) {
        apply(context, [](RecordReader& self) {
            if (self.open_.empty()) fail(ErrorCode::invalid_argument, "a record was closed but not opened");
            self.open_.pop_back();
        });
    }

    bp_record_writer writer_{
        sizeof(bp_record_writer),   this, text, scalar<std::int64_t, std::int64_t>, scalar<double, double>,
        scalar<bool, std::int32_t>, open, close};
    Field root_;
    std::vector<Field*> open_;
    std::exception_ptr failure_;
};

/// Calls the C function `entry(arguments..., writer, error)` and returns the record that it wrote.
template <typename Record, typename Entry, typename... Arguments>
Record receive_record(const Entry& entry, Arguments... arguments) {
    RecordReader reader;
    call_checked(entry, arguments..., reader.writer());
    return reader.as<Record>();
}

}  // namespace backplane
