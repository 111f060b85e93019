#include <fstream>

#include <catch2/catch_test_macros.hpp>

#include "core/import/support.hpp"
#include "import/operators/operators.hpp"

namespace backplane::testing {
namespace {

namespace fs = std::filesystem;

core::ConstantTensor read_data(const fs::path& folder, std::string_view kind, std::size_t index) {
    return core::read_tensor_file(folder / "test_data_set_0" / concatenate(kind, '_', index, ".pb")).tensor;
}

/// Tells the lowering the shapes of the inputs, and then only such values as it asks for.
std::vector<Tensor> run_case(const fs::path& folder) {
    const core::SourceModel model = core::read_onnx_model(folder / "model.onnx");
    core::Specialization facts;
    std::map<std::string, Weight> unasked;
    std::vector<Tensor> inputs;
    for (const core::Declaration& input : model.inputs) {
        const core::ConstantTensor given = read_data(folder, "input", inputs.size());
        facts[input.name].shape = given.type.shape;
        unasked[input.name] = given.elements;
        inputs.push_back(copy_of(given));
    }
    for (;;) {
        try {
            return run(core::lower(model, facts), inputs);
        } catch (const core::NeedsSpecialization& need) {
            if (need.inputs_with_values.empty()) throw std::logic_error(need.what());
            for (const std::string& name : need.inputs_with_values) {
                facts[name].elements = unasked.at(name);
                unasked.erase(name);
            }
        }
    }
}

/// With the tolerances of ONNX's own test runner, which are wider for bf16. Empty if they agree.
std::string difference(const Tensor& found, const Tensor& expected) {
    if (found.type != expected.type) return concatenate(found.type, " instead of ", expected.type);
    if (!is_floating(found.type.element)) return found.bytes == expected.bytes ? "" : "other integers";
    const double relative = found.type.element == DataType::bf16 ? 0x1p-6 : 1e-3;
    const Numbers left = found.numbers();
    const Numbers right = expected.numbers();
    for (std::size_t i = 0; i < left.size(); ++i) {
        if (left[i] == right[i] || (std::isnan(left[i]) && std::isnan(right[i]))) continue;
        if (std::isfinite(right[i]) && std::abs(left[i] - right[i]) <= 1e-7 + (relative * std::abs(right[i])))
            continue;
        return concatenate(left[i], " instead of ", right[i], " at ", i);
    }
    return "";
}

/// Counts the cases that pass. Any other must be refused as unsupported.
int check_cases(const fs::path& root) {
    int passed = 0;
    for (const fs::path& folder : std::set<fs::path>(fs::directory_iterator(root), {})) {
        std::string fault;
        try {
            const std::vector<Tensor> outputs = run_case(folder);
            for (std::size_t i = 0; i < outputs.size() && fault.empty(); ++i) {
                fault = difference(outputs[i], copy_of(read_data(folder, "output", i)));
            }
            passed += fault.empty() ? 1 : 0;
        } catch (const Error& error) {
            if (error.code() != ErrorCode::unsupported) fault = error.what();
        }
        if (!fault.empty()) FAIL_CHECK(folder.filename().string() << ": " << fault);
    }
    return passed;
}

TEST_CASE("ONNX's operator cases are right or refused") {
    const fs::path root = ONNX_FOLDER "/backend/test/data/node";
    if (!fs::exists(root)) SKIP("the onnx package has no test data at " << root);
    CHECK(check_cases(root) >= 1396);
}

TEST_CASE("graphs that are easy to get wrong are right") {
    const fs::path root = BUILD_FOLDER "/tests/cases";
    const auto count = std::distance(fs::directory_iterator(root), {});
    REQUIRE(count > 0);
    CHECK(check_cases(root) == count);
}

TEST_CASE("the manual lists exactly the supported operators") {
    std::ifstream manual(SOURCE_FOLDER "/docs/onnx.md");
    std::string line;
    while (std::getline(manual, line) && line != "## Operators") continue;
    std::set<std::string> listed;
    while (std::getline(manual, line) && !line.starts_with("## ")) {
        std::istringstream pieces(line);
        for (std::string before, name;
             std::getline(pieces, before, '`') && std::getline(pieces, name, '`');) {
            listed.insert(name);
        }
    }
    std::set<std::string> supported;
    for (const auto& entry : core::lowering::onnx_operators()) supported.emplace(entry.first.second);
    CHECK(listed == supported);
}

}  // namespace
}  // namespace backplane::testing
