// A device whose compiler reads ONNX. That compiler is tests/tools/onnx_service.py, which listens on the
// local socket that READS_ONNX_SOCKET names. Each side sends byte strings, with their lengths before them.

#include <cstdlib>

#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <backplane/sdk.hpp>
#include <backplane/sdk/onnx.hpp>
#include <backplane/sdk/operators.hpp>

namespace {

using namespace backplane;

template <typename Element>
std::string_view bytes_of(std::span<const Element> elements) {
    return {reinterpret_cast<const char*>(elements.data()), elements.size_bytes()};
}

/// One request and its answer.
class Exchange {
public:
    explicit Exchange(std::string_view request) {
        const char* path = std::getenv("READS_ONNX_SOCKET");
        sockaddr_un address{.sun_family = AF_UNIX};
        std::string_view(path != nullptr ? path : "").copy(address.sun_path, sizeof(address.sun_path) - 1);
        if (path == nullptr ||
            connect(socket_.descriptor, reinterpret_cast<const sockaddr*>(&address), sizeof(address)) != 0) {
            fail(ErrorCode::unavailable, "no compiler listens on READS_ONNX_SOCKET");
        }
        put(request);
    }

    void put(std::string_view bytes) const {
        const std::uint64_t size = bytes.size();
        for (const std::string_view part : {bytes_of(std::span(&size, 1)), bytes}) {
            if (!part.empty())
                expect(send(socket_.descriptor, part.data(), part.size(), MSG_NOSIGNAL), part.size());
        }
    }

    /// Ends the request, and throws the compiler's complaint if it has one.
    void await_answer() const {
        shutdown(socket_.descriptor, SHUT_WR);
        if (const std::string complaint = take(); !complaint.empty())
            fail(ErrorCode::compile_failed, complaint);
    }

    [[nodiscard]] std::string take() const {
        std::uint64_t size = 0;
        expect(recv(socket_.descriptor, &size, sizeof(size), MSG_WAITALL), sizeof(size));
        std::string bytes(size, '\0');
        if (size > 0) expect(recv(socket_.descriptor, bytes.data(), size, MSG_WAITALL), size);
        return bytes;
    }

private:
    struct Socket {
        int descriptor = socket(AF_UNIX, SOCK_STREAM, 0);
        ~Socket() { close(descriptor); }
    };

    static void expect(ssize_t moved, std::size_t size) {
        if (std::cmp_not_equal(moved, size)) fail(ErrorCode::device_lost, "the compiler hung up");
    }

    Socket socket_;
};

class Kernel final : public CustomKernel {
public:
    Kernel(const Graph& subgraph, std::string model) : subgraph_(subgraph), model_(std::move(model)) {}

    void execute(const Execution& execution) override {
        const SymbolValues symbols = bind_symbols(symbols_of(subgraph_), execution.symbols);
        const auto sizes_of = [&](ValueId value) {
            return std::string(bytes_of<std::int64_t>(evaluate(subgraph_.shape(value), symbols)));
        };
        const Exchange exchange("run");
        exchange.put(model_);
        exchange.put(concatenate(symbols.size()));
        for (const auto& [name, value] : symbols) {
            exchange.put(name);
            exchange.put(concatenate(value));
        }
        for (std::size_t i = 0; i < execution.inputs.size(); ++i) {
            exchange.put(sizes_of(subgraph_.inputs[i]));
            exchange.put({host_address<char>(execution.inputs[i]), execution.inputs[i].size});
        }
        exchange.await_answer();
        for (std::size_t i = 0; i < execution.outputs.size(); ++i) {
            const std::string sizes = exchange.take();
            const std::string elements = exchange.take();
            if (sizes != sizes_of(subgraph_.outputs[i]) || elements.size() != execution.outputs[i].size) {
                fail(ErrorCode::mismatch, "output ", i, " is not ", subgraph_.type(subgraph_.outputs[i]));
            }
            std::ranges::copy(elements, host_address<char>(execution.outputs[i]));
        }
    }

private:
    Graph subgraph_;
    std::string model_;
};

std::set<std::string> known_operators() {
    const Exchange exchange("operators");
    exchange.await_answer();
    std::istringstream names(exchange.take());
    return {std::istream_iterator<std::string>(names), {}};
}

class Provider final : public OnnxProvider {
public:
    explicit Provider(const Host& host) : OnnxProvider(host, known_operators()) {}

    [[nodiscard]] std::string name() const override { return "reads_onnx"; }
    [[nodiscard]] HardwareCapability capability() const override { return {}; }

    std::unique_ptr<CustomKernel> compile(const Graph& subgraph, const CompilationOptions&,
                                          const Services&) override {
        std::string model = onnx().write(subgraph);
        const Exchange exchange("compile");
        exchange.put(model);
        for (const OnnxForm& form : onnx().describe(subgraph)) {
            for (const std::string& name : form.operators) exchange.put(name);
        }
        exchange.await_answer();
        return std::make_unique<Kernel>(subgraph, std::move(model));
    }
};

/// Rows of `x`, twice `x`, four times `x` and so on. A loop makes "count" of them, and the others are zero.
std::vector<ValueId> doublings(GraphBuilder& build, const OperatorCall& call) {
    constexpr std::int64_t rows = 4;
    const std::int64_t count = call.node().integer("count");
    Graph body;
    GraphBuilder step(body);
    const ValueId number = step.input("number", {DataType::i64, {}});
    const ValueId x = step.input("x", call.type(0));
    body.outputs = {step.compare(Comparison::less, number, step.dim(count - 1)), step.add(x, x), x};
    return {build
                .append({.op = Op::loop,
                         .inputs = {build.scalar(DataType::boolean, count > 0 ? 1 : 0), call.operand(0)},
                         .attributes = {{"trips", Shape{rows}}, {"carried", std::int64_t{1}}},
                         .regions = {body}})
                .back()};
}

class Discovery final : public HardwareDiscovery {
public:
    explicit Discovery(const Host& host) : host_(host) {
        operators_.add({.name = "com.example.Doublings", .decomposition = doublings});
        operators_.add_rule({"swish", "com.example.Swish", "mul(x, sigmoid(x))"});
    }

    std::vector<HardwareDevice> discover_devices() override {
        return {{.name = "A reader of ONNX", .realization = Realization::stand_in}};
    }
    std::unique_ptr<CustomHardwareProvider> create_provider(std::uint32_t) override {
        return std::make_unique<Provider>(host_);
    }
    OperatorLibrary* operators() override { return &operators_; }

private:
    Host host_;
    Operators operators_;
};

}  // namespace

BACKPLANE_EXPORT_PLUGIN(Discovery);
