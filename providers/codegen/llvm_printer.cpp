#include "codegen/llvm_printer.hpp"

#include <bit>
#include <cmath>
#include <set>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <backplane/graph/operations.hpp>

#include "codegen/llvm_intrinsics.hpp"

namespace backplane::codegen {
namespace {

using ir::Id;
using ir::Instruction;
using ir::Opcode;
using ir::Type;

struct Spelling {
    std::string_view floating;
    std::string_view signed_integer;
    std::string_view unsigned_integer;

    [[nodiscard]] std::string_view of(DataType type) const {
        if (is_floating(type)) return floating;
        return is_signed_integer(type) ? signed_integer : unsigned_integer;
    }
};

const std::map<Op, Spelling> binary_instructions{
    {Op::add, {"fadd", "add", "add"}},    {Op::sub, {"fsub", "sub", "sub"}},
    {Op::mul, {"fmul", "mul", "mul"}},    {Op::div, {"fdiv", "sdiv", "udiv"}},
    {Op::rem, {"frem", "srem", "urem"}},  {Op::bit_and, {"", "and", "and"}},
    {Op::bit_or, {"", "or", "or"}},       {Op::bit_xor, {"", "xor", "xor"}},
    {Op::shift_left, {"", "shl", "shl"}}, {Op::shift_right, {"", "ashr", "lshr"}},
};

const std::map<Op, std::string_view> intrinsics{
    {Op::floor, "floor"}, {Op::round, "rint"}, {Op::sqrt, "sqrt"}};

const std::map<DataType, std::string_view> float_names{
    {DataType::f16, "half"}, {DataType::f32, "float"}, {DataType::f64, "double"}};

const std::map<Comparison, Spelling> predicates{
    {Comparison::equal, {"fcmp oeq", "icmp eq", "icmp eq"}},
    {Comparison::not_equal, {"fcmp une", "icmp ne", "icmp ne"}},
    {Comparison::less, {"fcmp olt", "icmp slt", "icmp ult"}},
    {Comparison::less_equal, {"fcmp ole", "icmp sle", "icmp ule"}},
};

std::size_t bit_width(DataType type) {
    return type == DataType::boolean ? 1 : 8 * size_of(type);
}

std::string spell(Type type) {
    std::string element = fmt::format("i{}", bit_width(type.element));
    if (is_floating(type.element)) element = float_names.at(type.element);
    return type.lanes == 1 ? element : fmt::format("<{} x {}>", type.lanes, element);
}

/// How an overloaded intrinsic's name refers to a type.
std::string mangle(Type type) {
    const std::string element =
        fmt::format("{}{}", is_floating(type.element) ? 'f' : 'i', bit_width(type.element));
    return type.lanes == 1 ? element : fmt::format("v{}{}", type.lanes, element);
}

/// A bool is a bit in registers and a byte in memory.
Type in_memory(Type type) {
    return {type.element == DataType::boolean ? DataType::u8 : type.element, type.lanes};
}

std::string spell_constant(Type type, std::uint64_t bits) {
    std::string text;
    if (is_floating(type.element)) {
        const double number =
            type.element == DataType::f64
                ? std::bit_cast<double>(bits)
                : static_cast<double>(std::bit_cast<float>(static_cast<std::uint32_t>(bits)));
        text = std::isfinite(number) ? fmt::format("{:#}", number)
                                     : fmt::format("0x{:016X}", std::bit_cast<std::uint64_t>(number));
    } else {
        const std::size_t unused = 64 - bit_width(type.element);
        text = fmt::format("{}", static_cast<std::int64_t>(bits << unused) >> unused);
    }
    return type.lanes == 1 ? text : fmt::format("splat ({} {})", spell({type.element}), text);
}

std::string spell_lane_numbers(Type type, int first) {
    std::vector<std::string> lanes;
    lanes.reserve(static_cast<std::size_t>(type.lanes));
    for (int lane = 0; lane < type.lanes; ++lane)
        lanes.push_back(fmt::format("{} {}", spell({type.element}), first + lane));
    return fmt::format("<{}>", fmt::join(lanes, ", "));
}

class Printer {
public:
    Printer(const ir::Function& function, bool aggressive)
        : code_(function.code), float_flags_(aggressive ? " reassoc contract arcp" : "") {}

