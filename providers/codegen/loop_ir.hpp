#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include <backplane/graph/attributes.hpp>
#include <backplane/graph/op.hpp>

// A small structured language of loops over vectors. Schedules write it and printers spell it; it has
// no pointers, only offsets into buffers, so that shading languages can express it too.

namespace backplane::codegen::ir {

struct Type {
    DataType element;
    int lanes = 1;
};

/// An index into `Function::code`.
using Id = std::uint32_t;
inline constexpr Id none = UINT32_MAX;

/// The `immediate` of a cast from a float that need not saturate.
inline constexpr std::uint64_t known_to_fit = 1;
/// The `immediate` of a loop with constant bounds that the target's compiler should write out.
inline constexpr std::uint64_t unrolled = 1;

enum class Opcode : std::uint8_t {
    buffer,        ///< The next buffer parameter.
    scalar,        ///< The next integer parameter.
    array,         ///< A local buffer of `immediate` elements.
    variable,      ///< A local of the instruction's type, for `read` and `write`.
    constant,      ///< The bits in `immediate`, in every lane.
    lane_numbers,  ///< 0, 1, 2, ...
    splat,         ///< (scalar)
    /// (operands) The pointwise primitive `op` other than `min` and `max`. Integer division by zero or
    /// with overflow, and shifts by the width or more, are undefined.
    compute,
    compare,        ///< (x, y)
    multiply_add,   ///< (x, y, z) x * y + z, rounded once where the target can.
    pair_products,  ///< (x, y) Of i32 that each hold two i16: the sum of the two products. See `Abilities`.
    /// (x, y) The same for each two unsigned bytes by two signed ones, saturated to i16.
    byte_pair_products,
    quad_products,  ///< (z, x, y) z plus the products of four bytes. `immediate` is their `ByteSigns`.
    matrix,         ///< `immediate` is the `MatrixStep`.
    pick_lanes,     ///< (vector) Lanes from `immediate` on, as many as the instruction's type has.
    any,            ///< (mask) Whether a lane is on.
    read,           ///< (variable)
    write,          ///< (variable, value)
    load,           ///< (buffer, offset, stride, mask) See `Address`.
    store,          ///< (buffer, offset, stride, mask, value)
    prefetch,       ///< (buffer, offset) The offset may be outside the buffer.
    keep_order,     ///< The compiler moves no load or store across it. It costs no instruction.
    loop,           ///< (begin, end) Counts by one, until the matching `end`. Its value is the counter.
    branch,         ///< (condition) Until the matching `otherwise`, and from there to `end`.
    otherwise,
    end,

    // Only GPUs have these. All threads of a workgroup must reach a barrier, a shuffle or a fragment's step.
    thread,       ///< Its number in the workgroup. Subgroups have consecutive ones.
    workgroup,    ///< Its number in the dispatch.
    shared,       ///< A buffer of `immediate` elements for the whole workgroup.
    barrier,      ///< Waits for the workgroup, whose stores to shared buffers can then be loaded.
    shuffle_xor,  ///< (value) That of the subgroup's thread whose number differs in the bits of `immediate`.
    fragment,     ///< `immediate` is the `FragmentStep`.
    call,         ///< (arguments) Of the helper with the number `immediate`.
    result,       ///< (value) Ends a helper.
};

struct Instruction {
    Opcode opcode;
    Type type{DataType::boolean};
    std::vector<Id> operands;
    Op op = Op::other;
    Comparison comparison = Comparison::equal;
    std::uint64_t immediate = 0;
    std::string name;  ///< For readers of the generated code. Never a user's text.
};

/// No buffer parameter that is written overlaps another.
struct Function {
    std::vector<Instruction> code;
    std::string name = {};               ///< Of a helper, which takes scalars and has no buffers.
    std::vector<Function> helpers = {};  ///< They have none of their own.
};

class Builder;

/// The result of an instruction. Operators emit more, and spread scalar operands over the lanes.
struct Value {
    Builder* builder;
    Id id;
    Type type;

