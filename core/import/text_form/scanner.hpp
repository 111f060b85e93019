#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include <backplane/error.hpp>

namespace backplane::core::text_form {

struct Token {
    enum class Kind : std::uint8_t { end, word, number, quoted, mark };

    Kind kind = Kind::end;
    std::string_view spelling;  ///< Points into the text. A quote that is never closed is a mark.

    [[nodiscard]] bool is(std::string_view word_or_mark) const { return spelling == word_or_mark; }
    /// Names are words, or anything in quotes.
    [[nodiscard]] bool is_name() const { return kind == Kind::word || kind == Kind::quoted; }
    [[nodiscard]] bool is_integer() const;
    /// Also an integer, and the words for infinity and NaN.
    [[nodiscard]] bool is_real() const;
};

/// Reads the tokens of ONNX's text form. Its errors say the line and the column.
class Scanner {
public:
    explicit Scanner(std::string_view text);

    [[nodiscard]] const Token& next() const { return next_; }
    [[nodiscard]] Token after_next() const { return following(next_); }
    Token take();

    /// Takes the next token if it is this one.
    bool accept(std::string_view word_or_mark);
    void require(std::string_view word_or_mark);

    // `what` is for the message if something else comes next.
    std::string_view word(std::string_view what);
    std::string name(std::string_view what);
    std::string quoted();
    /// Of `std::int64_t`, `std::uint64_t`, `float` or `double`.
    template <typename Number>
    Number number();

    /// Calls `read_item` for each item between the two marks. Commas separate them.
    void list(std::string_view opener, std::string_view closer, const auto& read_item) {
        require(opener);
        if (accept(closer)) return;
        do read_item();
        while (accept(","));
        if (!accept(closer)) fail_expecting(concatenate("',' or '", closer, "'"));
    }

    [[noreturn]] void fail_expecting(std::string_view what) const;
    [[noreturn]] void fail_at(const Token& token, ErrorCode code, std::string_view message) const;

    /// Runs `work`, and blames `token` for an error that it throws.
    auto at(const Token& token, const auto& work) const {
        try {
            return work();
        } catch (const Error& error) {
            fail_at(token, error.code(), error.what());
        }
    }

private:
    [[nodiscard]] Token following(const Token& token) const;

    std::string_view text_;
    Token next_;
};

}  // namespace backplane::core::text_form
