#pragma once

#include <cstring>
#include <tuple>

#include <backplane/graph/flat_layout.hpp>
#include <backplane/graph/flat_weight.hpp>
#include <backplane/graph/operations.hpp>

namespace backplane {

namespace detail {

class FlatWriter {
public:
    explicit FlatWriter(const Graph& graph) : symbols_(symbols_of(graph)), regions_{&graph} {
        for (const std::string& name : symbols_) add(flat::symbols, text(name));
        // Adding a region appends the regions of its nodes, so no iterator would survive.
        for (std::size_t next = 0; next < regions_.size();) add_region(*regions_[next++]);
    }

    [[nodiscard]] const std::vector<Weight>& weights() const { return weights_; }

    [[nodiscard]] std::vector<std::byte> blob() const {
        std::array<bp_flat_section, BP_SECTION_COUNT> table{};
        std::vector<std::byte> blob(sizeof(bp_flat_header) + sizeof(table));
        flat::for_each_section([&]<typename Entry>(FlatSection<Entry> section) {
            blob.resize((blob.size() + 7) / 8 * 8);
            table.at(section.index) = {narrow(blob.size()), count(section), sizeof(Entry)};
            blob.insert(blob.end(), sections_.at(section.index).begin(), sections_.at(section.index).end());
        });
        const bp_flat_header header{BP_FLAT_MAGIC, BP_FLAT_VERSION, narrow(blob.size()), BP_SECTION_COUNT};
        std::memcpy(blob.data(), &header, sizeof(header));
        std::memcpy(blob.data() + sizeof(header), table.data(), sizeof(table));
        return blob;
    }

private:
    static std::uint32_t narrow(std::size_t size) {
        if (size >= BP_FLAT_NONE) fail(ErrorCode::unsupported, "the graph exceeds 4 GiB without its weights");
        return static_cast<std::uint32_t>(size);
    }

    template <typename Entry>
    [[nodiscard]] std::uint32_t count(FlatSection<Entry> section) const {
        return narrow(sections_.at(section.index).size() / sizeof(Entry));
    }

    template <typename Entry>
    bp_flat_range add_all(FlatSection<Entry> section, std::span<const std::type_identity_t<Entry>> entries) {
        const bp_flat_range range{count(section), narrow(entries.size())};
        const std::span<const std::byte> bytes = std::as_bytes(entries);
        std::vector<std::byte>& stored = sections_.at(section.index);
        stored.insert(stored.end(), bytes.begin(), bytes.end());
        return range;
    }

    template <typename Entry>
    std::uint32_t add(FlatSection<Entry> section, const std::type_identity_t<Entry>& entry) {
        return add_all(section, {&entry, 1}).first;
    }

    /// `string` is part of the graph or of the table of operations, so it outlives the writer.
    bp_flat_range text(std::string_view string) {
        const auto [place, is_new] = strings_.try_emplace(string);
        if (is_new) {
            place->second = add_all(flat::text, string);
            add(flat::text, '\0');
        }
        return place->second;
    }

    std::uint32_t expression(std::uint32_t kind, std::int64_t value, std::uint32_t left,
                             std::uint32_t right) {
        const auto [place, is_new] = expressions_.try_emplace({kind, value, left, right});
        if (is_new) place->second = add(flat::expressions, {value, kind, left, right, 0});
        return place->second;
    }

    std::uint32_t constant(std::int64_t value) { return expression(BP_EXPRESSION_CONSTANT, value, 0, 0); }

    /// An index crosses as a plain symbol: its extent helps proofs, but never changes a value.
    std::uint32_t expression(const Dim::Atom& atom) {
        if (atom.is_named()) {
            const auto position = std::ranges::lower_bound(symbols_, atom.name) - symbols_.begin();
            return expression(BP_EXPRESSION_SYMBOL, position, 0, 0);
        }
        std::uint32_t kind = BP_EXPRESSION_FLOOR_DIV;
        if (atom.kind == Dim::Atom::Kind::min) kind = BP_EXPRESSION_MIN;
        if (atom.kind == Dim::Atom::Kind::max) kind = BP_EXPRESSION_MAX;
        const std::uint32_t left = expression(atom.left);
        return expression(kind, 0, left, expression(atom.right));
    }

    std::uint32_t expression(const Dim& dim) {
        const auto combine = [&](std::uint32_t kind, std::uint32_t so_far, std::uint32_t operand) {
            return so_far == BP_FLAT_NONE ? operand : expression(kind, 0, so_far, operand);
        };
        std::uint32_t sum = dim.is_constant() || dim.offset() != 0 ? constant(dim.offset()) : BP_FLAT_NONE;
        for (const Dim::Term& term : dim.terms()) {
            std::uint32_t product = term.coefficient != 1 ? constant(term.coefficient) : BP_FLAT_NONE;
            for (const Dim::Factor& atom : term.factors) {
                product = combine(BP_EXPRESSION_MUL, product, expression(*atom));
            }
            sum = combine(BP_EXPRESSION_ADD, sum, product);
        }
        return sum;
    }