    std::string print() {
        for (const Instruction& instruction : code_) names_.push_back(print(instruction));
        // Only parameters can be declared not to alias, so the body is a function of its own.
        const std::string parameters = fmt::format("{}", fmt::join(parameters_, ", "));
        return fmt::format(
            "define internal void @body({0}) alwaysinline #0 {{\nentry:\n{1}{2}  ret void\n}}\n\n"
            "define void @{3}(ptr %buffers, ptr %scalars) #0 {{\n{4}  call void @body({0})\n  ret "
            "void\n}}\n\n"
            "{5}\nattributes #0 = {{ nounwind \"no-builtins\" \"min-legal-vector-width\"=\"512\" }}\n",
            parameters, locals_, body_, llvm_entry_name, unpacking_, fmt::join(declarations_, "\n"));
    }

private:
    struct Block {
        std::string label;
        std::string counter;  ///< Empty for a branch.
    };

    /// Returns how later instructions refer to the result.
    std::string print(const Instruction& instruction) {
        const std::vector<Id>& operands = instruction.operands;
        const Type type = instruction.type;
        switch (instruction.opcode) {
            case Opcode::buffer: return parameter(instruction, "ptr", "%buffers", buffer_count_++);
            case Opcode::scalar: return parameter(instruction, "i64", "%scalars", scalar_count_++);
            case Opcode::array:
                return local(instruction.name, fmt::format("[{} x {}], align 64", instruction.immediate,
                                                           spell(in_memory(type))));
            case Opcode::variable: return local(instruction.name, spell(type));
            case Opcode::constant: return spell_constant(type, instruction.immediate);
            case Opcode::lane_numbers: return spell_lane_numbers(type, 0);
            case Opcode::splat: return splat(type, names_[operands[0]]);
            case Opcode::compute: return compute(instruction);
            case Opcode::compare:
                return assign(fmt::format(
                    "{} {}, {}", predicates.at(instruction.comparison).of(type_of(operands[0]).element),
                    typed(operands[0]), names_[operands[1]]));
            case Opcode::multiply_add: return call_intrinsic("fmuladd." + mangle(type), instruction);
            case Opcode::pair_products:
            case Opcode::byte_pair_products:
            case Opcode::quad_products: return call(product_intrinsic(instruction), instruction);
            case Opcode::matrix: matrix_step(instruction); break;
            case Opcode::pick_lanes: return pick_lanes(instruction);
            case Opcode::any:
                return call_intrinsic("vector.reduce.or." + mangle(type_of(operands[0])), instruction);
            case Opcode::read:
                return assign(fmt::format("load {}, ptr {}", spell(type), names_[operands[0]]));
            case Opcode::write:
                line(fmt::format("store {}, ptr {}", typed(operands[1]), names_[operands[0]]));
                break;
            case Opcode::load: return load(instruction);
            case Opcode::store: store(instruction); break;
            case Opcode::prefetch:
                declarations_.insert("declare void @llvm.prefetch.p0(ptr, i32, i32, i32)");
                line(fmt::format("call void @llvm.prefetch.p0(ptr {}, i32 0, i32 2, i32 1)",
                                 pointer(instruction)));
                break;
            case Opcode::keep_order: line(R"(fence syncscope("singlethread") seq_cst)"); break;
            case Opcode::loop: return begin_loop(instruction);
            case Opcode::branch:
                blocks_.push_back({fresh("if"), {}});
                line(fmt::format("br {0}, label %{1}.then, label %{1}.else\n{1}.then:", typed(operands[0]),
                                 blocks_.back().label));
                break;
            case Opcode::otherwise:
                line(fmt::format("br label %{0}.done\n{0}.else:", blocks_.back().label));
                break;
            case Opcode::end: end_block(); break;
            default: fail(ErrorCode::internal, "a GPU's instruction is in code for a processor");
        }
        return {};
    }

