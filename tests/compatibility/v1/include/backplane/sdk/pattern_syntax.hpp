#pragma once

#include <backplane/graph/operations.hpp>

namespace backplane {

namespace detail {

struct PatternTerm {
    enum class Kind : std::uint8_t { variable, number, operation };

    Kind kind = Kind::variable;
    std::vector<std::string> names;  ///< The variable's, or those of the operations to choose from.
    double number = 0;
    bool is_optional = false;
    Attributes attributes;
    std::vector<PatternTerm> operands;
};

class PatternParser {
public:
    explicit PatternParser(std::string_view text) : text_(text) {}

    PatternTerm parse() {
        PatternTerm root = term();
        skip_blanks();
        expect(position_ == text_.size(), "expected its end");
        expect(root.kind == PatternTerm::Kind::operation, "it needs an operation, as in relu(x)");
        return root;
    }

private:
    static constexpr int most_terms = 64;

    template <typename... Parts>
    void expect(bool condition, const Parts&... problem) const {
        if (condition) return;
        fail(ErrorCode::invalid_argument, "pattern '", text_, "', at character ", position_ + 1, ": ",
             problem...);
    }

    void skip_blanks() { position_ = std::min(text_.find_first_not_of(" \t\r\n", position_), text_.size()); }

    bool take(char mark) {
        skip_blanks();
        const bool is_next = position_ < text_.size() && text_[position_] == mark;
        position_ += is_next ? 1 : 0;
        return is_next;
    }

    std::string word() {
        skip_blanks();
        const std::size_t start = position_;
        position_ = std::min(text_.find_first_of("()[],|?= \t\r\n", start), text_.size());
        expect(position_ > start, "expected a name or a number");
        return std::string(text_.substr(start, position_ - start));
    }

    static bool is_numeral(const std::string& word) { return word.find_first_of("0123456789+-.") == 0; }

    template <typename Number>
    [[nodiscard]] Number number_in(const std::string& word) const {
        std::istringstream digits(word);
        digits.imbue(std::locale::classic());
        Number number = 0;
        expect(digits >> number && digits.eof(), "'", word, "' is not a ",
               std::is_integral_v<Number> ? "whole number" : "number");
        return number;
    }

    PatternTerm term() {
        expect(++terms_ <= most_terms, "it has more than ", most_terms, " parts");
        PatternTerm term;
        term.names.push_back(word());
        if (is_numeral(term.names.front())) {
            term.kind = PatternTerm::Kind::number;
            term.number = number_in<double>(term.names.front());
            return term;
        }
        while (take('|')) term.names.push_back(word());
        if (take('[')) read_attributes(term);
        term.is_optional = take('?');
        if (take('(')) {
            read_operation(term);
        } else {
            expect(term.names.size() == 1 && term.attributes.empty(), "expected '('");
        }
        return term;
    }

    void read_attributes(PatternTerm& term) {
        for (bool more = true; more; more = take(',')) {
            const std::string name = word();
            expect(take('='), "expected '='");
            const std::string value = word();
            term.attributes[name] =
                is_numeral(value) ? AttributeValue(number_in<std::int64_t>(value)) : AttributeValue(value);
        }
        expect(take(']'), "expected ',' or ']'");
    }

    void read_operation(PatternTerm& term) {
        term.kind = PatternTerm::Kind::operation;
        for (const std::string& name : term.names) {
            expect(parse_op(name) != Op::other || name.find('.') != std::string::npos, "'", name,
                   "' is neither one of Backplane's operations nor a custom operator's full name");
        }
        for (bool more = true; more; more = take(',')) term.operands.push_back(this->term());
        expect(take(')'), "expected ',' or ')'");
    }

    std::string_view text_;
    std::size_t position_ = 0;
    int terms_ = 0;
};

}  // namespace detail

/// A tree of operations, such as "relu?(add(dot(x, w), broadcast?(bias)))".
///
///     name(a, b)             an operation or a custom operator. Commutative ones match in either order
///     x                      any value; the same one wherever the name recurs
///     x?                     a last operand that may be absent
///     0.5                    a constant that is this number everywhere, however it is broadcast
///     relu|gelu(a)           any of these operations
///     relu?(a)               that, if it matches, or else just its first operand
///     gelu[approximate=0](a) with attributes that have these whole numbers or texts
class Pattern {
public:
    /// Throws `invalid_argument`, which says where the text is malformed.
    explicit Pattern(std::string_view text) : root_(detail::PatternParser(text).parse()) {}

    [[nodiscard]] const detail::PatternTerm& root() const { return root_; }

private:
    detail::PatternTerm root_;
};

}  // namespace backplane
