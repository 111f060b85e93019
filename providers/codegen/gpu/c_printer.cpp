#include "codegen/gpu/c_printer.hpp"

#include <bit>
#include <cmath>
#include <map>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <backplane/graph/operations.hpp>

namespace backplane::codegen::gpu {
namespace {

using fmt::runtime;
using ir::Id;
using ir::Instruction;
using ir::Opcode;

constexpr std::array<std::pair<Op, std::string_view>, 10> operators{{{Op::add, "+"},
                                                                     {Op::sub, "-"},
                                                                     {Op::mul, "*"},
                                                                     {Op::div, "/"},
                                                                     {Op::rem, "%"},
                                                                     {Op::bit_and, "&"},
                                                                     {Op::bit_or, "|"},
                                                                     {Op::bit_xor, "^"},
                                                                     {Op::shift_left, "<<"},
                                                                     {Op::shift_right, ">>"}}};
constexpr std::array<std::pair<Op, std::string_view>, 3> logical_operators{
    {{Op::bit_and, "&&"}, {Op::bit_or, "||"}, {Op::bit_xor, "!="}}};
constexpr std::array<std::pair<Comparison, std::string_view>, 4> comparisons{
    {{Comparison::equal, "=="},
     {Comparison::not_equal, "!="},
     {Comparison::less, "<"},
     {Comparison::less_equal, "<="}}};

constexpr std::array arithmetic{Op::add, Op::sub, Op::mul, Op::div};
constexpr std::array overflowing{Op::add, Op::sub, Op::mul, Op::shift_left};

template <typename Table, typename Key>
std::string_view look_up(const Table& table, Key key) {
    for (const auto& [known, spelling] : table) {
        if (known == key) return spelling;
    }
    fail(ErrorCode::internal, "an operation has no spelling for GPUs");
}

class Printer {
public:
    Printer(const ir::Function& function, const Dialect& dialect) : code_(function.code), dialect_(dialect) {}

    PrintedBody print() && {
        for (const Instruction& instruction : code_) names_.push_back(print(instruction));
        return std::move(body_);
    }

private:
    /// Returns how later instructions refer to the result.
    std::string print(const Instruction& instruction) {
        const DataType type = instruction.type.element;
        const auto operand = [&](std::size_t number) -> const std::string& {
            return names_[instruction.operands[number]];
        };
        switch (instruction.opcode) {
            case Opcode::buffer: return declare(body_.buffers, instruction);
            case Opcode::scalar: return declare(body_.scalars, instruction);
            case Opcode::shared: return declare(body_.shared, instruction);
            case Opcode::thread:
            case Opcode::workgroup: return convert(instruction.name, type);
            case Opcode::array:
                return local(instruction.name, type, fmt::format("[{}]", instruction.immediate));
            case Opcode::variable: return local(instruction.name, type, "");
            case Opcode::constant: return literal(type, instruction.immediate);
            case Opcode::compute: return assign(type, compute(instruction));
            case Opcode::compare: return assign(type, compare(instruction));
            case Opcode::multiply_add:
                return assign(type, fmt::format("fma({}, {}, {})", operand(0), operand(1), operand(2)));
            case Opcode::read: return assign(type, operand(0));
            case Opcode::load: return assign(type, load(instruction));
            case Opcode::shuffle_xor:
                return assign(type,
                              fmt::format(runtime(dialect_.shuffle_xor), operand(0), instruction.immediate));
            case Opcode::fragment: return fragment_step(instruction);
            case Opcode::call: return assign(type, call(instruction));
            case Opcode::result: line(fmt::format("return {};", operand(0))); break;
            case Opcode::loop: return begin_loop(instruction);
            case Opcode::write: line(fmt::format("{} = {};", operand(0), operand(1))); break;
            case Opcode::store: store(instruction); break;
            case Opcode::barrier: line(dialect_.barrier); break;
            case Opcode::branch: open(fmt::format("if ({}) {{", operand(0))); break;
            case Opcode::otherwise:
                if (code_[names_.size() + 1].opcode == Opcode::end) break;
                --depth_;
                open("} else {");
                break;
            case Opcode::end:
                --depth_;
                line("}");
                break;
            default: fail(ErrorCode::internal, "a processor's instruction is in code for a GPU");
        }
        return {};
    }

    void line(std::string_view text) { body_.statements += fmt::format("{:{}}{}\n", "", 4 * depth_, text); }

    void open(std::string_view text) {
        line(text);
        ++depth_;
    }

    std::string fresh(const std::string& name) { return fmt::format("{}{}", name, counts_[name]++); }
    [[nodiscard]] DataType type_of(Id id) const { return code_[id].type.element; }

    std::string declare(std::vector<Declared>& list, const Instruction& instruction) {
        return list
            .emplace_back(Declared{fresh(instruction.name), instruction.type.element, instruction.immediate})
            .name;
    }