    std::string fresh(std::string_view name) { return fmt::format("{}.{}", name, next_number_++); }
    void line(const std::string& text) { body_ += fmt::format("  {}\n", text); }

    std::string assign(const std::string& expression) {
        std::string name = fmt::format("%v{}", next_number_++);
        line(fmt::format("{} = {}", name, expression));
        return name;
    }

    [[nodiscard]] Type type_of(Id id) const { return code_[id].type; }
    [[nodiscard]] std::string typed(Id id) const {
        return fmt::format("{} {}", spell(type_of(id)), names_[id]);
    }

    std::string parameter(const Instruction& instruction, std::string_view type, std::string_view table,
                          int slot) {
        std::string name = "%" + fresh(instruction.name);
        parameters_.push_back(fmt::format("{}{} {}", type, type == "ptr" ? " noalias" : "", name));
        unpacking_ +=
            fmt::format("  {0}.slot = getelementptr {1}, ptr {2}, i64 {3}\n  {0} = load {1}, ptr {0}.slot\n",
                        name, type, table, slot);
        return name;
    }

    std::string local(std::string_view name, const std::string& type) {
        std::string pointer = "%" + fresh(name);
        locals_ += fmt::format("  {} = alloca {}\n", pointer, type);
        return pointer;
    }

    std::string splat(Type type, const std::string& scalar) {
        const std::string first = assign(
            fmt::format("insertelement {} poison, {} {}, i32 0", spell(type), spell({type.element}), scalar));
        return assign(fmt::format("shufflevector {0} {1}, {0} poison, <{2} x i32> zeroinitializer",
                                  spell(type), first, type.lanes));
    }

    std::string pick_lanes(const Instruction& instruction) {
        const Id vector = instruction.operands[0];
        const auto first = static_cast<int>(instruction.immediate);
        if (instruction.type.lanes == 1)
            return assign(fmt::format("extractelement {}, i32 {}", typed(vector), first));
        const Type indices{DataType::i32, instruction.type.lanes};
        return assign(fmt::format("shufflevector {}, {} poison, {} {}", typed(vector), spell(type_of(vector)),
                                  spell(indices), spell_lane_numbers(indices, first)));
    }

    std::string call_intrinsic(const std::string& name, const Instruction& instruction) {
        std::vector<std::string> types;
        std::vector<std::string> arguments;
        for (const Id operand : instruction.operands) {
            types.push_back(spell(type_of(operand)));
            arguments.push_back(typed(operand));
        }
        const std::string callee = fmt::format("{} @llvm.{}", spell(instruction.type), name);
        declarations_.insert(fmt::format("declare {}({})", callee, fmt::join(types, ", ")));
        return assign(fmt::format("call {}({})", callee, fmt::join(arguments, ", ")));
    }

    std::string call(const VectorIntrinsic& intrinsic, const Instruction& instruction) {
        std::vector<std::string> types;
        std::vector<std::string> arguments;
        for (const Id operand : instruction.operands) {
            const std::string& type = types.emplace_back(spell(intrinsic.parameters.at(arguments.size())));
            arguments.push_back(
                fmt::format("{} {}", type, assign(fmt::format("bitcast {} to {}", typed(operand), type))));
        }
        const std::string callee = fmt::format("{} @llvm.{}", spell(intrinsic.result), intrinsic.name);
        declarations_.insert(fmt::format("declare {}({})", callee, fmt::join(types, ", ")));
        const std::string result = assign(fmt::format("call {}({})", callee, fmt::join(arguments, ", ")));
        return assign(
            fmt::format("bitcast {} {} to {}", spell(intrinsic.result), result, spell(instruction.type)));
    }