    bp_flat_range dims(std::span<const Dim> list) {
        const bp_flat_range range{count(flat::indices), narrow(list.size())};
        for (const Dim& dim : list) add(flat::indices, expression(dim));
        return range;
    }

    bp_flat_range value_list(std::span<const ValueId> list, std::uint32_t first_value) {
        const bp_flat_range range{count(flat::indices), narrow(list.size())};
        for (const ValueId value : list) add(flat::indices, first_value + value);
        return range;
    }

    std::uint32_t weight(const Weight& elements) {
        if (!elements) return BP_FLAT_NONE;
        const auto [place, is_new] = weight_indices_.try_emplace(elements.get());
        if (is_new) {
            place->second = add(flat::weight_sizes, elements->bytes().size());
            weights_.push_back(elements);
        }
        return place->second;
    }

    bp_flat_range items(std::int64_t number) { return {add(flat::integers, number), 1}; }
    bp_flat_range items(double number) { return {add(flat::reals, number), 1}; }
    bp_flat_range items(const std::string& string) { return text(string); }
    bp_flat_range items(const Integers& numbers) { return add_all(flat::integers, numbers); }
    bp_flat_range items(const std::vector<double>& numbers) { return add_all(flat::reals, numbers); }
    bp_flat_range items(const Shape& list) { return dims(list); }

    void add_value(const Value& value) {
        std::uint32_t quantization = BP_FLAT_NONE;
        if (const auto& given = value.quantization) {
            quantization = add(flat::quantizations, {given->axis, given->block_size, weight(given->scales),
                                                     weight(given->zero_points)});
        }
        add(flat::values, {static_cast<bp_data_type>(value.type.element), quantization,
                           dims(value.type.shape), text(value.name)});
    }

    void add_node(const Node& node, std::uint32_t first_value) {
        add(flat::nodes, {.operation = text(name_of(node)),
                          .inputs = value_list(node.inputs, first_value),
                          .outputs = value_list(node.outputs, first_value),
                          .attributes = {count(flat::attributes), narrow(node.attributes.size())},
                          .origins = {count(flat::origins), narrow(node.origins.size())},
                          .regions = {narrow(regions_.size()), narrow(node.regions.size())},
                          .weight = weight(node.weight)});
        static_assert(std::variant_size_v<AttributeValue> == BP_FLAT_ATTRIBUTE_DIMS + 1,
                      "an attribute's kind is the index of its alternative");
        for (const auto& [name, value] : node.attributes) {
            const bp_flat_range range = std::visit([this](const auto& held) { return items(held); }, value);
            add(flat::attributes, {text(name), range, narrow(value.index())});
        }
        for (const Origin& origin : node.origins) add(flat::origins, {text(origin.name), text(origin.op)});
        for (const Graph& region : node.regions) regions_.push_back(&region);
    }

    void add_region(const Graph& region) {
        const std::uint32_t first_value = count(flat::values);
        add(flat::regions, {.values = {first_value, narrow(region.values.size())},
                            .nodes = {count(flat::nodes), narrow(region.nodes.size())},
                            .inputs = value_list(region.inputs, first_value),
                            .outputs = value_list(region.outputs, first_value),
                            .requirements = dims(region.requirements)});
        for (const Value& value : region.values) add_value(value);
        for (const Node& node : region.nodes) add_node(node, first_value);
    }

    std::vector<std::string> symbols_;
    std::vector<const Graph*> regions_;
    std::array<std::vector<std::byte>, BP_SECTION_COUNT> sections_;
    std::vector<Weight> weights_;
    std::map<std::string_view, bp_flat_range> strings_;
    std::map<std::tuple<std::uint32_t, std::int64_t, std::uint32_t, std::uint32_t>, std::uint32_t>
        expressions_;
    std::map<const WeightStorage*, std::uint32_t> weight_indices_;
};

}  // namespace detail

/// A graph in the form of <backplane/c/graph_format.h>. The same graph always gives the same bytes.
class FlatGraph {
public:
    explicit FlatGraph(const Graph& graph) {
        const detail::FlatWriter writer(graph);
        bytes_ = writer.blob();
        for (const Weight& weight : writer.weights()) {
            const auto counted = std::make_shared<const CountedWeight>(weight);
            weights_.push_back(counted);
            handles_.push_back(counted->handle());
        }
        view_ = {sizeof(bp_flat_graph), bytes_.data(), bytes_.size(), handles_.data(), handles_.size()};
    }
    FlatGraph(const FlatGraph&) = delete;
    FlatGraph& operator=(const FlatGraph&) = delete;

    [[nodiscard]] std::span<const std::byte> bytes() const { return bytes_; }
    [[nodiscard]] std::span<const Weight> weights() const { return weights_; }
    [[nodiscard]] const bp_flat_graph* get() const { return &view_; }

private:
    std::vector<std::byte> bytes_;
    std::vector<Weight> weights_;
    std::vector<bp_weight> handles_;
    bp_flat_graph view_{};
};

}  // namespace backplane
