#pragma once

#include <cstring>

#include <backplane/graph/flat_layout.hpp>
#include <backplane/graph/flat_weight.hpp>
#include <backplane/graph/operations.hpp>

namespace backplane {

namespace detail {

template <typename... Parts>
void expect_flat(bool condition, const Parts&... problem) {
    if (!condition) fail(ErrorCode::invalid_model, "the flat graph is corrupt: ", problem...);
}

/// Gives checked copies of a blob's entries, so the blob needs no alignment.
class FlatBlob {
public:
    explicit FlatBlob(std::span<const std::byte> bytes) : bytes_(bytes) {
        expect_flat(bytes.size() >= sizeof(bp_flat_header), "it is shorter than its header");
        const auto header = copy_at<bp_flat_header>(0);
        expect_flat(header.magic == BP_FLAT_MAGIC, "it does not start with \"BPGF\"");
        if (header.version != BP_FLAT_VERSION) {
            fail(ErrorCode::incompatible_version, "the flat graph has version ", header.version,
                 ", but only version ", BP_FLAT_VERSION, " can be read");
        }
        expect_flat(header.size == bytes.size(), "it has ", bytes.size(), " bytes instead of ", header.size);
        expect_flat(header.section_count >= BP_SECTION_COUNT &&
                        sizeof(header) + (header.section_count * sizeof(bp_flat_section)) <= bytes.size(),
                    "its table of sections is incomplete");
        table_ = copy_at<decltype(table_)>(sizeof(header));
        flat::for_each_section([&]<typename Entry>(FlatSection<Entry> section) {
            const bp_flat_section& place = table_.at(section.index);
            expect_flat(place.stride >= sizeof(Entry) && place.offset % 8 == 0 &&
                            place.offset + (std::uint64_t{place.count} * place.stride) <= bytes.size(),
                        "its section of ", section.name, " does not fit");
        });
        expect_flat(table_[BP_SECTION_TEXT].stride == 1, "its text has gaps");
    }

    template <typename Entry>
    [[nodiscard]] std::vector<Entry> entries(FlatSection<Entry> section, bp_flat_range range) const {
        const bp_flat_section& place = table_.at(section.index);
        expect_flat(std::uint64_t{range.first} + range.count <= place.count, "an index lies outside its ",
                    section.name);
        std::vector<Entry> copies(range.count);
        for (std::size_t i = 0; i < copies.size(); ++i) {
            copies[i] = copy_at<Entry>(place.offset + ((range.first + i) * place.stride));
        }
        return copies;
    }

    template <typename Entry>
    [[nodiscard]] std::vector<Entry> entries(FlatSection<Entry> section) const {
        return entries(section, {0, table_.at(section.index).count});
    }

    template <typename Entry>
    [[nodiscard]] Entry entry(FlatSection<Entry> section, std::uint32_t index) const {
        return entries(section, {index, 1}).front();
    }

    [[nodiscard]] std::string text(bp_flat_range range) const {
        const bp_flat_section& place = table_[BP_SECTION_TEXT];
        const std::uint64_t end = std::uint64_t{range.first} + range.count;
        expect_flat(end < place.count && bytes_[place.offset + end] == std::byte{0}, "a string does not end");
        return {static_cast<const char*>(static_cast<const void*>(&bytes_[place.offset + range.first])),
                range.count};
    }

private:
    template <typename T>
    [[nodiscard]] T copy_at(std::size_t offset) const {
        T copy;
        std::memcpy(&copy, bytes_.data() + offset, sizeof(T));
        return copy;
    }

    std::span<const std::byte> bytes_;
    std::array<bp_flat_section, BP_SECTION_COUNT> table_{};
};

/// A few shared entries can stand for a huge polynomial, so its size is known before it is built.
struct FlatExpression {
    Dim dim;
    std::uint64_t written_size = 1;
    std::uint32_t depth = 0;