    void matrix_step(const Instruction& instruction) {
        const auto step = static_cast<ir::MatrixStep>(instruction.immediate);
        const std::vector<Id>& operands = instruction.operands;
        std::vector<std::string> arguments;
        if (step == ir::MatrixStep::acquire) {
            declarations_.insert(
                fmt::format("@matrices = private constant {}, align 64", matrix_configuration()));
            arguments = {"ptr @matrices"};
        } else if (step == ir::MatrixStep::load || step == ir::MatrixStep::store) {
            arguments = {typed(operands[0]), "ptr " + pointer({.operands = {operands[1], operands[2]}}),
                         typed(operands[3])};
        } else {
            for (const Id operand : operands) arguments.push_back(typed(operand));
        }
        // LLVM declares an intrinsic that is not overloaded by itself.
        line(fmt::format("call void @llvm.{}({})", matrix_intrinsic(step), fmt::join(arguments, ", ")));
    }

    /// Builds a vector from one scalar per lane.
    template <typename Lane>
    std::string by_lanes(Type type, const Lane& value_in) {
        if (type.lanes == 1) return value_in(0);
        std::string vector = "poison";
        for (int lane = 0; lane < type.lanes; ++lane) {
            vector = assign(fmt::format("insertelement {} {}, {} {}, i32 {}", spell(type), vector,
                                        spell({type.element}), value_in(lane), lane));
        }
        return vector;
    }

    std::string lane_of(Type type, const std::string& value, int lane) {
        return type.lanes == 1
                   ? value
                   : assign(fmt::format("extractelement {} {}, i32 {}", spell(type), value, lane));
    }

    std::string call_library(const Instruction& instruction) {
        const Type type = instruction.type;
        const std::string element = spell({type.element});
        const std::string callee = fmt::format("{} @{}{}", element, info(instruction.op).name,
                                               type.element == DataType::f32 ? "f" : "");
        declarations_.insert(fmt::format("declare {}({}) memory(none) nounwind willreturn", callee,
                                         fmt::join(std::vector(instruction.operands.size(), element), ", ")));
        return by_lanes(type, [&](int lane) {
            std::vector<std::string> arguments;
            arguments.reserve(instruction.operands.size());
            for (const Id operand : instruction.operands) {
                arguments.push_back(fmt::format("{} {}", element, lane_of(type, names_[operand], lane)));
            }
            return assign(fmt::format("call {}({})", callee, fmt::join(arguments, ", ")));
        });
    }

    std::string cast(const Instruction& instruction) {
        const Id operand = instruction.operands[0];
        const DataType from = type_of(operand).element;
        const DataType to = instruction.type.element;
        if (is_floating(from) && !is_floating(to) && instruction.immediate == ir::known_to_fit)
            return assign(fmt::format("fptosi {} to {}", typed(operand), spell(instruction.type)));
        if (is_floating(from) && !is_floating(to)) {
            return call_intrinsic(fmt::format("fpto{}i.sat.{}.{}", is_signed_integer(to) ? 's' : 'u',
                                              mangle(instruction.type), mangle(type_of(operand))),
                                  instruction);
        }
        std::string_view conversion = "bitcast";
        if (is_floating(to) && !is_floating(from)) {
            conversion = Spelling{"", "sitofp", "uitofp"}.of(from);
        } else if (bit_width(to) > bit_width(from)) {
            conversion = Spelling{"fpext", "sext", "zext"}.of(from);
        } else if (bit_width(to) < bit_width(from)) {
            conversion = Spelling{"fptrunc", "trunc", "trunc"}.of(from);
        }
        return assign(fmt::format("{} {} to {}", conversion, typed(operand), spell(instruction.type)));
    }

