#pragma once

#include <limits>

#include <backplane/record_transport.hpp>

namespace backplane::cli {

/// JSON has no infinity, and null would read as no error at all.
inline constexpr double unbounded_error = std::numeric_limits<double>::max();

enum class JsonLayout : std::uint8_t { indented, one_line };

void print_json_field(const Field& root, JsonLayout layout = JsonLayout::indented);

/// Prints a record that has `describe_fields`. Absent figures are left out.
template <typename Record>
void print_json(const Record& record, JsonLayout layout = JsonLayout::indented) {
    RecordReader reader;
    write_record(*reader.writer(), record);
    print_json_field(reader.root(), layout);
}

}  // namespace backplane::cli
