#include "import/normalize.hpp"

#include <unordered_map>
#include <unordered_set>

#include "import/inlined_size.hpp"
#include "import/iteration_forms.hpp"
#include "import/messages.hpp"
#include "import/node_order.hpp"
#include "support/limits.hpp"

namespace backplane::core {
namespace {

constexpr std::string_view undefined = "is not an input, an initializer or the output of a node";

/// The graph or function whose nodes are being read.
struct Frame {
    const Frame* outer = nullptr;  ///< Whose names it can read. A function has none.
    const Opsets* opsets = nullptr;
    const SourceAttributes* arguments = nullptr;  ///< Of the function that it is or is in.
    std::string prefix;                           ///< For the names of nodes.
    std::string unnamed_prefix;                   ///< The same for those without one.
    std::size_t depth = 0;
    std::unordered_map<std::string, std::string> names;  ///< From its own to the model's.

    [[nodiscard]] const std::string* find(const std::string& name) const {
        if (const auto found = names.find(name); found != names.end()) return &found->second;
        return outer != nullptr ? outer->find(name) : nullptr;
    }
};

std::int64_t opset_in(const Opsets& opsets, std::string_view domain) {
    const auto found =
        std::ranges::find(opsets, domain, [](const auto& opset) { return canonical_domain(opset.first); });
    return found == opsets.end() ? 0 : found->second;
}

SourceNode alias(const Origin& origin, std::string from, std::string to, std::int64_t opset) {
    return {.name = origin.name,
            .op_type = "Identity",
            .inputs = {std::move(from)},
            .outputs = {std::move(to)},
            .opset = opset,
            .stands_for = origin.op};
}

void add_captures(const SourceGraph& body, std::set<std::string>& captures) {
    std::unordered_set<std::string_view> own{""};
    const auto read = [&](const std::string& name) {
        if (!own.contains(name)) captures.insert(name);
    };
    for (const Declaration& input : body.inputs) own.insert(input.name);
    for (const SourceNode& node : body.nodes) {
        std::ranges::for_each(node.inputs, read);
        std::ranges::for_each(node.captures, read);
        own.insert(node.outputs.begin(), node.outputs.end());
    }
    for (const Declaration& output : body.outputs) read(output.name);
}

class Normalizer {
public:
    explicit Normalizer(const SourceModel& model) : model_(model) {
        for (const SourceFunction& function : model.functions)
            functions_.try_emplace({canonical_domain(function.domain), function.name, function.overload},
                                   &function);
    }

    SourceModel run() && {
        expect_small_once_inlined(model_, functions_);
        SourceModel result{read_graph(model_, {.opsets = &model_.opsets}), model_.opsets};
        result.initializers = std::move(initializers_);
        return result;
    }

private:
    /// Functions that call each other can make a model of any size from a few bytes.
    void count_copy(const Frame& frame, std::size_t bytes) {
        if (frame.arguments != nullptr) inlined_bytes_ += bytes;
        if (inlined_bytes_ <= most_inlined_bytes) return;
        fail(ErrorCode::unsupported, "the model's functions expand to more than ", most_inlined_bytes,
             " bytes of names and attributes");
    }

    /// The outermost graph comes first, so its names stay as they are.
    std::string unique(const std::string& wanted) {
        std::string name = wanted;
        while (!taken_.insert(name).second) name = concatenate(wanted, '#', ++renamings_);
        return name;
    }

    const std::string& define(Frame& frame, const std::string& name, std::optional<std::string> as = {}) {
        const auto [entry, is_new] = frame.names.try_emplace(name);
        expect(is_new, "tensor '", name, "' is defined twice");
        count_copy(frame, sizeof(std::string) + frame.prefix.size() + name.size());
        return entry->second = as ? std::move(*as) : unique(frame.prefix + name);
    }

    SourceGraph read_graph(const SourceGraph& graph, Frame frame) {
        SourceGraph result{graph.inputs, graph.outputs};
        for (Declaration& input : result.inputs) input.name = define(frame, input.name);
        for (const auto& [name, tensor] : graph.initializers)
            initializers_.emplace(define(frame, name), tensor);
        read_nodes(graph.nodes, frame, {}, result.nodes);
        for (Declaration& output : result.outputs) {
            const std::string* name = frame.find(output.name);
            expect(name != nullptr, "output '", output.name, "' ", undefined);
            output.name = *name;
        }
        result.nodes = in_topological_order(std::move(result.nodes));
        return result;
    }

    /// `results` has the model's names for those of the frame's own that are settled already.
    void read_nodes(const std::vector<SourceNode>& nodes, Frame& frame,
                    const std::map<std::string, std::string>& results, std::vector<SourceNode>& into) {
        expect_shallow(frame.depth);
        std::vector<SourceNode> spelt;
        for (std::size_t position = 0; position < nodes.size(); ++position) {
            SourceNode node = in_context(nodes[position], position, frame);
            count_copy(frame, copied_bytes(node));
            if (function_of(node) != nullptr) {
                spelt.push_back(std::move(node));
            } else {
                concerning(origin_of(node), [&] { spell_with_loops(std::move(node), renamings_, spelt); });
            }
        }
        for (const SourceNode& node : spelt) {
            for (const std::string& output : node.outputs) {
                const auto result = results.find(output);
                if (output.empty()) continue;
                define(frame, output, result != results.end() ? std::optional(result->second) : std::nullopt);
            }
        }
        for (SourceNode& node : spelt) {
            rename(node, frame);
            count_copy(frame, copied_bytes(node));
            if (const SourceFunction* function = function_of(node)) {
                inline_call(node, *function, frame, into);
            } else {
                read_bodies(node, frame);
                into.push_back(std::move(node));
            }
        }
    }