    /// A scalar constant of this value's element type.
    [[nodiscard]] Value like(double number) const;
};

/// The elements that a load or store touches: `lanes` of them.
struct Address {
    Value offset;  ///< In elements: of the first lane, or a vector with one for each lane.
    int lanes = 1;
    std::optional<Value> stride;  ///< Between lanes, if `offset` is a scalar and the stride is not 1.
    std::optional<Value> mask;    ///< Lanes that are off touch no memory, and load zero.
};

/// How an instruction for products of bytes takes its left and right operands.
enum class ByteSigns : std::uint8_t {
    unsigned_by_signed,
    signed_by_signed,
    unsigned_by_small,  ///< The right ones are from -64 to 64, so that two products add up within i16.
};

/// What a matrix unit, x86's AMX, does with its eight registers. They are named by i8 constants, and
/// each holds `matrix_side` rows of as many 32-bit words.
enum class MatrixStep : std::uint8_t {
    acquire,  ///< Comes before all others.
    release,
    clear,            ///< (register)
    load,             ///< (register, buffer, offset, bytes from row to row)
    store,            ///< The same.
    multiply_bytes,   ///< (sums, x, y) Adds x y to i32, where words are four bytes, `unsigned_by_signed`.
    multiply_halves,  ///< (sums, x, y) Adds x y to f32, where words are two bf16.
};

inline constexpr std::int64_t matrix_side = 16;

/// What a subgroup does with the small matrices that its threads hold together.
enum class FragmentStep : std::uint8_t {
    zeros,       ///< Declares sums of f32.
    load_left,   ///< (shared, offset, stride) Stored column by column.
    load_right,  ///< The same, stored row by row.
    multiply,    ///< (sums, left, right) Adds the product.
    store,       ///< (shared, offset, stride, sums) Row by row.
};

/// What sets targets apart.
struct Abilities {
    bool converts_halves = false;   ///< Casts between f16 and f32.
    bool multiplies_pairs = false;  ///< x86's `pair_products`, on whole registers.
    bool multiplies_quads = false;  ///< `Builder::quad_products` on whole registers, for one `ByteSigns`.
    bool saturates_casts = true;    ///< From floats to integers.
    bool has_math_library = true;   ///< Its `div`, `sqrt`, `log` and the like are as good as C's.
    /// The host works out all that depends on symbols alone, and each check has an `IndexFault` of its own.
    bool runs_on_many_threads = false;
    /// Float instructions may take subnormal numbers for zero, and pointwise primitives must make up for it.
    bool flushes_f32 = false;
    bool flushes_f64 = false;
    DataType index = DataType::i64;  ///< Of counters and offsets.
    /// Even without a library, `div`, `sqrt` and `round` are as good as C's.
    bool has_ieee_arithmetic = false;
    /// If not, `round` may be wrong and `floor` may lose the sign of zero. Lavapipe's do both, on more lanes
    /// than the processor's registers have.
    bool rounds_reliably = true;
};

class Builder {
public:
    explicit Builder(Abilities abilities = {}) : abilities_(abilities) {}

    [[nodiscard]] const Abilities& abilities() const { return abilities_; }
    [[nodiscard]] Function finish() && { return std::move(function_); }

    Value buffer(std::string name, DataType element);
    Value scalar(std::string name) { return scalar(std::move(name), abilities_.index); }
    Value scalar(std::string name, DataType element);
    Value array(std::string name, DataType element, std::int64_t count);

    Value variable(std::string name, Type type);
    Value read(Value variable);
    void write(Value variable, Value value);

    Value bits(DataType element, std::uint64_t bits);
    /// An infinity becomes an integer type's least or greatest value.
    Value number(DataType element, double number);
    Value index(std::int64_t number) { return bits(abilities_.index, static_cast<std::uint64_t>(number)); }
    Value lane_numbers(Type type);
    Value splat(Value value, int lanes);
    Value pick_lanes(Value vector, int first, int count);
    Value any(Value mask);

    Value compute(Op op, const std::vector<Value>& operands);
    Value cast(Value value, DataType to);
    Value bitcast(Value value, DataType to);
    Value compare(Comparison comparison, Value left, Value right);
    Value multiply_add(Value left, Value right, Value addend);
    Value pair_products(Value left, Value right);
    Value quad_products(Value left, Value right, Value addend, ByteSigns signs);
    void matrix(MatrixStep step, const std::vector<Value>& operands = {});

    Value load(Value buffer, const Address& address);
    void store(Value buffer, const Address& address, Value value);
    void prefetch(Value buffer, Value offset);
    void keep_order();

    void loop(std::string name, Value begin, Value end, const std::function<void(Value)>& body);
    void unrolled_loop(std::string name, std::int64_t trips, const std::function<void(Value)>& body);
    void branch(Value condition, const std::function<void()>& then,
                const std::function<void()>& otherwise = {});

    using Helper = std::function<Value(const std::vector<Value>& parameters)>;
    /// On a GPU, `body` is written once for each name and type, which keeps shaders short. Elsewhere it is
    /// inlined.
    Value call(std::string_view name, const std::vector<Value>& arguments, const Helper& body);

    Value thread();
    Value workgroup();
    Value shared(std::string name, DataType element, std::int64_t count);
    void barrier();
    Value shuffle_xor(Value value, std::int64_t distance);
    Value fragment(FragmentStep step, const std::vector<Value>& operands = {});

private:
    Value emit(Instruction instruction);
    Value saturate(Value value, DataType to);
    Value emit_lanewise(Instruction instruction, const std::vector<Value>& operands);
    std::vector<Id> address_operands(Value buffer, const Address& address);

    Abilities abilities_;
    Function function_;
};

Value operator+(Value left, Value right);
Value operator-(Value left, Value right);
Value operator*(Value left, Value right);
Value operator/(Value left, Value right);
Value operator&(Value left, Value right);
Value operator|(Value left, Value right);
Value operator<(Value left, Value right);
Value operator<=(Value left, Value right);
Value operator!(Value condition);
Value equal(Value left, Value right);
Value select(Value condition, Value then, Value otherwise);
Value operator^(Value left, Value right);
Value operator<<(Value x, int count);
Value operator>>(Value x, int count);
/// These two give `right` if either is NaN, as x86's instructions do.
Value lesser(Value left, Value right);
Value greater(Value left, Value right);

}  // namespace backplane::codegen::ir