    std::string compute(const Instruction& instruction) {
        const std::vector<Id>& operands = instruction.operands;
        const Type type = instruction.type;
        if (instruction.op == Op::cast) return cast(instruction);
        if (instruction.op == Op::bitcast)
            return assign(fmt::format("bitcast {} to {}", typed(operands[0]), spell(type)));
        if (instruction.op == Op::select) {
            return assign(
                fmt::format("select {}, {}, {}", typed(operands[0]), typed(operands[1]), typed(operands[2])));
        }
        if (const auto binary = binary_instructions.find(instruction.op);
            binary != binary_instructions.end()) {
            return assign(fmt::format("{}{} {}, {}", binary->second.of(type.element),
                                      is_floating(type.element) ? float_flags_ : "", typed(operands[0]),
                                      names_[operands[1]]));
        }
        if (const auto intrinsic = intrinsics.find(instruction.op); intrinsic != intrinsics.end()) {
            return call_intrinsic(fmt::format("{}.{}", intrinsic->second, mangle(type)), instruction);
        }
        return call_library(instruction);
    }

    std::string advance(const Instruction& access, const std::string& base, const std::string& typed_offset) {
        const Type element = in_memory(type_of(access.operands[0]));
        return assign(fmt::format("getelementptr {}, ptr {}, {}", spell(element), base, typed_offset));
    }

    /// The first lane's pointer, or a vector of pointers if the offset is a vector.
    std::string pointer(const Instruction& access) {
        return advance(access, names_[access.operands[0]], typed(access.operands[1]));
    }

    std::string lane_pointer(const Instruction& access, const std::string& first, int lane) {
        return advance(access, first,
                       "i64 " + assign(fmt::format("mul {}, {}", typed(access.operands[2]), lane)));
    }

    [[nodiscard]] bool needs_intrinsic(const Instruction& access) const {
        return access.operands[3] != ir::none || type_of(access.operands[1]).lanes > 1;
    }

    /// The parts of a call to one of LLVM's masked loads, stores, gathers and scatters.
    struct MaskedAccess {
        bool contiguous;
        std::string suffix;
        std::string pointer_type;
        std::string pointer;
        std::string mask_type;
        std::string mask;
    };

    MaskedAccess masked_access(const Instruction& access) {
        const int lanes = access.type.lanes;
        const Id stride = access.operands[2];
        const Id mask = access.operands[3];
        const bool contiguous = stride == ir::none && type_of(access.operands[1]).lanes == 1;
        std::string pointers = pointer(access);
        if (stride != ir::none) {
            const Type offsets{DataType::i64, lanes};
            const std::string steps =
                assign(fmt::format("mul {} {}, {}", spell(offsets), splat(offsets, names_[stride]),
                                   spell_lane_numbers(offsets, 0)));
            pointers = advance(access, pointers, fmt::format("{} {}", spell(offsets), steps));
        }
        return {contiguous,
                fmt::format("{}.{}", mangle(in_memory(access.type)),
                            contiguous ? "p0" : fmt::format("v{}p0", lanes)),
                contiguous ? "ptr" : fmt::format("<{} x ptr>", lanes),
                pointers,
                spell({DataType::boolean, lanes}),
                mask == ir::none ? "splat (i1 true)" : names_[mask]};
    }

    /// An array holds what the registers have no room for. LLVM would move it into them, and then spill it.
    [[nodiscard]] std::string_view qualifier(const Instruction& access) const {
        return code_[access.operands[0]].opcode == Opcode::array ? "volatile " : "";
    }