    std::string local(const std::string& purpose, DataType type, std::string_view rest) {
        std::string name = fresh(purpose);
        line(fmt::format("{}{} {}{};", is_floating(type) ? dialect_.exact_float : "", dialect_.of(type).held,
                         name, rest));
        return name;
    }

    std::string assign(DataType type, std::string_view expression) {
        return local("v", type, fmt::format(" = {}", expression));
    }

    [[nodiscard]] std::string convert(std::string_view value, DataType to) const {
        return fmt::format(runtime(dialect_.cast), dialect_.of(to).held, value);
    }

    /// Brings a narrow integer back into its range.
    [[nodiscard]] static std::string wrap(std::string value, DataType type) {
        if (!is_integer(type) || size_of(type) >= 4) return value;
        const std::size_t bits = 8 * size_of(type);
        return is_signed_integer(type) ? fmt::format("({0}) << {1} >> {1}", value, 32 - bits)
                                       : fmt::format("({}) & {}u", value, (1U << bits) - 1);
    }

    [[nodiscard]] std::string literal(DataType type, std::uint64_t bits) const {
        const std::size_t spare = 64 - (8 * size_of(type));
        bits = bits << spare >> spare;
        if (type == DataType::boolean) return bits != 0 ? "true" : "false";
        if (is_floating(type)) return float_literal(type, bits);
        const std::string_view suffix = dialect_.of(type).suffix;
        std::string text = fmt::format("{}{}", bits, suffix);
        if (const std::int64_t value = static_cast<std::int64_t>(bits << spare) >> spare;
            is_signed_integer(type) && value < 0) {
            // The least integer has no positive literal.
            text = bits << spare == std::uint64_t{1} << 63U
                       ? fmt::format("({0}{1} - 1{1})", value + 1, suffix)
                       : fmt::format("({}{})", value, suffix);
        }
        return spare == 0 ? fmt::format(runtime(dialect_.wide_integer), text) : text;
    }

    [[nodiscard]] std::string float_literal(DataType type, std::uint64_t bits) const {
        const auto single = std::bit_cast<float>(static_cast<std::uint32_t>(bits));
        if (type == DataType::f32 && (bits == 0 || std::isnormal(single)))
            return fmt::format(runtime(single < 0 ? "({:#.9g}{})" : "{:#.9g}{}"), single,
                               dialect_.of(type).suffix);
        return fmt::format(runtime(dialect_.of(type).from_bits),
                           literal(type == DataType::f32 ? DataType::u32 : DataType::u64, bits));
    }

    [[nodiscard]] std::string bitcast(const std::string& x, DataType from, DataType to) const {
        if (from == to) return x;
        if (is_floating(from)) return convert(fmt::format(runtime(dialect_.of(from).to_bits), x), to);
        if (!is_floating(to)) return wrap(convert(x, to), to);
        return fmt::format(runtime(dialect_.of(to).from_bits),
                           convert(x, to == DataType::f32 ? DataType::u32 : DataType::u64));
    }

    [[nodiscard]] std::string compute(const Instruction& instruction) const {
        const DataType type = instruction.type.element;
        const std::string& x = names_[instruction.operands.front()];
        const std::string& y = names_[instruction.operands.back()];
        switch (instruction.op) {
            case Op::cast: return wrap(convert(x, type), type);
            case Op::bitcast: return bitcast(x, type_of(instruction.operands[0]), type);
            case Op::select: return fmt::format("{} ? {} : {}", x, names_[instruction.operands[1]], y);
            case Op::round: return fmt::format(runtime(dialect_.round), x);
            default: break;
        }
        if (is_floating(type) && std::ranges::count(arithmetic, instruction.op) == 0) {
            const std::string_view function = instruction.op == Op::rem ? "fmod" : info(instruction.op).name;
            return fmt::format("{}({})", function,
                               instruction.operands.size() == 1 ? x : fmt::format("{}, {}", x, y));
        }
        if (is_signed_integer(type) && size_of(type) >= 4 && !dialect_.wraps_signed_integers &&
            std::ranges::count(overflowing, instruction.op) != 0) {
            const DataType natural = type == DataType::i32 ? DataType::u32 : DataType::u64;
            return convert(
                fmt::format("{} {} {}", convert(x, natural), look_up(operators, instruction.op), y), type);
        }
        if (type == DataType::boolean)
            return fmt::format("{} {} {}", x, look_up(logical_operators, instruction.op), y);
        // Not every language defines `%` of negative numbers.
        if (instruction.op == Op::rem && is_signed_integer(type))
            return fmt::format("{0} - {0} / {1} * {1}", x, y);
        return wrap(fmt::format("{} {} {}", x, look_up(operators, instruction.op), y), type);
    }

