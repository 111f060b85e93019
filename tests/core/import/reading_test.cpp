#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

#include "core/import/support.hpp"
#include "import/external_data.hpp"
#include "import/mapped_file.hpp"
#include "import/npz.hpp"

namespace backplane::testing {
namespace {

using Catch::Matchers::ContainsSubstring;
using core::read_tensor_file;

const std::filesystem::path files = BUILD_FOLDER "/tests/samples/files";

core::SourceModel read_onnx_model(const std::filesystem::path& file) {
    return core::parse_onnx_model(file.string(), core::map_file(file, "model"),
                                  core::ExternalData::beside(file), core::is_named_as_text(file));
}

core::SourceModel parse_onnx_model(const Weight& bytes, const std::optional<std::filesystem::path>& folder) {
    return core::parse_onnx_model("the model", bytes, core::ExternalData(folder), false);
}

std::string content_of(const std::filesystem::path& file) {
    return std::string(core::as_text(core::map_file(file, "file")->bytes()));
}

TEST_CASE("a faulty model file gets a message that names it and its fault") {
    const auto [name, fault] = GENERATE(table<std::string, std::string>({
        {"absent.onnx", "does not exist"},
        {".", "is a folder"},
        {"empty.onnx", "is empty"},
        {"truncated.onnx", "truncated"},
        {"text.onnx", "is not an ONNX model"},
        {"pointer.onnx", "Git LFS pointer"},
        {"safetensors.onnx", "is a safetensors file"},
        {"zip.onnx", "PyTorch checkpoint"},
        {"html.onnx", "HTML"},
        {"json.onnx", "JSON"},
        {"f4.npy", "NumPy"},
        {"strings.onnx", "initializer 'w': element type string is not supported"},
        {"sequence.onnx", "input 's': nested sequences"},
        {"few_elements.onnx", "takes 12 bytes, but 4"},
        {"negative.onnx", "negative dimension"},
        {"vast.onnx", "too large"},
        {"sparse_outside.onnx", "index [0, 3] is outside [2, 3]"},
        {"sparse_negative.onnx", "index [-1] is outside [6]"},
        {"sparse_twice.onnx", "element 1 twice"},
        {"sparse_unsuited.onnx", "does not suit 2 values"},
        {"sparse_vast.onnx", "over 2 GiB"},
        {"nested_33.onnx", "nested more than 32 deep"},
        {"nested_33.onnxtxt", "nested more than 32 deep"},
        {"nested_1000.onnx", "nested more than 32 deep"},
        {"nested_1000.onnxtxt", "nested more than 32 deep"},
        {"data_missing.onnx", "absent.bin' does not exist"},
        {"data_short.onnx", "too short"},
        {"data_length.onnx", "has length 8"},
        {"data_offset.onnx", "not a number of bytes"},
        {"data_pointer.onnx", "Git LFS pointer"},
        {"data_above.onnx", "outside the model's folder"},
        {"data_absolute.onnx", "outside the model's folder"},
        {"data_link_out.onnx", "is a link to a place outside"},
        {"data_folder_link_out.onnx", "is a link to a place outside"},
        {"hub/models--a--b/snapshots/1/link_out.onnx", "is a link to a place outside"},
        {"utf16.onnxtxt", "UTF-16"},
    }));
    CHECK_THROWS_WITH(read_onnx_model(files / name), ContainsSubstring(name) && ContainsSubstring(fault));
}

TEST_CASE("a model that is cut off anywhere is refused") {
    const std::string whole = content_of(files / "external.onnx");
    for (std::size_t size = 0; size < whole.size(); ++size) {
        CHECK_THROWS_AS(parse_onnx_model(copy_to_weight(std::span(whole.data(), size)), files), Error);
    }
}

TEST_CASE("a text model that is cut off anywhere is refused") {
    const std::string whole = content_of(files / "nested_32.onnxtxt");
    for (std::size_t size = 0; size < whole.size(); ++size) {
        CHECK_THROWS_AS(parse_onnx_model(copy_to_weight(std::span(whole.data(), size)), files), Error);
    }
}

TEST_CASE("bodies, functions, sequences and optionals are read from both forms") {
    const auto model = read_onnx_model(files / GENERATE("structured.onnx", "structured.onnxtxt"));
    const auto facts = [](const core::Declaration& each) {
        return concatenate(each.is_optional ? "optional " : "", each.is_sequence ? "sequence " : "",
                           *each.element, each.shape ? list_text(*each.shape) : "");
    };
    CHECK(facts(model.inputs.at(0)) == "sequence f32[n]");
    CHECK(facts(model.inputs.at(1)) == "optional sequence i64");
    CHECK(facts(model.inputs.at(2)) == "bool[]");
    CHECK(facts(model.outputs.at(0)) == "optional f32[2, y_dim1]");

    const core::SourceGraph& taken = *std::get<core::Body>(model.nodes.at(0).attributes.at("then_branch"));
    const core::SourceGraph& other = *std::get<core::Body>(model.nodes.at(0).attributes.at("else_branch"));
    const core::SourceNode& call = taken.nodes.at(0);
    CHECK(copy_of(taken.initializers.at("k")).numbers() == Numbers{3});
    CHECK(concatenate(call.domain, ' ', call.op_type, ' ', call.overload) == "local scale fast");
    CHECK(std::get<double>(call.attributes.at("by")) == 2.5);
    CHECK(std::get<std::int64_t>(other.nodes.at(0).attributes.at("type")) == BP_F64);

    const core::SourceFunction& function = model.functions.at(0);
    CHECK(concatenate(function.domain, ' ', function.name, ' ', function.overload) == "local scale fast");
    CHECK(function.opsets == core::Opsets{{"", 18}});
    CHECK(function.inputs.at(0).name + function.outputs.at(0).name == "xy");
    CHECK(function.defaults.size() == 1);
    CHECK(std::get<double>(function.defaults.at("by")) == 1.5);
    CHECK(std::get<core::AttributeReference>(function.nodes.at(0).attributes.at("alpha")).name == "by");
}

TEST_CASE("graphs may be nested 32 deep") {
    const auto model = read_onnx_model(files / GENERATE("nested_32.onnx", "nested_32.onnxtxt"));
    const core::SourceGraph* graph = &model;
    for (int depth = 0; depth < 32; ++depth)
        graph = std::get<core::Body>(graph->nodes.at(0).attributes.at("body")).get();
    CHECK(graph->inputs.at(0).shape == Shape{2});
}

TEST_CASE("sparse initializers and constants become dense") {
    const auto model = read_onnx_model(files / GENERATE("sparse_positions.onnx", "sparse_coordinates.onnx"));
    const auto constant = std::get<core::ConstantTensor>(model.nodes.at(0).attributes.at("value"));
    for (const core::ConstantTensor& dense : {model.initializers.at("w"), constant}) {
        CHECK(dense.type == TensorType{DataType::f32, {2, 3}});
        CHECK(copy_of(dense).numbers() == Numbers{0, 5, 0, 0, 0, 7});
    }
}

TEST_CASE("external data is read at its offset, through links within its folder or a model cache") {
    const auto model = read_onnx_model(files / GENERATE("external.onnx", "linked.onnx", "links/external.onnx",
                                                        "hub/models--a--b/snapshots/1/onnx/model.onnx",
                                                        "hub/models--a--b/snapshots/2/model.onnx"));
    CHECK(copy_of(model.initializers.at("w")).numbers() == Numbers{1, 2, 3});
}

TEST_CASE("a model from bytes needs a folder for its external data") {
    CHECK_THROWS_WITH(parse_onnx_model(core::map_file(files / "external.onnx", "model"), std::nullopt),
                      ContainsSubstring("no folder"));
}

TEST_CASE("weights stay in place, and stay readable once their pages are released") {
    const bool mapped = GENERATE(true, false);
    Weight bytes = core::map_file(files / "sound.onnx", "model");
    if (!mapped) bytes = copy_to_weight(bytes->bytes());
    const core::ConstantTensor weight = parse_onnx_model(bytes, std::nullopt).initializers.at("w");
    CHECK(weight.elements->bytes().data() > bytes->bytes().data());
    CHECK(&weight.elements->bytes().back() < &bytes->bytes().back());
    weight.elements->release_pages();
    Numbers expected(8192);
    std::iota(expected.begin(), expected.end(), 0);
    CHECK(copy_of(weight).numbers() == expected);
}

TEST_CASE("tensors are read from NumPy's files and from ONNX's typed fields") {
    using enum DataType;
    const auto [code, type] = GENERATE(table<std::string, DataType>({{"i1", i8},
                                                                     {"u2", u16},
                                                                     {"i4", i32},
                                                                     {"u4", u32},
                                                                     {"i8", i64},
                                                                     {"u8", u64},
                                                                     {"f2", f16},
                                                                     {"f4", f32},
                                                                     {"f8", f64}}));
    for (const char* extension : {".npy", ".pb"}) {
        const Tensor found = copy_of(read_tensor_file(files / (code + extension)).tensor);
        CHECK(found.type == TensorType{type, {2, 3}});
        CHECK(found.numbers() == Numbers{0, 1, 2, 3, 4, 5});
    }
}

TEST_CASE("column-major and big-endian arrays are converted") {
    const auto found = read_tensor_file(files / GENERATE("columns.npy", "big_endian.npy"));
    CHECK(copy_of(found.tensor).numbers() == Numbers{0, 1, 2, 3, 4, 5});
}

TEST_CASE("an archive that is damaged anywhere is refused, or still gives its numbers") {
    const std::string whole = content_of(files / GENERATE("stored.npz", "deflated.npz"));
    const auto parse = [](std::string_view content) {
        return core::parse_npz(copy_to_weight(std::span(content)));
    };
    CHECK(parse(whole).at(0).name == "x");
    for (std::size_t position = 0; position < whole.size(); ++position) {
        CHECK_THROWS_AS(parse(whole.substr(0, position)), Error);
        std::string damaged = whole;
        damaged[position] = static_cast<char>(~damaged[position]);
        std::vector<core::NamedTensor> arrays;
        try {
            arrays = parse(damaged);
        } catch (const Error&) {
            continue;
        }
        CHECK(copy_of(arrays.at(0).tensor).numbers() == Numbers{0, 1, 2, 3, 4, 5});
    }
}

TEST_CASE("tensor files are written byte for byte as NumPy and ONNX write them") {
    const std::string name = GENERATE("f4.npy", "i1.npy", "raw.pb");
    write_tensor_file(files / ("copy_of_" + name), read_tensor_file(files / name));
    CHECK(content_of(files / ("copy_of_" + name)) == content_of(files / name));
}

TEST_CASE("faulty tensor files are explained") {
    CHECK_THROWS_WITH(read_tensor_file(files / "complex.npy"), ContainsSubstring("'<c8' is not supported"));
    CHECK_THROWS_WITH(read_tensor_file(files / "short.npy"), ContainsSubstring("takes 24 bytes, but 23"));
    CHECK_THROWS_WITH(read_tensor_file(files / "headless.npy"), ContainsSubstring("cut short"));
    CHECK_THROWS_WITH(read_tensor_file(files / "text.onnx"), ContainsSubstring("neither"));
    const auto sound = read_tensor_file(files / "raw.pb");
    CHECK_THROWS_WITH(write_tensor_file(files / "tensor.txt", sound), ContainsSubstring(".npy or .pb"));
    CHECK_THROWS_WITH(write_tensor_file(files / "absent" / "x.pb", sound), ContainsSubstring("cannot write"));
}

}  // namespace
}  // namespace backplane::testing
