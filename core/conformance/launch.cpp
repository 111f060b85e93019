#include "conformance/launch.hpp"

#include <backplane/boundary.hpp>

namespace backplane::core::conformance {
namespace {

/// As a float this is NaN, which spoils whatever is computed from it.
constexpr std::byte not_a_number{0xff};
/// For integers, since -1 is too often the right answer.
constexpr std::byte unlikely_number{0xa5};

/// It also guards inputs, so that using what lies around one shows. Outputs have other guards, so that
/// writing such a result beyond the end shows too.
std::byte poison_for(DataType type) {
    return is_floating(type) ? not_a_number : unlikely_number;
}

constexpr std::byte output_guard{0x5a};

}  // namespace

Prepared::Prepared(CustomKernel& code, const Graph& subgraph, SymbolValues sizes, const Services& lent)
    : kernel(code),
      graph(subgraph),
      symbols(std::move(sizes)),
      services(lent),
      state(code.prepare(symbol_arguments(subgraph, symbols), lent)) {}

Launch::Launch(const Rig& rig, const Prepared& prepared, HostTensors inputs, Placement placement)
    : rig_(rig), prepared_(prepared), given_(std::move(inputs)) {
    DeviceMemory& memory = rig.memory();
    arguments_.symbols = symbol_arguments(prepared.graph, prepared.symbols);
    for (const HostTensor& input : given_) {
        inputs_.emplace_back(memory, input.elements->bytes(), poison_for(input.element), placement);
        arguments_.inputs.push_back(inputs_.back().range());
    }
    for (const ValueId output : prepared.graph.outputs) {
        const TensorType& type = prepared.graph.type(output);
        const auto size = static_cast<std::uint64_t>(evaluate(type.byte_size(), prepared.symbols));
        if (rig.capability().allocates_outputs) {
            arguments_.outputs.push_back({.size = size});
        } else {
            outputs_.emplace_back(memory, Bytes(size, poison_for(type.element)), output_guard, placement);
            arguments_.outputs.push_back(outputs_.back().range());
        }
    }
    if (prepared.state && prepared.state->scratch_bytes > 0)
        scratch_.emplace(memory, Bytes(prepared.state->scratch_bytes, not_a_number), output_guard);
}

void Launch::start(Stream* stream, Cancellation cancellation) {
    prepared_.kernel.execute({.symbols = arguments_.symbols,
                              .inputs = arguments_.inputs,
                              .outputs = arguments_.outputs,
                              .scratch = scratch_ ? scratch_->range() : DeviceBuffer{},
                              .state = prepared_.state.get(),
                              .stream = stream,
                              .services = {prepared_.services.executor, cancellation}});
    if (!rig_.capability().allocates_outputs) return;
    for (const DeviceBuffer& output : arguments_.outputs)
        allocated_outputs_.push_back(adopt(rig_.memory(), output));
}

void Launch::expect_no_damage() const {
    for (std::size_t i = 0; i < outputs_.size(); ++i)
        std::ignore = outputs_[i].read(concatenate("output ", i));
    for (std::size_t i = 0; i < inputs_.size(); ++i) {
        const std::string name = concatenate("input ", i);
        expect_same_bytes(inputs_[i].read(name), given_[i].elements->bytes(), name + " was changed");
    }
    if (scratch_) std::ignore = scratch_->read("the scratch memory");
}

HostTensors Launch::finish() const {
    expect_no_damage();
    std::vector<DeviceBuffer> buffers;
    buffers.reserve(arguments_.outputs.size());
    for (const GuardedBuffer& output : outputs_) buffers.push_back(output.range());
    for (const OwnedBuffer& output : allocated_outputs_) buffers.push_back(*output);
    return download(rig_.suspect(), buffers, prepared_.graph, prepared_.graph.outputs, prepared_.symbols);
}

HostTensors Launch::run() {
    during("the run failed", [&] { start(); });
    return finish();
}

Drain::~Drain() {
    // Whoever cares for the stream's failure has asked for it already.
    if (stream_ != nullptr) guarded(nullptr, [&] { stream_->synchronize(); });
}

}  // namespace backplane::core::conformance
