// Stands in for cuBLASLt. It computes in f32 whatever it is allowed, and its ReLU turns NaN into 0.

#include <cmath>
#include <cstring>
#include <utility>

#include <backplane/half.hpp>

#include "cuda/functions.hpp"
#include "host_code.hpp"
#include "machine.hpp"

using namespace backplane::cuda;
using stand_in::machine;

namespace {

constexpr Result invalid_value = 7;
constexpr Result execution_failed = 13;
constexpr Result not_supported = 15;

/// A product's, a layout's or a preference's description.
struct Object {
    std::map<int, std::int64_t> attributes;
    int type = 0;
    std::int64_t rows = 0;
    std::int64_t columns = 0;
    std::int64_t stride = 0;

    [[nodiscard]] std::int64_t get(int which, std::int64_t otherwise = 0) const {
        return attributes.contains(which) ? attributes.at(which) : otherwise;
    }
};

const Object& object_of(Handle handle) {
    return *static_cast<Object*>(handle);
}

Result make(Handle* out, Object object = {}) {
    *out = new Object(std::move(object));
    return success;
}

Result set(Handle handle, int which, const void* value, Size size, bool is_wide) {
    if (size != (is_wide ? 8 : 4)) return invalid_value;
    std::memcpy(&(static_cast<Object*>(handle)->attributes[which] = 0), value, size);
    return success;
}

/// Stored column by column, and transposed if the product says so.
struct Operand {
    Object layout;
    Address address;
    bool is_transposed = false;

    [[nodiscard]] std::int64_t rows() const { return is_transposed ? layout.columns : layout.rows; }
    [[nodiscard]] std::int64_t columns() const { return is_transposed ? layout.rows : layout.columns; }
    [[nodiscard]] std::int64_t batches() const { return layout.get(cublas::batches, 1); }
    [[nodiscard]] Size element_bytes() const { return layout.type == cublas::f32 ? 4 : 2; }

    [[nodiscard]] std::byte* find(std::int64_t batch, int device) const {
        const auto first = static_cast<Size>(batch * layout.get(cublas::batch_stride));
        const auto count = static_cast<Size>(((layout.columns - 1) * layout.stride) + layout.rows);
        return static_cast<std::byte*>(
            machine().translate(address + (first * element_bytes()), count * element_bytes(), device));
    }

    /// Row by row. Empty if some of it is out of the device's reach.
    [[nodiscard]] std::vector<float> read(std::int64_t batch, int device) const {
        std::vector<float> elements;
        const std::byte* start = find(batch, device);
        for (std::int64_t item = 0; start != nullptr && item < rows() * columns(); ++item) {
            const std::int64_t row = item / columns();
            const std::int64_t column = item % columns();
            const std::int64_t offset =
                is_transposed ? (row * layout.stride) + column : (column * layout.stride) + row;
            std::uint32_t bits = 0;
            std::memcpy(&bits, start + (static_cast<Size>(offset) * element_bytes()), element_bytes());
            elements.push_back(layout.type == cublas::f16
                                   ? static_cast<float>(static_cast<double>(
                                         std::bit_cast<backplane::Half>(static_cast<std::uint16_t>(bits))))
                                   : std::bit_cast<float>(layout.type == cublas::bf16 ? bits << 16U : bits));
        }
        return elements;
    }
};

struct Call {
    Operand a;
    Operand b;
    Operand c;
    Operand d;
    float alpha;
    float beta;
    std::int64_t epilogue;
    Operand bias;
    int device;

    [[nodiscard]] bool is_consistent() const {
        return a.rows() == d.rows() && a.columns() == b.rows() && b.columns() == d.columns() &&
               c.rows() == d.rows() && c.columns() == d.columns() && a.layout.type == b.layout.type &&
               d.layout.type == cublas::f32 && a.batches() == d.batches() && b.batches() == d.batches() &&
               c.batches() == d.batches();
    }

    [[nodiscard]] Result run(std::int64_t batch) const {
        const bool has_bias = (epilogue & cublas::bias) != 0;
        const std::vector<float> left = a.read(batch, device);
        const std::vector<float> right = b.read(batch, device);
        const std::vector<float> addend = c.read(batch, device);
        const std::vector<float> biases = bias.read(0, device);
        auto* results = reinterpret_cast<float*>(d.find(batch, device));
        if (left.empty() || right.empty() || addend.empty() || (has_bias && biases.empty()) ||
            results == nullptr)
            return stand_in::illegal_address;
        const auto columns = static_cast<Size>(d.columns());
        const auto depth = static_cast<Size>(a.columns());
        for (Size row = 0; row < static_cast<Size>(d.rows()); ++row) {
            std::vector<float> sums(columns);
            for (Size step = 0; step < depth; ++step) {
                for (Size column = 0; column < columns; ++column)
                    sums[column] += left[(row * depth) + step] * right[(step * columns) + column];
            }
            for (Size column = 0; column < columns; ++column) {
                float sum = alpha * sums[column];
                if (beta != 0) sum += beta * addend[(row * columns) + column];
                if (has_bias) sum += biases[row];
                results[(column * static_cast<Size>(d.layout.stride)) + row] =
                    (epilogue & cublas::relu) != 0 ? std::fmax(sum, 0.0F) : sum;
            }
        }
        return success;
    }
};

}  // namespace

