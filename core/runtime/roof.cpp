#include "runtime/roof.hpp"

#include "import/external_data.hpp"
#include "runtime/context.hpp"

namespace backplane::core {
namespace {

using Clock = std::chrono::steady_clock;
using Nanoseconds = std::chrono::duration<double, std::nano>;

constexpr std::chrono::milliseconds long_enough{10};
constexpr std::chrono::milliseconds time_for_each_size{120};
constexpr std::int64_t row_length = 4096;

/// A model with the input x, of one size.
struct Exercise {
    Model model;
    Integers input;
    Integers output;
    double work;
};

/// Numbers with varied bits, since hardware runs cooler and so faster on zeros.
UserTensor filled_tensor(const Integers& shape) {
    UserTensor tensor = allocate_tensor(nullptr, DataType::f32, shape);
    std::uint32_t bits = 1;
    for (float& element : std::span(host_address<float>(tensor.buffer), tensor.buffer.size / sizeof(float))) {
        bits += 0x9e3779b9U;
        element = static_cast<float>(static_cast<std::int32_t>(bits)) * 0x1p-31F;
    }
    return tensor;
}

Model model_from(const std::string& graph) {
    const std::string text = R"(<ir_version: 8, opset_import: ["" : 12]> exercise )" + graph;
    const std::span<const std::byte> bytes = std::as_bytes(std::span(text));
    return Model::parse("an exercise", make_weight({bytes.begin(), bytes.end()}), ExternalData(std::nullopt),
                        true);
}

Exercise product_of(std::int64_t size) {
    const Integers square{size, size};
    const std::string type = concatenate("float", list_text(square));
    const Model model =
        model_from(concatenate('(', type, " x, ", type, " w) => (", type, " y) { y = MatMul(x, w) }"));
    const std::array weights{
        NamedTensor{"w", {TensorType{DataType::f32, {size, size}}, snapshot(filled_tensor(square))}}};
    return {model.fixing(weights), square, square, 2.0 * static_cast<double>(size * size * size)};
}

Exercise sum_of(std::int64_t rows) {
    const Integers input{rows, row_length};
    return {model_from(concatenate("(float", list_text(input), " x) => (float[", rows,
                                   ", 1] y) { y = ReduceSum <axes = [1]> (x) }")),
            input,
            {rows, 1},
            static_cast<double>(byte_size(DataType::f32, input))};
}

class Course {
public:
    Course(const std::shared_ptr<Runtime>& runtime, const HardwareDevice& device, const CompileTerms& terms)
        : runtime_(runtime), device_(runtime->open(device)), terms_(terms) {
        const std::uint64_t room =
            device.free_memory_bytes.value_or(device.capability.memory_bytes.value_or(UINT64_MAX));
        largest_bytes_ = std::min<std::uint64_t>(room / 8, 512 << 20);
    }

    [[nodiscard]] bool computes_on_host() const { return device_->computes_on_host(); }

    /// Billions a second at each size, from `first` on in steps of `factor`.
    std::vector<double> rates(const char* stage, Exercise (*make)(std::int64_t), std::int64_t first,
                              std::int64_t factor) const {
        constexpr std::uint64_t growth = 4;  // Of the input, in each step.
        std::vector<double> found;
        for (std::int64_t size = first;; size *= factor) {
            terms_.report(stage, found.size(), 0);
            try {
                const Exercise exercise = make(size);
                const Nanoseconds time = best_time(exercise);
                found.push_back(exercise.work / time.count());
                if (time >= long_enough || growth * byte_size(DataType::f32, exercise.input) > largest_bytes_)
                    return found;
            } catch (const Error& error) {
                const bool is_too_large =
                    error.code() == ErrorCode::out_of_memory || error.code() == ErrorCode::unsupported;
                if (found.empty() || !is_too_large) throw;
                return found;
            }
        }
    }

private:
    [[nodiscard]] Nanoseconds best_time(const Exercise& exercise) const {
        const CompileTerms quietly{terms_.mode, terms_.services, {}};
        Context context(std::make_shared<const CompiledModel>(
            runtime_, exercise.model, CompileRequest{.devices = device_->id(), .no_fallback = true},
            quietly));
        const auto on_device = [&](const Integers& shape) {
            return std::make_shared<const UserTensor>(allocate_tensor(device_, DataType::f32, shape));
        };
        SharedTensor input = std::make_shared<const UserTensor>(filled_tensor(exercise.input));
        if (!device_->is_on_host()) {
            const SharedTensor on_host = std::exchange(input, on_device(exercise.input));
            copy_tensor(*on_host, *input);
        }
        context.bind_input("x", input);
        context.bind_output("y", on_device(exercise.output));
        context.run();
        Nanoseconds best = Nanoseconds::max();
        for (const Clock::time_point first = Clock::now(); Clock::now() - first < time_for_each_size;) {
            terms_.services.cancellation.throw_if_requested();
            const Clock::time_point start = Clock::now();
            context.run();
            best = std::min<Nanoseconds>(best, Clock::now() - start);
        }
        return best;
    }

    const std::shared_ptr<Runtime>& runtime_;
    std::shared_ptr<Device> device_;
    const CompileTerms& terms_;
    std::uint64_t largest_bytes_;
};

}  // namespace

Roof measure_roof(const std::shared_ptr<Runtime>& runtime, const HardwareDevice& device,
                  const CompileTerms& terms) try {
    const Course course(runtime, device, terms);
    Roof roof;
    roof.gflops = std::ranges::max(course.rates("measuring arithmetic", product_of, 64, 2));
    // The smaller ones may have come from a cache.
    roof.gb_per_s = course.rates("measuring bandwidth", sum_of, 32, 4).back();
    if (course.computes_on_host() && device.type == DeviceType::cpu)
        roof.threads = runtime->executor().threads();
    return roof;
} catch (const Error& error) {
    if (error.code() == ErrorCode::cancelled) throw;
    fail(error.code(), "cannot measure ", device.id, ": ", error.what());
}

}  // namespace backplane::core
