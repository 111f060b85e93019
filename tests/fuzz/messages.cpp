// What a host and its kernel server send each other, from the mailbox to the values.

#include <backplane/graph/builder.hpp>

#include "fuzz/reader.hpp"
#include "isolation/channel.hpp"
#include "isolation/protocol.hpp"

namespace backplane::fuzz {
namespace {

namespace wire = core::isolation;

/// Every record of the protocol is one of these, or a part of one.
using Values =
    std::tuple<wire::WholeGraph, std::vector<HardwareDevice>, ProfileSummary, KernelInfo, CompilationOptions,
               OperatorList, Telemetry, Timeline, ExportedFiles, std::vector<Support>, GroupSupport,
               std::vector<Lookup>, ProviderStats, MemoryInfo, std::optional<KernelStats>,
               wire::calls::Buffers, wire::SharedGraph, wire::PreparedState, wire::Identity>;

Graph sample_graph() {
    Graph graph;
    GraphBuilder builder(graph);
    builder.set_origins({{"node", "Op"}});
    const Dim n = Dim::symbol("n");
    const ValueId x = builder.input("x", {DataType::f32, {n, 2}});
    const ValueId product =
        builder.apply(Op::dot, {x, builder.constant({DataType::f32, {2, 2}}, make_weight(Bytes(16)))});
    const ValueId padded = builder.pad(product, builder.scalar(DataType::f32, 1), {n, 0}, {max(n, 3), 1});
    const ValueId turned = builder.transpose(builder.add(padded, padded), {1, 0});
    builder.require_nonnegative(n - 1);
    graph.outputs = {builder.reduce(turned, {1}, Combiner::max), builder.slice(x, {0, 1}, {1, 1}, {n, 1}),
                     builder.cast(builder.iota({n * n}, 0), DataType::i32)};
    return graph;
}

std::vector<Bytes> seeds() {
    Values values;
    std::get<wire::WholeGraph>(values) = wire::to_message(sample_graph());
    std::get<std::vector<HardwareDevice>>(values) = {{.id = "a:0", .capability = {.options = {"o"}}}};
    std::get<ProfileSummary>(values) = {.operations = {{.nodes = {"n"}, .vendor_metrics = {{"m", 3}}}}};
    std::get<KernelInfo>(values).steps.emplace_back();
    std::vector<Bytes> messages;
    const auto add = [&](const auto& value) {
        Bytes message;
        wire::Writer(message).write(value);
        messages.push_back(with_choice(messages.size(), std::move(message)));
    };
    std::apply([&](const auto&... each) { (add(each), ...); }, values);
    return messages;
}

/// If the last byte is 0xEE, the one before it makes the mailbox lie about the kind and the size.
Bytes through_mailbox(Input sent) {
    static const auto mailbox = std::make_unique<wire::Mailbox>();
    sent = sent.first(std::min(sent.size(), wire::Mailbox::capacity));
    std::ranges::copy(sent, mailbox->bytes.begin());
    mailbox->turn = static_cast<std::uint32_t>(wire::Side::host);
    mailbox->kind = wire::MessageKind::result;
    mailbox->size = static_cast<std::uint32_t>(sent.size());
    if (sent.size() >= 2 && sent.back() == std::byte{0xEE}) {
        const auto claim = std::to_integer<std::uint32_t>(sent[sent.size() - 2]);
        mailbox->kind = static_cast<wire::MessageKind>(claim % 8);
        mailbox->size = std::uint32_t{1} << (claim / 8);
    }
    Bytes received;
    wire::Channel(*mailbox, wire::Side::host).receive(received, [] {});
    return received;
}

void use(wire::WholeGraph& message) {
    wire::from_message(wire::to_message(wire::from_message(std::move(message))));
}

void use(const auto& /*value*/) {}

void read_message(Input input) try {
    std::size_t before = take_choice(input, std::tuple_size_v<Values>);
    const Bytes message = through_mailbox(input);
    const auto read_if_chosen = [&]<typename T>(T& value) {
        if (before-- != 0) return;
        wire::Reader reader(message);
        value = reader.read<T>();
        reader.expect_end();
        use(value);
    };
    Values values;
    std::apply([&](auto&... each) { (read_if_chosen(each), ...); }, values);
} catch (const wire::MalformedMessage& error) {
    fail(ErrorCode::invalid_argument, error.what());
}

}  // namespace

constinit const Reader messages{"message", seeds, read_message};

}  // namespace backplane::fuzz
