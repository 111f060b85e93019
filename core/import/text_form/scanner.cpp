#include "import/text_form/scanner.hpp"

#include <algorithm>
#include <charconv>
#include <span>
#include <utility>

namespace backplane::core::text_form {
namespace {

constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";

// <cctype> would follow the host program's locale.
bool is_digit(char letter) {
    return letter >= '0' && letter <= '9';
}

bool is_in_words(char letter) {
    return is_digit(letter) || letter == '_' || (letter >= 'a' && letter <= 'z') ||
           (letter >= 'A' && letter <= 'Z');
}

bool continues_a_character(char byte) {
    return (static_cast<unsigned char>(byte) & 0xC0U) == 0x80U;
}

std::string_view without_blanks_and_comments(std::string_view text) {
    while (true) {
        text.remove_prefix(std::min(text.find_first_not_of(" \t\r\n\f\v"), text.size()));
        if (!text.starts_with('#')) return text;
        text.remove_prefix(std::min(text.find('\n'), text.size()));
    }
}

/// `text` is not empty, and starts with a token.
Token first_token(std::string_view text) {
    // The first character, and those after it that `belongs` accepts by their position.
    const auto run = [&](const auto& belongs) {
        std::size_t size = 1;
        while (size < text.size() && belongs(size)) ++size;
        return text.substr(0, size);
    };
    if (is_digit(text[0]) || text[0] == '-') {
        return {Token::Kind::number, run([&](std::size_t i) {
                    const bool is_in_exponent = text[i - 1] == 'e' || text[i - 1] == 'E';
                    return is_in_words(text[i]) || text[i] == '.' ||
                           (is_in_exponent && (text[i] == '+' || text[i] == '-'));
                })};
    }
    if (is_in_words(text[0]))
        return {Token::Kind::word, run([&](std::size_t i) { return is_in_words(text[i]); })};
    if (text[0] == '"') {
        for (std::size_t i = 1; i < text.size(); i += text[i] == '\\' ? 2 : 1) {
            if (text[i] == '"') return {Token::Kind::quoted, text.substr(0, i + 1)};
        }
    }
    for (const std::string_view mark : {"=>", "..."}) {
        if (text.starts_with(mark)) return {Token::Kind::mark, text.substr(0, mark.size())};
    }
    return {Token::Kind::mark, run([&](std::size_t i) { return continues_a_character(text[i]); })};
}

/// Whether all of the token spells such a number, even one that is out of range.
template <typename Number>
bool spells(const Token& token) {
    Number ignored{};
    const std::span<const char> text = token.spelling;
    const char* end = text.data() + text.size();
    return token.kind != Token::Kind::end && std::from_chars(text.data(), end, ignored).ptr == end;
}

std::string describe(const Token& token) {
    constexpr std::size_t longest = 40;
    if (token.kind == Token::Kind::end) return "the end of the text";
    if (token.is("\"")) return "a quote that is never closed";
    if (token.spelling.front() == '\0') return "a zero byte";
    return concatenate("'", token.spelling.substr(0, longest),
                       token.spelling.size() > longest ? "...'" : "'");
}

}  // namespace

bool Token::is_integer() const {
    return spells<std::int64_t>(*this);
}

bool Token::is_real() const {
    return spells<double>(*this);
}

Scanner::Scanner(std::string_view text)
    : text_(text.substr(text.starts_with(byte_order_mark) ? byte_order_mark.size() : 0)),
      next_(following({Token::Kind::end, text_.substr(0, 0)})) {}

Token Scanner::following(const Token& token) const {
    const auto end = static_cast<std::size_t>(token.spelling.data() - text_.data()) + token.spelling.size();
    const std::string_view rest = without_blanks_and_comments(text_.substr(end));
    return rest.empty() ? Token{Token::Kind::end, rest} : first_token(rest);
}

Token Scanner::take() {
    return std::exchange(next_, after_next());
}

bool Scanner::accept(std::string_view word_or_mark) {
    if (!next_.is(word_or_mark)) return false;
    take();
    return true;
}

void Scanner::require(std::string_view word_or_mark) {
    if (!accept(word_or_mark)) fail_expecting(concatenate("'", word_or_mark, "'"));
}

std::string_view Scanner::word(std::string_view what) {
    if (next_.kind != Token::Kind::word) fail_expecting(what);
    return take().spelling;
}

std::string Scanner::name(std::string_view what) {
    return next_.kind == Token::Kind::quoted ? quoted() : std::string(word(what));
}

std::string Scanner::quoted() {
    if (next_.kind != Token::Kind::quoted) fail_expecting("text in quotes");
    const std::string_view spelling = take().spelling;
    std::string content;
    for (std::size_t i = 1; i + 1 < spelling.size(); ++i) {
        if (spelling[i] == '\\') ++i;
        content += spelling[i];
    }
    return content;
}

template <typename Number>
Number Scanner::number() {
    constexpr bool is_integer = std::is_integral_v<Number>;
    Number value{};
    const std::span<const char> text = next_.spelling;
    const char* end = text.data() + text.size();
    const auto [stop, failure] = std::from_chars(text.data(), end, value);
    if (failure != std::errc() || stop != end) {
        if (!(is_integer ? next_.is_integer() : next_.is_real()))
            fail_expecting(is_integer ? "an integer" : "a number");
        fail_at(next_, ErrorCode::invalid_model, describe(next_) + " is out of range");
    }
    take();
    return value;
}

template std::int64_t Scanner::number();
template std::uint64_t Scanner::number();
template float Scanner::number();
template double Scanner::number();

void Scanner::fail_expecting(std::string_view what) const {
    fail_at(next_, ErrorCode::invalid_model, concatenate("expected ", what, ", but found ", describe(next_)));
}

void Scanner::fail_at(const Token& token, ErrorCode code, std::string_view message) const {
    const std::string_view before = text_.substr(0, token.spelling.data() - text_.data());
    const std::string_view line = before.substr(before.rfind('\n') + 1);
    fail(code, "line ", std::ranges::count(before, '\n') + 1, ", column ",
         std::ssize(line) - std::ranges::count_if(line, continues_a_character) + 1, ": ", message);
}

}  // namespace backplane::core::text_form
