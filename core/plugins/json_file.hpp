#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <variant>
#include <vector>

namespace backplane::core {

/// A file that holds one JSON object, of which texts, lists of texts, flags, numbers and objects of
/// numbers can be read. Every error names the file.
class JsonFile {
public:
    using Numbers = std::map<std::string, double>;

    /// `role` is what messages call the file, such as "manifest".
    JsonFile(std::string_view role, const std::filesystem::path& path);

    /// Empty if the key is absent or null.
    [[nodiscard]] std::string text(std::string_view key) const;
    [[nodiscard]] std::vector<std::string> texts(std::string_view key) const;
    [[nodiscard]] std::optional<bool> flag(std::string_view key) const;
    [[nodiscard]] std::optional<double> number(std::string_view key) const;
    [[nodiscard]] Numbers numbers(std::string_view key) const;
    /// Throws if there is any other key, since it is probably misspelt.
    void expect_only(std::span<const std::string_view> keys) const;
    /// Names a key that may be a misspelling of one that is missing, if there is any.
    [[nodiscard]] std::string hint_at(std::string_view missing) const;
    [[noreturn]] void reject(std::string_view problem) const;

private:
    class Reader;

    /// `std::monostate` stands for a value of any other type.
    using Value = std::variant<std::monostate, std::string, std::vector<std::string>, bool, double, Numbers>;

    template <typename T>
    [[nodiscard]] std::optional<T> get(std::string_view key, std::string_view expected) const;

    std::string title_;
    std::map<std::string, Value, std::less<>> values_;
};

}  // namespace backplane::core