    [[nodiscard]] std::string compare(const Instruction& instruction) const {
        const auto ordered = [&](Id id) {
            return type_of(id) == DataType::boolean ? convert(names_[id], DataType::u32) : names_[id];
        };
        return fmt::format("{} {} {}", ordered(instruction.operands[0]),
                           look_up(comparisons, instruction.comparison), ordered(instruction.operands[1]));
    }

    [[nodiscard]] std::string call(const Instruction& instruction) const {
        std::vector<std::string_view> arguments;
        arguments.reserve(instruction.operands.size());
        for (const Id argument : instruction.operands) arguments.emplace_back(names_[argument]);
        return fmt::format("{}({})", instruction.name, fmt::join(arguments, ", "));
    }

    [[nodiscard]] bool is_parameter(const Instruction& access) const {
        return code_[access.operands[0]].opcode == Opcode::buffer;
    }

    [[nodiscard]] std::string element(const Instruction& access) const {
        // A branch that is never taken may have a constant offset below zero, which compilers refuse.
        const Instruction& offset = code_[access.operands[1]];
        const bool is_unreachable =
            offset.opcode == Opcode::constant && static_cast<std::int64_t>(offset.immediate) < 0;
        const std::string& buffer = names_[access.operands[0]];
        const std::string at = is_unreachable ? "0" : names_[access.operands[1]];
        if (is_parameter(access)) return fmt::format(runtime(dialect_.element), buffer, at);
        return fmt::format("{}[{}]", buffer,
                           offset.type.element == DataType::i32 ? at : convert(at, DataType::i32));
    }

    [[nodiscard]] std::string load(const Instruction& instruction) const {
        const DataType type = instruction.type.element;
        if (!is_parameter(instruction) || size_of(type) >= 4) return element(instruction);
        return type == DataType::boolean ? convert(element(instruction), DataType::u32) + " != 0u"
                                         : convert(element(instruction), type);
    }

    void store(const Instruction& instruction) {
        const DataType type = instruction.type.element;
        std::string value = names_[instruction.operands.back()];
        if (is_parameter(instruction) && size_of(type) < 4)
            value = fmt::format(runtime(dialect_.cast), dialect_.of(type).stored,
                                type == DataType::boolean ? convert(value, DataType::u32) : value);
        line(fmt::format("{} = {};", element(instruction), value));
    }

    /// For the loop that is being printed.
    [[nodiscard]] bool has_barrier() const {
        int depth = 1;
        for (std::size_t next = names_.size() + 1; depth > 0; ++next) {
            const Opcode opcode = code_[next].opcode;
            if (opcode == Opcode::barrier) return true;
            if (opcode == Opcode::loop || opcode == Opcode::branch) ++depth;
            if (opcode == Opcode::end) --depth;
        }
        return false;
    }

    std::string begin_loop(const Instruction& instruction) {
        std::string_view hint = has_barrier() ? dialect_.rolled : "";
        if (instruction.immediate == ir::unrolled) hint = dialect_.unrolled;
        std::string counter = fresh(instruction.name);
        open(fmt::format("{0}for ({1} {2} = {3}; {2} < {4}; ++{2}) {{", hint,
                         dialect_.of(instruction.type.element).held, counter, names_[instruction.operands[0]],
                         names_[instruction.operands[1]]));
        return counter;
    }

    std::string fragment_step(const Instruction& instruction) {
        std::array<std::string, 4> operands;
        std::ranges::transform(instruction.operands, operands.begin(), [&](Id id) { return names_[id]; });
        std::string name = fresh(instruction.name);
        line(fmt::format(runtime(dialect_.fragment_steps.at(instruction.immediate)), name, operands[0],
                         operands[1], operands[2], operands[3]));
        return name;
    }

    const std::vector<Instruction>& code_;
    const Dialect& dialect_;
    PrintedBody body_;
    std::vector<std::string> names_;
    std::map<std::string, int> counts_;
    int depth_ = 1;
};

}  // namespace

const Dialect::TypeSpelling& Dialect::of(DataType type) const {
    const auto found = std::ranges::find(types, type, &TypeSpelling::type);
    if (found == types.end()) fail(ErrorCode::internal, type, " has no spelling for GPUs");
    return *found;
}

PrintedBody print_body(const ir::Function& function, const Dialect& dialect) {
    PrintedBody body = Printer(function, dialect).print();
    for (const ir::Function& helper : function.helpers) {
        const PrintedBody own = Printer(helper, dialect).print();
        std::vector<std::string> parameters;
        parameters.reserve(own.scalars.size());
        for (const Declared& scalar : own.scalars)
            parameters.push_back(fmt::format("{} {}", dialect.of(scalar.element).held, scalar.name));
        body.helpers += fmt::format("\n{}{} {}({}) {{\n{}}}\n", dialect.helper,
                                    dialect.of(helper.code.back().type.element).held, helper.name,
                                    fmt::join(parameters, ", "), own.statements);
    }
    return body;
}

}  // namespace backplane::codegen::gpu
