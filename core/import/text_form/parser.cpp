#include "import/text_form/parser.hpp"

#include "import/text_form/types.hpp"

namespace backplane::core::text_form {
namespace {

constexpr auto header_keys =
    std::to_array<std::string_view>({"ir_version", "opset_import", "producer_name", "producer_version",
                                     "domain", "model_version", "doc_string", "metadata_props", "overload"});

bool is_header_key(const Token& token) {
    return std::ranges::count(header_keys, token.spelling) > 0;
}

/// What matters of the part in angle brackets before a model or a function.
struct Header {
    Opsets opsets;
    std::string domain;
    std::string overload;
};

/// Each method reads the rule of the grammar that its comment shows. Parts in {braces} may be left out.
class Parser {
public:
    Parser(std::string_view content, ExternalData data)
        : scanner_(content), external_data_(std::move(data)) {}

    /// header graph {function...}
    SourceModel read_model() {
        const Token start = scanner_.next();
        Opsets opsets = read_header().opsets;
        if (opsets.empty()) {
            scanner_.fail_at(start, ErrorCode::invalid_model,
                             "the model names no opset. Start it with <opset_import: [\"\" : 21]>");
        }
        SourceModel model{read_graph(), std::move(opsets)};
        while (scanner_.next().kind != Token::Kind::end) model.functions.push_back(read_function());
        return model;
    }

private:
    /// {< key: value, ... >}
    Header read_header() {
        Header header;
        if (!scanner_.next().is("<")) return header;
        scanner_.list("<", ">", [&] {
            if (!is_header_key(scanner_.next())) scanner_.fail_expecting("a key such as opset_import");
            const Token key = scanner_.take();
            scanner_.require(":");
            if (key.is("opset_import")) {
                header.opsets = read_opsets();
            } else if (key.is("metadata_props")) {
                read_entries(scanner_);
            } else if (key.is("ir_version") || key.is("model_version")) {
                scanner_.number<std::int64_t>();
            } else {
                const std::string value = scanner_.quoted();
                if (key.is("domain")) header.domain = domain_named(value);
                if (key.is("overload")) header.overload = value;
            }
        });
        return header;
    }

    /// [ "domain" : version, ... ]
    Opsets read_opsets() {
        Opsets opsets;
        scanner_.list("[", "]", [&] {
            const std::string domain = domain_named(scanner_.quoted());
            scanner_.require(":");
            opsets[domain] = scanner_.number<std::int64_t>();
        });
        return opsets;
    }

    /// name {(value, ...)} => (value, ...) {<value, ...>} nodes
    SourceGraph read_graph() {
        if (depth_ > deepest_graph) scanner_.at(scanner_.next(), refuse_nesting);
        ++depth_;
        SourceGraph graph;
        scanner_.name("the name of a graph");
        if (scanner_.next().is("(")) scanner_.list("(", ")", [&] { read_value(&graph, &graph.inputs); });
        scanner_.require("=>");
        scanner_.list("(", ")", [&] { read_value(nullptr, &graph.outputs); });
        if (scanner_.next().is("<")) scanner_.list("<", ">", [&] { read_value(&graph, nullptr); });
        std::erase_if(graph.inputs,
                      [&](const Declaration& input) { return graph.initializers.contains(input.name); });
        graph.nodes = read_nodes();
        --depth_;
        return graph;
    }

    /// {type} name {= elements}
    /// With elements, it becomes an initializer of `graph`; without, one of `declarations`. Either may be
    /// null.
    void read_value(SourceGraph* graph, std::vector<Declaration>* declarations) {
        const WrittenType type =
            is_at_typed_name(scanner_) ? read_type(scanner_) : WrittenType{scanner_.next()};
        const std::string name = scanner_.name("a name");
        if (graph != nullptr && scanner_.accept("=")) {
            graph->initializers[name] = read_tensor(scanner_, type, external_data_);
        } else if (declarations != nullptr) {
            declarations->push_back(declare(scanner_, type, name));
        }
    }

    /// header name {<attribute or its name, ...>} (value, ...) => (value, ...) {<value, ...>} nodes
    SourceFunction read_function() {
        Header header = read_header();
        SourceFunction function;
        function.opsets = std::move(header.opsets);
        function.domain = std::move(header.domain);
        function.overload = std::move(header.overload);
        function.name = scanner_.name("the name of a function");
        if (scanner_.next().is("<")) {
            scanner_.list("<", ">", [&] {
                const std::string name = scanner_.name("the name of an attribute");
                if (scanner_.next().is(":") || scanner_.next().is("="))
                    function.defaults[name] = read_attribute();
            });
        }
        function.inputs = read_parameters("(", ")");
        scanner_.require("=>");
        function.outputs = read_parameters("(", ")");
        if (scanner_.next().is("<")) read_parameters("<", ">");
        function.nodes = read_nodes();
        return function;
    }

    /// A function's values keep only their names.
    std::vector<Declaration> read_parameters(std::string_view opener, std::string_view closer) {
        std::vector<Declaration> parameters;
        scanner_.list(opener, closer, [&] {
            if (is_at_typed_name(scanner_)) read_type(scanner_);
            parameters.push_back({scanner_.name("a name")});
        });
        return parameters;
    }

    std::vector<SourceNode> read_nodes() {
        std::vector<SourceNode> nodes;
        scanner_.require("{");
        while (!scanner_.accept("}")) {
            expect_few_nodes(++node_count_);
            nodes.push_back(read_node());
        }
        return nodes;
    }

