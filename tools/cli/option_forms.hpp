#pragma once

#include <charconv>
#include <cmath>
#include <optional>

#include <CLI/CLI.hpp>

#include <backplane/error.hpp>

#include "misspelling.hpp"
#include "terminal.hpp"

// The kinds of options that commands take: numbers, choices, lists, paths and KEY=VALUE pairs.

namespace backplane::cli {

/// Stricter than CLI11's conversion, which takes NaN, octal and negative counts.
template <typename Number>
Number parse_number(const std::string& flag, const std::string& text, Number least,
                    std::optional<Number> most = {}) {
    Number number{};
    const char* end = text.data() + text.size();
    const auto [stop, failure] = std::from_chars(text.data(), end, number);
    if (failure == std::errc() && stop == end && std::isfinite(static_cast<double>(number)) &&
        number >= least && number <= most.value_or(number)) {
        return number;
    }
    const std::string range =
        most ? concatenate("from ", least, " to ", *most) : concatenate(least, " or more");
    throw CLI::ValidationError(
        flag, concatenate("'", text, "' should be a ", std::is_integral_v<Number> ? "whole " : "", "number, ",
                          range));
}

/// An option that takes one word each time that it is given.
inline CLI::Option* add_word(CLI::App& command, const std::string& flag, const std::string& form,
                             const std::string& help, const std::function<void(const std::string&)>& take) {
    const auto take_all = [take](const CLI::results_t& words) {
        std::ranges::for_each(words, take);
        return true;
    };
    return command.add_option(flag, take_all, help)->type_name(form);
}

template <typename Number, typename Target>
CLI::Option* add_number(CLI::App& command, const std::string& flag, Target& target, const std::string& help,
                        Number least, std::optional<Number> most = {}) {
    return add_word(
        command, flag, std::is_integral_v<Number> ? "N" : "X", help,
        [=, &target](const std::string& word) { target = parse_number(flag, word, least, most); });
}

template <typename Target>
CLI::Option* add_seconds(CLI::App& command, const std::string& flag, Target& target, const std::string& help,
                         double least, std::optional<double> most = {}) {
    return add_number<double>(command, flag, target, help, least, most)->type_name("SECONDS");
}

inline CLI::Validator one_of(const std::vector<std::string>& names) {
    const auto complaint = [names](const std::string& word) {
        if (std::ranges::count(names, word) != 0) return std::string();
        return with_suggestion(concatenate("'", word, "' should be one of ", joined(names)), word, names);
    };
    return {complaint, "{" + joined(names) + "}"};
}

/// A positional argument that must be given.
template <typename Target>
CLI::Option* add_operand(CLI::App& command, const std::string& name, Target& target,
                         const std::string& help) {
    return command.add_option(name, target, help)->required()->type_name("");
}

inline void add_list(CLI::App& command, const std::string& flag, const std::string& form,
                     std::vector<std::string>& target, const std::string& help) {
    add_word(command, flag, form, help, [&](const std::string& word) { target.push_back(word); })->take_all();
}

inline CLI::Option* add_path(CLI::App& command, const std::string& flag, const std::string& form,
                             std::string& target, const std::string& help) {
    const std::string complaint = form == "DIR" ? "the folder's name is empty" : "the file's name is empty";
    return command.add_option(flag, target, help)->type_name(form)->check([=](const std::string& path) {
        return path.empty() ? complaint : "";
    });
}

/// Takes a word of the form KEY=VALUE. Values that are not strings are sizes.
template <typename Map>
void take_pair(const std::string& flag, const std::string& form, const std::string& word, Map& target) {
    const std::size_t equals = word.find('=');
    if (equals == 0 || equals == std::string::npos) {
        throw CLI::ValidationError(flag, "'" + word + "' should have the form " + form);
    }
    const std::string key = word.substr(0, equals);
    if (target.contains(key)) throw CLI::ValidationError(flag, "'" + key + "' is given twice");
    if constexpr (std::is_integral_v<typename Map::mapped_type>) {
        target[key] = parse_number<std::int64_t>(flag, word.substr(equals + 1), 0);
    } else {
        target[key] = word.substr(equals + 1);
    }
}

/// A repeatable KEY=VALUE option.
template <typename Map>
CLI::Option* add_pairs(CLI::App& command, const std::string& flag, const std::string& form, Map& target,
                       const std::string& help) {
    const auto take = [=, &target](const std::string& word) { take_pair(flag, form, word, target); };
    return add_word(command, flag, form, help, take)->take_all();
}

}  // namespace backplane::cli