    [[nodiscard]] std::uint64_t term_count() const {
        return dim.terms().size() + (dim.offset() != 0 ? 1 : 0);
    }
};

inline FlatExpression combine_flat(std::uint32_t kind, const FlatExpression& left,
                                   const FlatExpression& right) {
    FlatExpression result{0, left.written_size + right.written_size, std::max(left.depth, right.depth)};
    std::uint64_t terms = left.term_count() + right.term_count();
    if (kind == BP_EXPRESSION_MUL) {
        result.written_size =
            1 + (left.written_size * right.term_count()) + (right.written_size * left.term_count());
        terms = left.term_count() * right.term_count();
    }
    expect_flat(result.written_size <= (1U << 22U) && terms <= 4096 && result.depth < 1024,
                "an expression is too large");
    if (kind == BP_EXPRESSION_ADD || kind == BP_EXPRESSION_MUL) {
        result.dim = kind == BP_EXPRESSION_ADD ? left.dim + right.dim : left.dim * right.dim;
        return result;
    }
    expect_flat(kind <= BP_EXPRESSION_MAX, "an expression has the unknown kind ", kind);
    constexpr std::array atoms{Dim::Atom::Kind::floor_div, Dim::Atom::Kind::min, Dim::Atom::Kind::max};
    result.dim = Dim(Dim::Atom{atoms.at(kind - BP_EXPRESSION_FLOOR_DIV), {}, left.dim, right.dim});
    if (left.dim.is_constant() && right.dim.is_constant()) result.dim = evaluate(result.dim, {});
    ++result.depth;
    return result;
}

class FlatReader {
public:
    FlatReader(std::span<const std::byte> bytes, std::span<const Weight> weights)
        : blob_(bytes), weights_(weights), regions_(blob_.entries(flat::regions)), taken_(regions_.size()) {
        const auto has_size = [](const Weight& weight, std::uint64_t size) {
            return weight && weight->bytes().size() == size;
        };
        expect_flat(std::ranges::equal(weights, blob_.entries(flat::weight_sizes), has_size),
                    "it was written with other weights");
        for (const bp_flat_range name : blob_.entries(flat::symbols)) symbols_.push_back(blob_.text(name));
        for (const bp_flat_expression& entry : blob_.entries(flat::expressions)) {
            expressions_.push_back(expression(entry));
        }
    }

    Graph read() {
        Graph graph = region(0, 0);
        expect_flat(symbols_of(graph) == symbols_, "its symbols are not those of its expressions, sorted");
        return graph;
    }

private:
    static constexpr int deepest_region = 100;

    /// The values of one region, and which of them the nodes so far can read.
    struct Scope {
        std::uint32_t first_value;
        std::vector<bool> defined;
    };

    template <typename Table>
    static const auto& at(const Table& table, std::uint64_t index, const char* what) {
        expect_flat(index < table.size(), what, " ", index, " does not exist where it is used");
        return table[index];
    }

    [[nodiscard]] FlatExpression expression(const bp_flat_expression& entry) const {
        if (entry.kind == BP_EXPRESSION_CONSTANT) return {entry.value};
        if (entry.kind == BP_EXPRESSION_SYMBOL) return {Dim::symbol(at(symbols_, entry.value, "symbol"))};
        return combine_flat(entry.kind, at(expressions_, entry.left, "expression"),
                            at(expressions_, entry.right, "expression"));
    }

    [[nodiscard]] Shape dims(bp_flat_range range) const {
        Shape list;
        for (const std::uint32_t index : blob_.entries(flat::indices, range)) {
            list.push_back(at(expressions_, index, "expression").dim);
        }
        return list;
    }

    [[nodiscard]] Weight weight(std::uint32_t index) const {
        return index == BP_FLAT_NONE ? nullptr : at(weights_, index, "weight");
    }

    /// `defines` says whether the list gives these values or reads them.
    std::vector<ValueId> value_list(bp_flat_range range, Scope& scope, bool defines) const {
        std::vector<ValueId> list = blob_.entries(flat::indices, range);
        for (ValueId& value : list) {
            value -= scope.first_value;
            expect_flat(value < scope.defined.size(), "a value lies outside its region");
            expect_flat(scope.defined[value] != defines, "value ", value, " is ",
                        defines ? "defined twice" : "read before it is defined");
            scope.defined[value] = true;
        }
        return list;
    }

    [[nodiscard]] Value value(const bp_flat_value& entry) const {
        Value result{{static_cast<DataType>(entry.element), dims(entry.shape)}, blob_.text(entry.name), {}};
        if (entry.quantization != BP_FLAT_NONE) {
            const bp_flat_quantization given = blob_.entry(flat::quantizations, entry.quantization);
            expect_flat(
                given.axis >= -1 && given.axis < std::ssize(result.type.shape) && given.block_size >= 0,
                "a quantisation does not fit its tensor");
            result.quantization = {weight(given.scales), weight(given.zero_points), given.axis,
                                   given.block_size};
        }
        return result;
    }

