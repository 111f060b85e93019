#include "terminal.hpp"

#include <algorithm>
#include <array>
#include <cstdio>

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace backplane::cli {
namespace {

/// fmt pads by columns, so the padding tells how many the text takes.
std::size_t columns_of(const std::string& text) {
    return (2 * text.size()) - fmt::formatted_size("{:{}}", text, text.size());
}

}  // namespace

std::string printable(std::string_view text, std::string_view kept) {
    // fmt knows which code points can be shown, but it also quotes.
    const std::string quoted = fmt::format("{:?}", text);
    std::string result;
    for (std::size_t i = 1; i + 1 < quoted.size(); ++i) {
        if (quoted[i] != '\\') {
            result += quoted[i];
            continue;
        }
        const char letter = quoted[++i];
        const char control = letter == 'n' ? '\n' : '\t';
        if (letter == '"' || letter == '\\') {
            result += letter;
        } else if ((letter == 'n' || letter == 't') && kept.find(control) != std::string_view::npos) {
            result += control;
        } else {
            result += {'\\', letter};
        }
    }
    return result;
}

void print_line(std::string_view line) {
    fmt::print("{}\n", printable(line));
}

void print_text(std::string_view text) {
    fmt::print("{}{}", printable(text, "\n\t"), text.ends_with('\n') ? "" : "\n");
}

void print_message(std::string_view kind, std::string_view message) {
    std::fflush(stdout);
    std::fputs(fmt::format("{}: {}\n", kind, printable(message)).c_str(), stderr);
}

void print_table(const std::vector<Row>& rows, std::string_view indent) {
    // One very long name should not push the other rows off the screen.
    constexpr std::size_t widest = 64;
    std::vector<std::size_t> widths;
    for (const Row& row : rows) {
        widths.resize(std::max(widths.size(), row.size()));
        for (std::size_t i = 0; i < row.size(); ++i) {
            widths[i] = std::clamp(columns_of(printable(row[i])), widths[i], widest);
        }
    }
    for (const Row& row : rows) {
        std::string line(indent);
        for (std::size_t i = 0; i < row.size(); ++i)
            line += fmt::format("{:{}}  ", printable(row[i]), widths[i]);
        line.erase(line.find_last_not_of(' ') + 1);
        fmt::print("{}\n", line);
    }
}

std::string joined(const std::vector<std::string>& items) {
    return fmt::to_string(fmt::join(items, ", "));
}

std::string abridged(const std::vector<std::string>& items) {
    constexpr std::size_t shown = 6;
    if (items.size() <= shown) return joined(items);
    return fmt::format("{} and {} more", joined({items.begin(), items.begin() + shown}),
                       items.size() - shown);
}

std::string counted(std::uint64_t count, std::string_view noun) {
    return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string bytes_text(std::uint64_t bytes) {
    constexpr std::array units = {"B", "KiB", "MiB", "GiB", "TiB"};
    auto amount = static_cast<double>(bytes);
    std::size_t unit = 0;
    for (; amount >= 1024 && unit + 1 < units.size(); ++unit) amount /= 1024;
    return fmt::format("{:.{}f} {}", amount, unit == 0 ? 0 : 1, units[unit]);
}

std::string number_text(double number) {
    return number < 100 ? fmt::format("{:.3g}", number) : fmt::format("{:.0f}", number);
}

std::string time_text(double milliseconds) {
    return number_text(milliseconds) + " ms";
}

}  // namespace backplane::cli