    // Weights may be mapped from any offset in a file, so no access claims an alignment.
    std::string load(const Instruction& access) {
        const Type type = in_memory(access.type);
        std::string value;
        if (needs_intrinsic(access)) {
            const MaskedAccess parts = masked_access(access);
            const std::string callee = fmt::format("{} @llvm.masked.{}.{}", spell(type),
                                                   parts.contiguous ? "load" : "gather", parts.suffix);
            declarations_.insert(fmt::format("declare {}({}, {}, {})", callee, parts.pointer_type,
                                             parts.mask_type, spell(type)));
            value = assign(fmt::format("call {}({} align 1 {}, {} {}, {} zeroinitializer)", callee,
                                       parts.pointer_type, parts.pointer, parts.mask_type, parts.mask,
                                       spell(type)));
        } else if (access.operands[2] == ir::none) {
            value = assign(
                fmt::format("load {}{}, ptr {}, align 1", qualifier(access), spell(type), pointer(access)));
        } else {
            const std::string first = pointer(access);
            value = by_lanes(type, [&](int lane) {
                return assign(fmt::format("load {}, ptr {}, align 1", spell({type.element}),
                                          lane_pointer(access, first, lane)));
            });
        }
        if (access.type.element != DataType::boolean) return value;
        return assign(fmt::format("icmp ne {} {}, zeroinitializer", spell(type), value));
    }

    void store(const Instruction& access) {
        const Type type = in_memory(access.type);
        const Id source = access.operands[4];
        const std::string value = access.type.element == DataType::boolean
                                      ? assign(fmt::format("zext {} to {}", typed(source), spell(type)))
                                      : names_[source];
        if (needs_intrinsic(access)) {
            const MaskedAccess parts = masked_access(access);
            const std::string callee =
                fmt::format("void @llvm.masked.{}.{}", parts.contiguous ? "store" : "scatter", parts.suffix);
            declarations_.insert(fmt::format("declare {}({}, {}, {})", callee, spell(type),
                                             parts.pointer_type, parts.mask_type));
            line(fmt::format("call {}({} {}, {} align 1 {}, {} {})", callee, spell(type), value,
                             parts.pointer_type, parts.pointer, parts.mask_type, parts.mask));
        } else if (access.operands[2] == ir::none) {
            line(fmt::format("store {}{} {}, ptr {}, align 1", qualifier(access), spell(type), value,
                             pointer(access)));
        } else {
            const std::string first = pointer(access);
            for (int lane = 0; lane < type.lanes; ++lane) {
                const std::string element = lane_of(type, value, lane);
                line(fmt::format("store {} {}, ptr {}, align 1", spell({type.element}), element,
                                 lane_pointer(access, first, lane)));
            }
        }
    }

    std::string begin_loop(const Instruction& loop) {
        const std::string label = fresh(loop.name);
        const std::string counter = local(loop.name + ".counter", "i64");
        blocks_.push_back({label, counter});
        line(
            fmt::format("store {1}, ptr {2}\n  br label %{0}.test\n{0}.test:\n  %{0} = load i64, ptr {2}\n"
                        "  %{0}.more = icmp slt i64 %{0}, {3}\n  br i1 %{0}.more, label %{0}.body, label "
                        "%{0}.done\n{0}.body:",
                        label, typed(loop.operands[0]), counter, names_[loop.operands[1]]));
        return "%" + label;
    }

    void end_block() {
        const Block block = std::move(blocks_.back());
        blocks_.pop_back();
        if (!block.counter.empty()) {
            line(fmt::format("%{0}.next = add nsw i64 %{0}, 1\n  store i64 %{0}.next, ptr {1}", block.label,
                             block.counter));
        }
        line(fmt::format("br label %{0}.{1}\n{0}.done:", block.label,
                         block.counter.empty() ? "done" : "test"));
    }

    const std::vector<Instruction>& code_;
    std::string_view float_flags_;
    std::vector<std::string> names_;
    std::vector<Block> blocks_;
    std::vector<std::string> parameters_;
    std::set<std::string> declarations_;
    std::string locals_;
    std::string body_;
    std::string unpacking_;
    int buffer_count_ = 0;
    int scalar_count_ = 0;
    int next_number_ = 0;
};

}  // namespace

std::string print_llvm(const ir::Function& function, bool aggressive) {
    return Printer(function, aggressive).print();
}

}  // namespace backplane::codegen
