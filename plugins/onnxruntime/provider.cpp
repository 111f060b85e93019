#include "provider.hpp"

#include "context_nodes.hpp"
#include "graph_reader.hpp"

namespace backplane::ort {
namespace {

void fuse(const std::vector<const OrtNode*>& nodes, OrtEpGraphSupportInfo* claims) {
    const OrtNodeFusionOptions options{.ort_version_supported = ORT_API_VERSION,
                                       .drop_constant_initializers = true};
    Ort::ThrowOnError(
        Ort::GetEpApi().EpGraphSupportInfo_AddNodesToFuse(claims, nodes.data(), nodes.size(), &options));
}

bool is_control_flow(const Ort::ConstNode& node) {
    const std::string op = node.GetOperatorType();
    return op == "If" || op == "Loop" || op == "Scan";
}

/// ONNX Runtime may yet inline such a function, as it does SequenceMap, and cannot copy a fused node then.
bool may_be_a_function(const Ort::ConstNode& owner) {
    return !is_control_flow(owner) && owner.GetDomain() != "com.microsoft";
}

void log_declined(const GraphOnOffer& offer, const SupportReport& report) {
    for (std::size_t position = 0; position < report.nodes.size(); ++position) {
        const NodeSupport& node = report.nodes[position];
        if (node.supported || is_taken(offer.nodes[position]) || is_own_context_node(offer.nodes[position]))
            continue;
        const auto withheld = offer.withheld.find(position);
        log(LogLevel::info, concatenate("leaving node '", node.name, "' (", node.op, ") to ONNX Runtime: ",
                                        withheld != offer.withheld.end() ? withheld->second : node.reason));
    }
}

std::vector<std::size_t> positions_in(const std::vector<Ort::ConstValueInfo>& values,
                                      const std::vector<std::string>& wanted) {
    std::map<std::string, std::size_t> known;
    for (std::size_t position = 0; std::string& name : names_of(values))
        known.emplace(std::move(name), position++);
    std::vector<std::size_t> positions;
    positions.reserve(wanted.size());
    for (const std::string& name : wanted) {
        const auto found = known.find(name);
        if (found == known.end())
            fail(ErrorCode::invalid_model, "ONNX Runtime's fused node lacks '", name, "'");
        positions.push_back(found->second);
    }
    return positions;
}

}  // namespace

Provider::Provider(Session session) : OrtEp{}, session_(std::move(session)) {
    ort_version_supported = ORT_API_VERSION;
    GetName = [](const OrtEp*) noexcept { return provider_name; };
    GetCapability = [](OrtEp* self, const OrtGraph* graph, OrtEpGraphSupportInfo* claims) noexcept {
        return as_status([&] { static_cast<Provider*>(self)->claim(Ort::ConstGraph(graph), claims); });
    };
    Compile = [](OrtEp* self, const OrtGraph** graphs, const OrtNode** fused, std::size_t count,
                 OrtNodeComputeInfo** subgraphs, OrtNode** context_nodes) noexcept {
        return as_status([&] {
            for (std::size_t index = 0; index < count; ++index) {
                subgraphs[index] = static_cast<Provider*>(self)
                                       ->compile(Ort::ConstGraph(graphs[index]), Ort::ConstNode(fused[index]),
                                                 context_nodes[index])
                                       .release();
            }
        });
    };
    ReleaseNodeComputeInfos = [](OrtEp*, OrtNodeComputeInfo** subgraphs, std::size_t count) noexcept {
        for (std::size_t index = 0; index < count; ++index) delete static_cast<Subgraph*>(subgraphs[index]);
    };
    // ONNX Runtime only logs a failure of `GetCapability`, and then runs the model itself.
    check_options();
}

void Provider::check_options() const try {
    std::ignore = ask(ModelBuilder(0), {});
} catch (const Error& error) {
    const std::string suggestion = suggestion_for_keys(session_.options);
    if (error.code() != ErrorCode::unsupported || suggestion.empty()) throw;
    fail(error.code(), error.what(), '.', suggestion);
}

SupportReport Provider::ask(const ModelBuilder& builder, std::vector<std::size_t> withheld) const {
    return support_of(session_.runtime, builder, {std::move(withheld), true}, session_.options.placement,
                      session_.options.compilation);
}

void Provider::claim(const Ort::ConstGraph& graph, OrtEpGraphSupportInfo* claims) const {
    const LoggingTo logging(session_.logger);
    const Ort::ConstNode owner = graph.GetParentNode();
    if (owner != nullptr && may_be_a_function(owner)) return;
    const GraphOnOffer offer = read_offer(graph);
    std::vector<std::size_t> withheld;
    withheld.reserve(offer.withheld.size());
    for (const auto& entry : offer.withheld) withheld.push_back(entry.first);
    const SupportReport report = ask(offer.builder, std::move(withheld));
    // A body is offered before its owner, which could no longer be taken whole.
    if (owner != nullptr && is_control_flow(owner) &&
        std::ranges::all_of(report.nodes, &NodeSupport::supported))
        return;

    log_declined(offer, report);
    for (const Ort::ConstNode& node : offer.nodes) {
        if (is_own_context_node(node) && !is_taken(node)) fuse({node}, claims);
    }
    for (const NodeGroup& group : report.groups) {
        std::vector<const OrtNode*> nodes;
        nodes.reserve(group.nodes.size());
        for (const std::uint64_t position : group.nodes) nodes.push_back(offer.nodes[position]);
        if (!group.outputs.empty()) fuse(nodes, claims);
    }
}

std::unique_ptr<Subgraph> Provider::compile(const Ort::ConstGraph& graph, const Ort::ConstNode& fused,
                                            OrtNode*& context_node) const {
    const LoggingTo logging(session_.logger);
    const ContextOptions& context = session_.options.context;
    const Ort::ConstNode first = graph.GetNodes().front();
    const bool is_compiled = is_own_context_node(first);
    Model model = is_compiled ? load_context_node(graph, first, context) : read_model(graph);

    const std::vector<std::string> inputs =
        is_compiled ? names_of(first.GetInputs()) : names_of(model.inputs());
    const std::vector<std::string> outputs =
        is_compiled ? names_of(first.GetOutputs()) : names_of(model.outputs());
    if (inputs.size() != model.inputs().size() || outputs.size() != model.outputs().size())
        fail(ErrorCode::invalid_model, "node '", first.GetName(), "' does not fit its compiled file");
    Positions positions{positions_in(fused.GetInputs(), inputs), positions_in(fused.GetOutputs(), outputs)};

    if (context.is_writing) {
        WrittenContext written = write_context_node(session_, graph, model, fused.GetName());
        model = written.model;
        context_node = written.node.release();
    }
    auto subgraph = std::make_unique<Subgraph>(session_, model, std::move(positions));
    // The target may be another machine's.
    if (!context.is_writing) subgraph->compile();
    return subgraph;
}

}  // namespace backplane::ort
