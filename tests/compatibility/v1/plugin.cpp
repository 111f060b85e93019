// A plugin of version 1, made with the SDK. It adds, on streams and in cached memory.

#include <backplane/sdk.hpp>
#include <backplane/sdk/per_operation.hpp>

namespace {

using namespace backplane;

void add_floats(const OperationCall& call) {
    WorkerStream::submit(call.stream, [x = call.operands[0].data<float>(), y = call.operands[1].data<float>(),
                                       sum = call.results[0].data<float>(), count = call.results[0].count] {
        std::transform(x, x + count, y, sum, std::plus());
    });
}

class Provider final : public PerOperationProvider {
public:
    Provider() : PerOperationProvider(BACKPLANE_PLUGIN_NAME, {}) {
        add({"add", {DataType::f32}, add_floats});
    }

    static HardwareDevice describe() { return {.name = "Version 1", .realization = Realization::software}; }

    DeviceMemory& memory() override { return memory_; }
    std::unique_ptr<Stream> create_stream() override { return streams_.create(); }

private:
    HostMemory host_;
    CachingMemory memory_{host_, 1 << 20};
    WorkerStreams streams_;
};

}  // namespace

BACKPLANE_EXPORT_PLUGIN(SingleDevice<Provider>)