    /// {[name]} names = {domain.}operator{:overload} {attributes} (names) {attributes}
    SourceNode read_node() {
        SourceNode node;
        if (scanner_.accept("[")) {
            if (!scanner_.next().is("]")) node.name = scanner_.name("the name of a node");
            scanner_.require("]");
        }
        node.outputs = read_names();
        if (!scanner_.accept("="))
            scanner_.fail_expecting(node.outputs.empty() ? "a node or '}'" : "',' or '='");
        std::string domain;
        node.op_type = scanner_.word("an operator");
        while (scanner_.accept(".")) {
            domain += (domain.empty() ? "" : ".") + node.op_type;
            node.op_type = scanner_.word("an operator");
        }
        node.domain = domain_named(domain);
        if (scanner_.accept(":")) node.overload = scanner_.word("the name of an overload");
        read_attributes(node.attributes);
        scanner_.require("(");
        node.inputs = read_names();
        if (!scanner_.accept(")")) scanner_.fail_expecting("',' or ')'");
        read_attributes(node.attributes);
        return node;
    }

    /// An omitted operand is "", or nothing before a comma.
    std::vector<std::string> read_names() {
        std::vector<std::string> names;
        while (scanner_.next().is_name() || scanner_.next().is(",")) {
            names.push_back(scanner_.next().is(",") ? "" : scanner_.name("a name"));
            if (!scanner_.accept(",")) break;
        }
        return names;
    }

    /// {< name attribute, ... >}
    void read_attributes(SourceAttributes& attributes) {
        if (!scanner_.next().is("<")) return;
        scanner_.list("<", ">", [&] {
            const std::string name(scanner_.word("the name of an attribute"));
            attributes[name] = read_attribute();
        });
    }

    /// {: kind} = value, where the value may be a list or @name
    SourceAttribute read_attribute() {
        const bool says_kind = scanner_.accept(":");
        const Token start = scanner_.next();
        std::string_view kind = says_kind ? scanner_.word("the type of an attribute") : "";
        scanner_.require("=");
        if (scanner_.accept("@")) return AttributeReference{scanner_.name("the name of an attribute")};
        if (!says_kind) kind = scanner_.next().is("[") ? kind_of_list() : kind_of_value();

        if (kind == "int") return scanner_.number<std::int64_t>();
        if (kind == "float") return static_cast<double>(scanner_.number<float>());
        if (kind == "string") return scanner_.quoted();
        if (kind == "ints") return read_list<std::int64_t>([&] { return scanner_.number<std::int64_t>(); });
        if (kind == "floats") return read_list<double>([&] { return scanner_.number<float>(); });
        if (kind == "strings") return read_list<std::string>([&] { return scanner_.quoted(); });
        if (kind == "graph") return std::make_shared<const SourceGraph>(read_graph());
        if (kind == "tensor" || kind == "type_proto") return read_tensor_or_type(kind == "tensor");
        scanner_.fail_at(start, ErrorCode::unsupported,
                         concatenate("attributes of type '", kind, "' are not supported"));
    }

    [[nodiscard]] std::string_view kind_of_value() const {
        const Token& first = scanner_.next();
        if (first.is_integer()) return "int";
        if (first.is_real() || first.kind == Token::Kind::number) return "float";
        if (first.kind == Token::Kind::quoted) return scanner_.after_next().is("(") ? "graph" : "string";
        if (first.kind != Token::Kind::word) scanner_.fail_expecting("the value of an attribute");
        if (!names_a_type(first)) return "graph";
        Scanner ahead = scanner_;
        read_type(ahead);
        return ahead.next().is(",") || ahead.next().is(">") ? "type_proto" : "tensor";
    }

    [[nodiscard]] std::string_view kind_of_list() const {
        Scanner ahead = scanner_;
        ahead.take();
        if (ahead.next().is("]")) {
            scanner_.fail_at(scanner_.next(), ErrorCode::invalid_model,
                             "an empty list must say its type, as in 'axes: ints = []'");
        }
        if (ahead.next().kind == Token::Kind::quoted) return "strings";
        if (ahead.next().kind == Token::Kind::word && !ahead.next().is_real()) {
            ahead.fail_at(ahead.next(), ErrorCode::unsupported, no_other_lists);
        }
        while (ahead.next().is_integer() || ahead.next().is(",")) ahead.take();
        return ahead.next().is_real() ? "floats" : "ints";
    }

    template <typename Item>
    std::vector<Item> read_list(const auto& read_item) {
        std::vector<Item> items;
        scanner_.list("[", "]", [&] { items.push_back(read_item()); });
        return items;
    }

    /// type {name} {=} elements, or a type alone, which stands for ONNX's number of its elements
    SourceAttribute read_tensor_or_type(bool is_tensor) {
        const WrittenType type = read_type(scanner_);
        if (!is_tensor) {
            if (!type.refusal.empty()) scanner_.fail_at(type.start, ErrorCode::unsupported, type.refusal);
            return type.element;
        }
        if (scanner_.next().is_name()) scanner_.take();
        scanner_.accept("=");
        return read_tensor(scanner_, type, external_data_);
    }

    Scanner scanner_;
    ExternalData external_data_;
    int depth_ = 0;
    std::size_t node_count_ = 0;
};

}  // namespace

bool looks_like_a_model(std::string_view content) {
    Scanner scanner(content);
    if (scanner.accept("<")) return is_header_key(scanner.next());
    return scanner.next().is_name() && scanner.after_next().is("(") &&
           content.find("=>") != std::string_view::npos;
}

SourceModel parse_model(std::string_view content, const ExternalData& data) {
    return Parser(content, data).read_model();
}

}  // namespace backplane::core::text_form