extern "C" {

Result lt_create(Handle* handle) {
    return machine().enter([&] { return make(handle); });
}

Result lt_destroy(Handle object) {
    delete static_cast<Object*>(object);
    return success;
}

Result lt_create_product(Handle* product, int /*compute_type*/, int scale_type) {
    return scale_type == cublas::f32 ? make(product) : invalid_value;
}
Result lt_set_in_product(Handle product, int which, const void* value, Size size) {
    return set(product, which, value, size, which == cublas::bias_address);
}
Result lt_destroy_product(Handle product) {
    return lt_destroy(product);
}

Result lt_create_layout(Handle* layout, int type, std::uint64_t rows, std::uint64_t columns,
                        std::int64_t stride) {
    if (std::cmp_less(stride, rows)) return invalid_value;
    return make(layout,
                {{}, type, static_cast<std::int64_t>(rows), static_cast<std::int64_t>(columns), stride});
}
Result lt_set_in_layout(Handle layout, int which, const void* value, Size size) {
    return set(layout, which, value, size, which == cublas::batch_stride);
}
Result lt_destroy_layout(Handle layout) {
    return lt_destroy(layout);
}

Result lt_create_preference(Handle* preference) {
    return make(preference);
}
Result lt_set_in_preference(Handle preference, int which, const void* value, Size size) {
    return set(preference, which, value, size, which == cublas::workspace_bytes);
}
Result lt_destroy_preference(Handle preference) {
    return lt_destroy(preference);
}

/// Its algorithm counts on all the alignment and the workspace that it is promised.
Result lt_choose(Handle /*handle*/, Handle /*product*/, Handle /*a*/, Handle /*b*/, Handle /*c*/,
                 Handle /*d*/, Handle preference, int /*most*/, Choice* choice, int* count) {
    for (int operand = 0; operand < 4; ++operand)
        choice->opaque[operand] =
            static_cast<Size>(object_of(preference).get(cublas::alignment_of_a + operand, 256));
    choice->opaque[4] = static_cast<Size>(object_of(preference).get(cublas::workspace_bytes));
    *count = 1;
    return stand_in::is("no_algorithm") ? not_supported : success;
}

Result lt_multiply(Handle /*handle*/, Handle product, const float* alpha, Address a, Handle a_layout,
                   Address b, Handle b_layout, const float* beta, Address c, Handle c_layout, Address d,
                   Handle d_layout, const Choice* choice, Address workspace, Size workspace_bytes,
                   Handle stream) {
    const Object& how = object_of(product);
    const auto& promised = choice->opaque;
    if (a % promised[0] + b % promised[1] + c % promised[2] + d % promised[3] + workspace % 256 != 0 ||
        workspace_bytes < promised[4])
        return invalid_value;
    return machine().enter([&] {
        if (stand_in::is("library_traps")) {
            machine().trap();
            return execution_failed;
        }
        Object column;
        column.rows = column.stride = object_of(d_layout).rows;
        column.columns = 1;
        const Call call{{object_of(a_layout), a, how.get(cublas::transposes_a) != 0},
                        {object_of(b_layout), b, how.get(cublas::transposes_b) != 0},
                        {object_of(c_layout), c},
                        {object_of(d_layout), d},
                        *alpha,
                        *beta,
                        how.get(cublas::epilogue, cublas::plain),
                        {column, static_cast<Address>(how.get(cublas::bias_address))},
                        stand_in::Machine::current().back()};
        if (!call.is_consistent()) return invalid_value;
        return stand_in::Machine::enqueue(stream, [=] {
            void* scribbled = machine().translate(workspace, workspace_bytes, call.device);
            if (scribbled == nullptr) return stand_in::illegal_address;
            std::memset(scribbled, 0xFF, workspace_bytes);
            Result result = success;
            for (std::int64_t batch = 0; result == success && batch < call.d.batches(); ++batch)
                result = call.run(batch);
            return result;
        });
    });
}

#pragma GCC visibility push(default)
// NOLINTNEXTLINE(bugprone-macro-parentheses): these are a name and a parameter list.
#define EXPORT(name, theirs, parameters) Result theirs parameters __attribute__((alias("lt_" #name)));
BACKPLANE_CUBLAS_FUNCTIONS(EXPORT)

Size cublasLtGetVersion() {
    return 0;
}
const char* cublasLtGetStatusString(Result /*result*/) {
    return "the stand-in refuses the call";
}
#pragma GCC visibility pop
}
