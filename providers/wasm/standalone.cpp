#include "wasm/standalone.hpp"

#include <nlohmann/json.hpp>

#include "cpu_runtime/fixed_tensors.hpp"
#include "loader_text.hpp"
#include "wasm/toolchain.hpp"

// loader.mjs describes the plan.

namespace backplane::wasm {
namespace {

using codegen::Operand;
using codegen::cpu::Program;
using codegen::cpu::Step;
using Json = nlohmann::json;

/// What the specification of the JavaScript interface lets engines refuse.
constexpr std::uint64_t largest_module = std::uint64_t{1} << 30U;

void expect_loadable(std::uint64_t bytes) {
    if (bytes > largest_module)
        fail(ErrorCode::out_of_memory, "the weights take at least ", bytes,
             " bytes, and browsers load no module of more than 1 GiB");
}

void append_number(std::string& module, std::uint64_t number) {
    for (; number >= 0x80; number >>= 7U) module += static_cast<char>((number & 0x7fU) | 0x80U);
    module += static_cast<char>(number);
}

void append_custom_section(std::string& module, std::string_view name, std::string_view content) {
    std::string heading;
    append_number(heading, name.size());
    heading += name;
    module += '\0';
    append_number(module, heading.size() + content.size());
    module.append(heading).append(content);
}

class PlanWriter {
public:
    PlanWriter(const Program& program, std::span<const std::string> symbols) : program_(program) {
        for (std::size_t i = 0; i < symbols.size(); ++i) users_names_[program.symbols.at(i)] = symbols[i];
        for (const Node& constant : program.graph.nodes) constants_[constant.output()] = constant.weight;
    }

    Json plan(const Graph& outline) {
        Json requirements = Json::array();
        for (const Dim& requirement : program_.graph.requirements)
            requirements.push_back(expression(requirement));
        Json setup = Json::array();
        Json run = Json::array();
        for (const Step& step : program_.steps)
            (step.phase == codegen::Phase::setup ? setup : run).push_back(call(step));
        Json whole{{"heap", reserved_bytes},
                   {"inputs", ports(program_.graph.inputs, outline, outline.inputs)},
                   {"outputs", ports(program_.graph.outputs, outline, outline.outputs)},
                   {"requirements", requirements},
                   {"setup", setup},
                   {"run", run}};
        whole["tensors"] = tensors_;
        return whole;
    }

    [[nodiscard]] const std::string& weights() const { return weights_; }

private:
    [[nodiscard]] Json expression(const Dim::Atom& atom) const {
        if (atom.is_named()) return users_names_.at(atom.name);
        const char* extreme = atom.kind == Dim::Atom::Kind::min ? "min" : "max";
        return Json::array({atom.kind == Dim::Atom::Kind::floor_div ? "/" : extreme, expression(atom.left),
                            expression(atom.right)});
    }

    [[nodiscard]] Json expression(const Dim& dim) const {
        if (dim.is_constant()) return dim.offset();
        if (const Dim::Atom* atom = dim.as_atom()) return expression(*atom);
        Json sum = Json::array({"+", dim.offset()});
        for (const Dim::Term& term : dim.terms()) {
            Json product = Json::array({"*", term.coefficient});
            for (const Dim::Factor& factor : term.factors) product.push_back(expression(*factor));
            sum.push_back(product);
        }
        return sum;
    }

    std::size_t tensor(ValueId value, const codegen::AxisOrder& order = {}) {
        const auto [entry, is_new] = numbers_.try_emplace({value, order}, tensors_.size());
        if (!is_new) return entry->second;
        const TensorType& type = program_.graph.type(value);
        tensors_.push_back({{"bytes", expression(type.byte_size())}});
        if (!constants_.contains(value)) return entry->second;
        const std::span<const std::byte> bytes = constants_.at(value)->bytes();
        const std::size_t offset = weights_.size();
        tensors_.back()["offset"] = offset;
        expect_loadable(offset + bytes.size());
        weights_.resize(offset + bytes.size());
        auto* place = reinterpret_cast<std::byte*>(weights_.data() + offset);
        if (order.empty()) {
            std::ranges::copy(bytes, place);
        } else {
            cpu_runtime::copy_in_order(bytes.data(), place, type, order);
        }
        return entry->second;
    }

    Json operand(const Operand& given) {
        if (given.kind == Operand::Kind::local) return {{"local", expression(given.bytes)}};
        if (given.kind == Operand::Kind::fault)
            return {{"local", sizeof(codegen::IndexFault)}, {"fault", true}};
        return {{"tensor", tensor(given.value, given.order)}};
    }

    Json call(const Step& step) {
        Json scalars = Json::array({0, expression(step.tasks)});
        for (const std::string& symbol : step.symbols) scalars.push_back(users_names_.at(symbol));
        Json operands = Json::array();
        for (const Operand& each : step.operands) operands.push_back(operand(each));
        Json checks = Json::array();
        for (const std::vector<Origin>& origins : step.checks)
            checks.push_back(origins.empty() ? "" : concatenate(origins.front(), ": "));
        return {{"name", cpu_runtime::function_name(step.function)},
                {"scalars", scalars},
                {"operands", operands},
                {"checks", checks}};
    }

    Json ports(const std::vector<ValueId>& values, const Graph& outline, const std::vector<ValueId>& named) {
        Json all = Json::array();
        for (std::size_t i = 0; i < values.size(); ++i) {
            const TensorType& type = program_.graph.type(values[i]);
            Json shape = Json::array();
            for (const Dim& dim : type.shape) shape.push_back(expression(dim));
            all.push_back({{"name", outline.values.at(named.at(i)).name},
                           {"type", concatenate(type.element)},
                           {"shape", shape},
                           {"tensor", tensor(values[i])}});
        }
        return all;
    }

    const Program& program_;
    std::map<std::string, std::string> users_names_;
    std::map<ValueId, Weight> constants_;
    std::map<std::pair<ValueId, codegen::AxisOrder>, std::size_t> numbers_;
    Json tensors_ = Json::array();
    std::string weights_;
};

}  // namespace

ExportedFiles standalone_files(const cpu_runtime::KernelImage& image, const Graph& outline,
                               std::span<const std::string> symbols) {
    PlanWriter writer(image.program, symbols);
    const std::string plan = writer.plan(outline).dump(-1, ' ', false, Json::error_handler_t::replace);
    ExportedFiles exported{{{".mjs", loader_text}}};
    std::string& module = exported.files[".wasm"] = link_module(image.objects, Memory::own);
    append_custom_section(module, "backplane.plan", plan);
    append_custom_section(module, "backplane.weights", writer.weights());
    expect_loadable(module.size());
    return exported;
}

}  // namespace backplane::wasm
