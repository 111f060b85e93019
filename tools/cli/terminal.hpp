#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

// Text for people. Names come from files and plugins, so all that is printed here is escaped first.

namespace backplane::cli {

/// Escapes control characters and invalid UTF-8, except for those characters that are in `kept`.
std::string printable(std::string_view text, std::string_view kept = "");

void print_line(std::string_view line = "");
/// Prints text whose line breaks and tabs are meant.
void print_text(std::string_view text);
/// Prints "KIND: MESSAGE" as one line of standard error.
void print_message(std::string_view kind, std::string_view message);

using Row = std::vector<std::string>;
void print_table(const std::vector<Row>& rows, std::string_view indent = "");

/// As `--json` spells it.
template <typename Enumeration>
std::string name_of_choice(Enumeration choice) {
    return std::string(names_of(choice).at(static_cast<std::size_t>(choice)));
}

std::string joined(const std::vector<std::string>& items);
/// The first few items, and how many more there are.
std::string abridged(const std::vector<std::string>& items);
/// "1 node", "2 nodes".
std::string counted(std::uint64_t count, std::string_view noun);
std::string bytes_text(std::uint64_t bytes);
/// Three digits, or all of the whole ones.
std::string number_text(double number);
std::string time_text(double milliseconds);

}  // namespace backplane::cli