    /// With its name, its opset and the attributes that it refers to.
    SourceNode in_context(SourceNode node, std::size_t position, const Frame& frame) {
        if (!node.stands_for.empty()) return node;
        expect_few_nodes(++node_count_);
        node.name =
            (node.name.empty() ? frame.unnamed_prefix : frame.prefix) + origin_of(node, position).name;
        node.domain = std::string(canonical_domain(node.domain));
        if (node.name.size() > longest_node_name)
            fail(ErrorCode::unsupported, "the name of a node has more than ", longest_node_name, " bytes");
        node.opset = opset_in(*frame.opsets, node.domain);
        if (node.opset == 0) node.opset = opset_in(model_.opsets, node.domain);
        for (auto& [name, value] : std::exchange(node.attributes, {})) {
            const auto* reference = std::get_if<AttributeReference>(&value);
            if (reference == nullptr || frame.arguments == nullptr) {
                node.attributes.emplace(name, std::move(value));
            } else if (const auto given = frame.arguments->find(reference->name);
                       given != frame.arguments->end()) {
                node.attributes.emplace(name, given->second);
            }
        }
        return node;
    }

    static void rename(SourceNode& node, const Frame& frame) {
        for (auto* names : {&node.inputs, &node.outputs}) {
            for (std::string& name : *names) {
                if (name.empty()) continue;
                const std::string* found = frame.find(name);
                expect(found != nullptr, origin_of(node), " reads '", name, "', which ", undefined);
                name = *found;
            }
        }
    }

    void read_bodies(SourceNode& node, const Frame& frame) {
        std::set<std::string> captures;
        for (auto& [attribute, value] : node.attributes) {
            Body* body = std::get_if<Body>(&value);
            if (body == nullptr) continue;
            SourceGraph graph =
                read_graph(**body, {&frame, frame.opsets, frame.arguments, frame.prefix,
                                    concatenate(node.name, '/', attribute, '/'), frame.depth + 1});
            if (node.domain.empty() && node.op_type == "If") end_with_outputs_of(node, graph);
            add_captures(graph, captures);
            *body = std::make_shared<const SourceGraph>(std::move(graph));
        }
        node.captures.assign(captures.begin(), captures.end());
    }

    void end_with_outputs_of(SourceNode& node, SourceGraph& branch) {
        expect(branch.inputs.empty(), origin_of(node), ": a branch cannot have inputs");
        expect(branch.outputs.size() == node.outputs.size(), origin_of(node), " has ", node.outputs.size(),
               " outputs, but a branch has ", branch.outputs.size());
        for (std::size_t index = 0; index < node.outputs.size(); ++index) {
            std::string& output = node.outputs[index];
            if (output.empty()) output = unique("unused");
            branch.nodes.push_back(alias(origin_of(node), std::exchange(branch.outputs[index].name, output),
                                         output, node.opset));
        }
    }

    [[nodiscard]] const SourceFunction* function_of(const SourceNode& node) const {
        const auto found = functions_.find({node.domain, node.op_type, node.overload});
        return found == functions_.end() || !node.stands_for.empty() ? nullptr : found->second;
    }

    void inline_call(const SourceNode& call, const SourceFunction& function, const Frame& caller,
                     std::vector<SourceNode>& into) {
        expect(call.inputs.size() <= function.inputs.size() && call.outputs.size() <= function.outputs.size(),
               origin_of(call), " has ", call.inputs.size(), " inputs and ", call.outputs.size(),
               " outputs, but the function has ", function.inputs.size(), " and ", function.outputs.size());
        SourceAttributes arguments = call.attributes;
        arguments.insert(function.defaults.begin(), function.defaults.end());
        Frame frame{nullptr,         &function.opsets, &arguments,
                    call.name + '/', call.name + '/',  caller.depth + 1};
        count_copy(frame, copied_bytes(arguments));
        for (std::size_t index = 0; index < function.inputs.size(); ++index)
            define(frame, function.inputs[index].name, index < call.inputs.size() ? call.inputs[index] : "");
        std::map<std::string, std::string> results;
        for (std::size_t index = 0; index < call.outputs.size(); ++index) {
            if (!call.outputs[index].empty())
                results.emplace(function.outputs[index].name, call.outputs[index]);
        }
        read_nodes(function.nodes, frame, results, into);
        for (std::size_t index = 0; index < call.outputs.size(); ++index) {
            const std::string* result = frame.find(function.outputs[index].name);
            expect(result != nullptr, origin_of(call), ": the function does not compute its output '",
                   function.outputs[index].name, "'");
            if (call.outputs[index].empty() || *result == call.outputs[index]) continue;
            into.push_back(alias(origin_of(call), *result, call.outputs[index], 1));
        }
    }

    const SourceModel& model_;
    Functions functions_;
    decltype(SourceGraph::initializers) initializers_;
    std::unordered_set<std::string> taken_;
    std::size_t renamings_ = 0;
    std::size_t node_count_ = 0;
    std::size_t inlined_bytes_ = 0;
};

}  // namespace

SourceModel normalize(const SourceModel& model) {
    return Normalizer(model).run();
}

void for_each_within(const SourceNode& node, const std::function<void(const SourceNode&)>& visit) {
    visit(node);
    for (const auto& attribute : node.attributes) {
        if (const Body* body = std::get_if<Body>(&attribute.second)) {
            for (const SourceNode& inner : (*body)->nodes) for_each_within(inner, visit);
        }
    }
}

}  // namespace backplane::core
