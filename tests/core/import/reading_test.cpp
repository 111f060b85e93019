#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

#include "core/import/support.hpp"
#include "import/mapped_file.hpp"

namespace backplane::testing {
namespace {

using Catch::Matchers::ContainsSubstring;
using core::read_onnx_model;
using core::read_tensor_file;

const std::filesystem::path files = BUILD_FOLDER "/tests/samples/files";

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
        {"vast.onnx", "overflows"},
        {"data_missing.onnx", "absent.bin' does not exist"},
        {"data_short.onnx", "too short"},
        {"data_length.onnx", "has length 8"},
        {"data_offset.onnx", "not a number of bytes"},
        {"data_pointer.onnx", "Git LFS pointer"},
        {"data_above.onnx", "outside the model's folder"},
        {"data_absolute.onnx", "outside the model's folder"},
    }));
    CHECK_THROWS_WITH(read_onnx_model(files / name), ContainsSubstring(name) && ContainsSubstring(fault));
}

TEST_CASE("a model that is cut off anywhere is refused") {
    const std::string whole = content_of(files / "external.onnx");
    for (std::size_t size = 0; size < whole.size(); ++size) {
        CHECK_THROWS_AS(core::parse_onnx_model(copy_to_weight(std::span(whole.data(), size)), files), Error);
    }
}

TEST_CASE("external data is read at its offset, through symbolic links too") {
    const auto model = read_onnx_model(files / GENERATE("external.onnx", "linked.onnx"));
    CHECK(copy_of(model.initializers.at("w")).numbers() == Numbers{1, 2, 3});
}

TEST_CASE("a model from bytes needs a folder for its external data") {
    CHECK_THROWS_WITH(core::parse_onnx_model(core::map_file(files / "external.onnx", "model"), std::nullopt),
                      ContainsSubstring("no folder"));
}

TEST_CASE("weights stay in place, and stay readable once their pages are released") {
    const bool mapped = GENERATE(true, false);
    Weight bytes = core::map_file(files / "sound.onnx", "model");
    if (!mapped) bytes = copy_to_weight(bytes->bytes());
    const core::ConstantTensor weight = core::parse_onnx_model(bytes, std::nullopt).initializers.at("w");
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
