#include "verify/saved_case.hpp"

#include <backplane/graph/text.hpp>
#include <backplane/precision_names.hpp>

#include "import/tensor_file.hpp"
#include "passes/custom_nodes.hpp"
#include "passes/decompose.hpp"
#include "support/whole_file.hpp"
#include "verify/onnx_writer.hpp"
#include "verify/rounding.hpp"

namespace backplane::core {
namespace {

namespace fs = std::filesystem;

/// A symbol stays where ONNX can express it, since a fault may be in the code for any size.
Graph with_onnx_dimensions(Graph graph, const SymbolValues& symbols) {
    graph.requirements.clear();
    std::set<std::string> in_expressions;
    for_each_dim(graph, [&](const Dim& dim) {
        if (dim.as_symbol() == nullptr) collect_symbols(dim, in_expressions);
    });
    Substitution fixed(symbols.begin(), symbols.end());
    for (const ValueId input : graph.inputs) {
        for (const Dim& dim : graph.shape(input)) {
            const std::string* name = dim.as_symbol();
            if (name != nullptr && !in_expressions.contains(*name)) fixed.erase(*name);
        }
    }
    for_each_dim(graph, [&](Dim& dim) { dim = substitute(dim, fixed); });
    return graph;
}

/// No model can name a node that a rule has made. The rule makes it again when the case is replayed.
Graph with_rules_undone(Graph graph) {
    for (;;) {
        std::vector<bool> is_fused;
        is_fused.reserve(graph.nodes.size());
        for (const Node& node : graph.nodes) is_fused.push_back(!rule_of(node).empty());
        if (std::ranges::count(is_fused, true) == 0) return graph;
        graph = decompose(graph, is_fused);
    }
}

std::string shell_word(const std::string& text) {
    const auto is_plain = [](char character) {
        return std::isalnum(character, std::locale::classic()) ||
               std::string_view("_-=:.,/").find(character) != std::string_view::npos;
    };
    if (std::ranges::all_of(text, is_plain)) return text;
    std::string word = "'";
    for (const char character : text) word += character == '\'' ? "'\\''" : std::string(1, character);
    return word + "'";
}

std::string flags_of(const CompilationOptions& options) {
    std::string flags = concatenate("-O", options.optimization_level);
    if (options.aggressive) flags += " --aggressive";
    if (options.precision != Precision::model)
        flags += concatenate(" --precision ", precision_name(options.precision));
    for (const auto& [key, value] : options.provider_options) {
        flags += " --option " + shell_word(concatenate(key, '=', value));
    }
    return flags;
}

std::string facts_of(const Suspect& device) {
    const auto list = [](const std::vector<std::string>& items) {
        return items.empty() ? "" : list_text(items);
    };
    const HardwareDevice& details = device.details;
    const std::initializer_list<std::pair<const char*, std::string>> facts = {
        {"Backplane", BACKPLANE_VERSION},
        {"Device", details.id},
        {"Name", details.name},
        {"Vendor", details.vendor},
        {"Architecture", details.capability.architecture},
        {"Driver", details.driver_version},
        {"Firmware", details.firmware_version},
        {"Options", flags_of(device.options)},
        {"Flags", list(device.options.flags)},
        {"Defines", list(device.options.defines)},
        {"Include paths", list(device.options.include_paths)}};
    std::string text;
    for (const auto& [name, value] : facts) {
        if (!value.empty()) text += concatenate("- ", name, ": ", value, '\n');
    }
    return text;
}

std::string readme_of(const Suspect& device, const Fault& fault, const Graph& graph,
                      const std::string& summary) {
    const double allowed = allowance_for(fault.expected[fault.output], device.options);
    const std::string tolerance = concatenate(" --rtol 0 --atol ", allowed);
    return concatenate("# A wrong result on ", device.details.id, "\n\nFound by verifying: ", summary,
                       ".\n\n", facts_of(device),
                       "\nThe expected outputs are those of the `reference` device. To replay the case, run "
                       "these in this folder:\n\n```sh\nbackplane check . --device ",
                       shell_word(device.details.id), " --no-fallback ", flags_of(device.options), tolerance,
                       "\nbackplane check . --device reference", tolerance,
                       "\n```\n\n`model.onnx` holds this, in Backplane's own operations:\n\n```\n",
                       to_text(graph), "```\n");
}

/// They have no names, so `check` matches them by number.
void write_tensors(const fs::path& data_set, const char* kind, const HostTensors& tensors) {
    for (std::size_t i = 0; i < tensors.size(); ++i) {
        const auto& [element, sizes, elements] = tensors[i];
        write_tensor_file(data_set / concatenate(kind, '_', i, ".pb"),
                          {{}, {{element, Shape(sizes.begin(), sizes.end())}, elements}});
    }
}

}  // namespace

void save_case(const fs::path& folder, const Suspect& device, const Fault& fault,
               const std::string& summary) {
    const Graph graph = with_onnx_dimensions(with_rules_undone(fault.graph), fault.symbols);
    const std::string model = serialize_as_onnx(graph);
    const fs::path data_set = folder / "test_data_set_0";
    std::error_code failure;
    fs::create_directories(folder, failure);
    // Only one of several writers gets to create the data set.
    const bool is_ours = !failure && fs::is_empty(folder, failure) && fs::create_directory(data_set, failure);
    if (!is_ours) {
        fail(ErrorCode::io_failed, "cannot use the folder '", folder.string(),
             "': ", failure ? failure.message() : "it is not empty");
    }
    write_whole_file(folder / "model.onnx", {model});
    write_tensors(data_set, "input", fault.inputs);
    write_tensors(data_set, "output", fault.expected);
    write_whole_file(folder / "README.md", {readme_of(device, fault, graph, summary)});
}

}  // namespace backplane::core
