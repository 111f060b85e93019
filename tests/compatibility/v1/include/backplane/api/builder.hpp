#pragma once

#include <variant>

#include <backplane/api/model.hpp>
#include <backplane/api/tensor.hpp>
#include <backplane/one_of.hpp>

namespace backplane {

class ModelBuilder;

/// A builder stands for a graph, such as the body of a Loop. Its nodes may read the outer builder's names.
using NodeAttribute =
    std::variant<std::int64_t, double, std::string, std::vector<std::int64_t>, std::vector<double>,
                 std::vector<std::string>, Tensor, std::reference_wrapper<const ModelBuilder>>;

struct NodeSpec {
    std::string op;
    std::vector<std::string> inputs;  ///< "" is an omitted operand.
    std::vector<std::string> outputs;
    std::map<std::string, NodeAttribute> attributes = {};
    std::string name = {};
    std::string domain = {};  ///< Empty for ONNX's operators, `BP_OWN_DOMAIN` for Backplane's operations.
};

class ModelBuilder {
public:
    using SizeOrSymbol = OneOf<std::int64_t, std::string>;

    /// `opset` is the version of ONNX's operator set that the nodes follow.
    explicit ModelBuilder(std::int64_t opset)
        : handle_(detail::receive<bp_builder*>(bp_builder_create, opset)) {}
    [[nodiscard]] bp_builder* get() const { return handle_.get(); }

    ModelBuilder& import_domain(const std::string& domain, std::int64_t version) {
        call_checked(bp_builder_import_domain, get(), domain.c_str(), version);
        return *this;
    }

    ModelBuilder& input(const std::string& name, DataType element, const std::vector<SizeOrSymbol>& shape) {
        std::vector<Dimension> dimensions;
        dimensions.reserve(shape.size());
        for (const SizeOrSymbol& dimension : shape) {
            const auto* symbol = std::get_if<std::string>(&dimension);
            dimensions.push_back(symbol != nullptr ? Dimension{std::nullopt, *symbol}
                                                   : Dimension{std::get<std::int64_t>(dimension), {}});
        }
        return input({name, element, std::move(dimensions)});
    }
    /// A dimension with neither a size nor a symbol has a symbol of its own.
    ModelBuilder& input(const Port& port) { return add(bp_builder_add_input, port); }
    /// See `bp_builder_declare`.
    ModelBuilder& declare(const Port& port) { return add(bp_builder_declare, port); }

    /// Shares the elements, which must not change afterwards.
    ModelBuilder& constant(const std::string& name, const Tensor& tensor) {
        call_checked(bp_builder_add_constant, get(), name.c_str(), tensor.get());
        return *this;
    }

    ModelBuilder& node(const NodeSpec& spec) {
        std::vector<std::vector<const char*>> texts;
        std::vector<bp_attribute> attributes;
        attributes.reserve(spec.attributes.size());
        for (const auto& [name, value] : spec.attributes) attributes.push_back(to_c(name, value, texts));
        const std::vector<const char*> inputs = COptions::pointers_to(spec.inputs);
        const std::vector<const char*> outputs = COptions::pointers_to(spec.outputs);
        const bp_node given{.struct_size = sizeof(bp_node),
                            .name = spec.name.c_str(),
                            .domain = spec.domain.c_str(),
                            .op_type = spec.op.c_str(),
                            .inputs = {inputs.data(), inputs.size()},
                            .outputs = {outputs.data(), outputs.size()},
                            .attributes = attributes.data(),
                            .attribute_count = attributes.size()};
        call_checked(bp_builder_add_node, get(), &given);
        return *this;
    }

    ModelBuilder& output(const std::string& name) {
        call_checked(bp_builder_add_output, get(), name.c_str());
        return *this;
    }

    [[nodiscard]] Model build() const { return Model(detail::receive<bp_model*>(bp_builder_build, get())); }

private:
    ModelBuilder& add(decltype(&bp_builder_declare) entry, const Port& port) {
        std::vector<bp_dimension> shape;
        if (port.shape) {
            for (const auto& [size, symbol] : *port.shape)
                shape.push_back({size.value_or(0), size ? nullptr : symbol.c_str()});
        }
        const bp_declaration given{.struct_size = sizeof(bp_declaration),
                                   .name = port.name.c_str(),
                                   .element = port.element ? static_cast<bp_data_type>(*port.element) : 0,
                                   .has_shape = port.shape ? 1 : 0,
                                   .rank = shape.size(),
                                   .shape = shape.data(),
                                   .is_sequence = port.sequence ? 1 : 0,
                                   .is_optional = port.optional ? 1 : 0};
        call_checked(entry, get(), &given);
        return *this;
    }

    /// The alternatives of `NodeAttribute` are in the order of `bp_attribute_kind`.
    static bp_attribute to_c(const std::string& name, const NodeAttribute& attribute,
                             std::vector<std::vector<const char*>>& texts) {
        const auto convert = [&]<typename T>(const T& value) -> bp_attribute {
            const auto kind = static_cast<bp_attribute_kind>(attribute.index());
            if constexpr (std::is_arithmetic_v<T>) {
                return {name.c_str(), kind, 1, &value};
            } else if constexpr (std::same_as<T, Tensor>) {
                return {name.c_str(), kind, 1, value.get()};
            } else if constexpr (std::same_as<T, std::reference_wrapper<const ModelBuilder>>) {
                return {name.c_str(), kind, 1, value.get().get()};
            } else if constexpr (std::same_as<T, std::vector<std::string>>) {
                const void* pointers =
                    static_cast<void*>(texts.emplace_back(COptions::pointers_to(value)).data());
                return {name.c_str(), kind, value.size(), pointers};
            } else {
                return {name.c_str(), kind, value.size(), value.data()};
            }
        };
        return std::visit(convert, attribute);
    }

    detail::UniqueHandle<bp_builder, bp_builder_release> handle_;
};

}  // namespace backplane
