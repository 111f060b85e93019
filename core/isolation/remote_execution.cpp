#include "isolation/remote.hpp"

namespace backplane::core::isolation {
namespace {

class RemoteEvent final : public Event, public Remote {
public:
    using Remote::Remote;

    [[nodiscard]] bool is_done() const override { return link().call(calls::is_done, id()); }
    void wait() override { link().call(calls::wait, id()); }
};

class RemoteState final : public KernelState, public Remote {
public:
    RemoteState(Link& link, const PreparedState& prepared) : Remote(link, prepared.id) {
        scratch_bytes = prepared.scratch_bytes;
    }
};

class RemoteKernel final : public CustomKernel, public Remote {
public:
    RemoteKernel(Link& link, Id id, SharedWeights& weights) : Remote(link, id), weights_(weights) {}
    ~RemoteKernel() override {
        destroy();
        weights_.trim();
    }

    void execute(const Execution& execution) override {
        const std::vector<DeviceBuffer> allocated = link().call_with(
            execution.services, calls::execute, id(), execution.symbols, execution.inputs, execution.outputs,
            execution.scratch, id_of(remote_behind<RemoteState>(execution.state, link(), "kernel state")),
            id_of(remote_behind<RemoteStream>(execution.stream, link(), "stream")));
        if (allocated.empty()) return;
        if (allocated.size() != execution.outputs.size()) link().reject_answer(calls::execute.name);
        // A buffer that claims to be in the host's memory must never come from the server.
        std::ranges::transform(allocated, execution.outputs.begin(), as_opaque);
    }

    std::unique_ptr<KernelState> prepare(std::span<const std::int64_t> symbols,
                                         const Services& services) override {
        const PreparedState prepared = link().call_with(services, calls::prepare, id(), symbols);
        return prepared.id != 0 ? std::make_unique<RemoteState>(link(), prepared) : nullptr;
    }

    void warm_up(std::span<const std::int64_t> symbols, const Services& services) override {
        link().call_with(services, calls::warm_up, id(), symbols);
    }

    [[nodiscard]] std::optional<std::uint64_t> memory_use() const override {
        return link().call(calls::memory_use, id());
    }
    [[nodiscard]] KernelInfo info() const override { return link().call(calls::kernel_info, id()); }
    [[nodiscard]] std::optional<KernelStats> statistics() const override {
        return link().call(calls::kernel_statistics, id());
    }
    [[nodiscard]] Bytes serialize() const override { return link().call(calls::serialize, id()); }
    [[nodiscard]] ExportedFiles export_files() const override {
        return link().call(calls::export_files, id());
    }

private:
    SharedWeights& weights_;
};

}  // namespace

std::unique_ptr<Event> RemoteStream::record() {
    return std::make_unique<RemoteEvent>(link(), link().call(calls::record, id()));
}

void RemoteStream::wait_for(Event& event) {
    link().call(calls::wait_for, id(), id_of(remote_behind<RemoteEvent>(&event, link(), "event")));
}

void RemoteStream::synchronize() {
    // The queue is empty afterwards, even if its work has failed.
    const std::vector<std::shared_ptr<void>> kept = std::exchange(kept_, {});
    link().call(calls::synchronize, id());
}

std::unique_ptr<CustomKernel> make_remote_kernel(Link& link, Id id, SharedWeights& weights) {
    return std::make_unique<RemoteKernel>(link, id, weights);
}

}  // namespace backplane::core::isolation