    [[nodiscard]] AttributeValue attribute(const bp_flat_attribute& entry) const {
        expect_flat(entry.kind > BP_FLAT_ATTRIBUTE_REAL || entry.items.count == 1,
                    "a number is not one item");
        switch (entry.kind) {
            case BP_FLAT_ATTRIBUTE_INTEGER: return blob_.entry(flat::integers, entry.items.first);
            case BP_FLAT_ATTRIBUTE_REAL: return blob_.entry(flat::reals, entry.items.first);
            case BP_FLAT_ATTRIBUTE_TEXT: return blob_.text(entry.items);
            case BP_FLAT_ATTRIBUTE_INTEGERS: return blob_.entries(flat::integers, entry.items);
            case BP_FLAT_ATTRIBUTE_REALS: return blob_.entries(flat::reals, entry.items);
            default:
                expect_flat(entry.kind == BP_FLAT_ATTRIBUTE_DIMS, "an attribute has the unknown kind ",
                            entry.kind);
                return dims(entry.items);
        }
    }

    Node node(const bp_flat_node& entry, Scope& scope, int depth) {
        Node result;
        std::string name = blob_.text(entry.operation);
        result.op = parse_op(name);
        if (result.op == Op::other) result.other_name = std::move(name);
        result.inputs = value_list(entry.inputs, scope, false);
        result.outputs = value_list(entry.outputs, scope, true);
        for (const bp_flat_attribute& given : blob_.entries(flat::attributes, entry.attributes)) {
            result.attributes.emplace(blob_.text(given.name), attribute(given));
        }
        for (const bp_flat_origin& origin : blob_.entries(flat::origins, entry.origins)) {
            result.origins.push_back({blob_.text(origin.name), blob_.text(origin.operation)});
        }
        result.weight = weight(entry.weight);
        for (std::uint64_t i = 0; i < entry.regions.count; ++i) {
            result.regions.push_back(region(entry.regions.first + i, depth + 1));
        }
        return result;
    }

    static void check_constant(const Graph& graph, const Node& constant) {
        expect_flat(constant.weight && constant.outputs.size() == 1,
                    "a constant lacks its weight or its value");
        const TensorType& type = graph.type(constant.output());
        // A newer host may know more types; a provider declines those when it is asked.
        if (find_data_type(type.element) == nullptr) return;
        expect_flat(type.byte_size() == std::ssize(constant.weight->bytes()), "a constant of ", type, " has ",
                    constant.weight->bytes().size(), " bytes");
    }

    Graph region(std::uint64_t index, int depth) {
        const bp_flat_region& entry = at(regions_, index, "region");
        expect_flat(!taken_[index], "region ", index, " has two owners");
        expect_flat(depth <= deepest_region, "its regions are nested too deeply");
        taken_[index] = true;

        Graph graph;
        for (const bp_flat_value& given : blob_.entries(flat::values, entry.values)) {
            graph.values.push_back(value(given));
        }
        Scope scope{entry.values.first, std::vector<bool>(graph.values.size())};
        graph.inputs = value_list(entry.inputs, scope, true);
        for (const bp_flat_node& given : blob_.entries(flat::nodes, entry.nodes)) {
            const Node& added = graph.nodes.emplace_back(node(given, scope, depth));
            if (added.op == Op::constant) check_constant(graph, added);
        }
        graph.outputs = value_list(entry.outputs, scope, false);
        graph.requirements = dims(entry.requirements);
        return graph;
    }

    FlatBlob blob_;
    std::span<const Weight> weights_;
    std::vector<bp_flat_region> regions_;
    std::vector<bool> taken_;
    std::vector<std::string> symbols_;
    std::vector<FlatExpression> expressions_;
};

}  // namespace detail

/// Reads the flat form, checking every index and bound, and that values are defined once and before
/// they are read. Whether a node suits its operation is left to `check_node`.
inline Graph read_flat_graph(std::span<const std::byte> bytes, std::span<const Weight> weights) {
    return detail::FlatReader(bytes, weights).read();
}

/// The graph keeps counts of the lent weights.
inline Graph read_flat_graph(const bp_flat_graph& lent) {
    std::vector<Weight> weights;
    weights.reserve(lent.weight_count);
    for (const bp_weight& handle : std::span(lent.weights, lent.weight_count)) {
        weights.push_back(std::make_shared<const CountedWeight>(handle));
    }
    return read_flat_graph({static_cast<const std::byte*>(lent.data), lent.size}, weights);
}

}  // namespace backplane
