// Compiled files and the cache. Checksums are mended, so that damage gets past them. The machine code in
// these files is trusted, and is not run.

#include <cstring>

#include <backplane/backplane.hpp>
#include <backplane/graph/builder.hpp>

#include "cache/compiled_file.hpp"
#include "cache/digest.hpp"
#include "cache/disk_store.hpp"
#include "codegen/saved_program.hpp"
#include "cpu/processor.hpp"
#include "cpu_runtime/kernel_image.hpp"
#include "fuzz/reader.hpp"
#include "import/mapped_file.hpp"
#include "plugins/roof_store.hpp"

namespace backplane::fuzz {
namespace {

/// By docs/compiled-files.md.
void mend_checksums(Bytes& file) {
    constexpr std::size_t header = 16 + core::digest_length;
    for (std::size_t at = 16; at + header <= file.size();) {
        std::array<std::uint64_t, 2> sizes{};
        std::memcpy(sizes.data(), &file[at], sizeof(sizes));
        if (std::ranges::max(sizes) > file.size()) return;
        const std::size_t start = (at + header + sizes[0] + 63) / 64 * 64;
        if (start + sizes[1] > file.size()) return;
        const std::string name(core::as_text(std::span(file).subspan(at + header, sizes[0])));
        const std::string content = name == "model" || name.starts_with("data/")
                                        ? std::to_string(sizes[1])
                                        : core::digest_of(std::span(file).subspan(start, sizes[1]));
        std::ranges::copy(bytes_of(core::digest_of(bytes_of(name + content))), &file[at + sizeof(sizes)]);
        at = start + sizes[1];
    }
}

std::vector<Bytes> compiled_seeds() {
    const Weight model = make_weight(bytes_of(R"(<ir_version: 9, opset_import: ["" : 18]>
        g (float[n] old, float[2] x) => (float[m] all) <float[2] w = ["location": "w"]> {
            y = Mul (x, w)
            all = Concat <axis = 0> (old, y) })"));
    const core::Precompiled kernels{
        .target = "cpu:avx2",
        .options = {.aggressive = true, .flags = {"-f"}, .defines = {"A"}, .provider_options = {{"k", "v"}}},
        .kernels = {{"key", make_weight(Bytes(9))}}};
    const std::map<std::filesystem::path, Weight> data{{"w", make_weight(Bytes(8))}};
    std::vector<Bytes> seeds;
    for (const core::CompiledFile& file :
         {core::CompiledFile{model, data}, core::CompiledFile{model, data, kernels, {{"all", "old"}}}}) {
        Bytes& bytes = seeds.emplace_back();
        write_compiled_file([&](Input part) { bytes.insert(bytes.end(), part.begin(), part.end()); }, file);
    }
    return seeds;
}

void read_compiled_file(Input input) {
    Bytes file(input.begin(), input.end());
    mend_checksums(file);
    const Bytes saved_again = bytes_of(Model::parse_compiled(file, nullptr).serialize());
    try {
        Model::parse_compiled(saved_again, nullptr);
    } catch (const Error& error) {
        if (error.code() == ErrorCode::out_of_memory) throw;
        fail(ErrorCode::internal, "what was loaded and saved does not load again: ", error.what());
    }
}

const Graph& dense_layer() {
    static const Graph graph = [] {
        Graph layer;
        GraphBuilder builder(layer);
        const ValueId x = builder.input("x", {DataType::f32, {Dim::symbol("n"), 2}});
        const ValueId weight = builder.constant({DataType::f32, {2, 2}}, make_weight(Bytes(16)));
        const ValueId product = builder.apply(Op::dot, {x, weight});
        layer.outputs = {builder.reduce(builder.concat({product, x}, 0), {1}, Combiner::add)};
        return layer;
    }();
    return graph;
}

enum CacheFile : std::uint8_t { kernel, entry, counts, roof, cache_files };

constexpr const char* entry_name = "cpu/0";

core::DiskStore store_with(Input content) {
    core::DiskStore store(scratch_folder(), 1 << 20);
    store.keep(entry_name, content);
    return store;
}

const std::filesystem::path& roof_file() {
    static const std::filesystem::path file = [] {
        core::RoofStore(scratch_folder() / "roofs").keep({}, {10, 20, 2});
        return std::filesystem::directory_iterator(scratch_folder() / "roofs")->path();
    }();
    return file;
}

std::vector<Bytes> cache_seeds() {
    Bytes image = serialize_image(
        cpu_runtime::compile_image(dense_layer(), cpu::host_instruction_sets().front(), {}, {}));
    image.resize(image.size() - sizeof(std::uint64_t));
    return {with_choice(kernel, image),
            with_choice(entry, content_of(store_with(Bytes(5)).folder() / entry_name)),
            with_choice(counts, Bytes(72)), with_choice(roof, content_of(roof_file()))};
}

void read_cache_file(Input input) {
    const std::size_t choice = take_choice(input, cache_files);
    if (choice == kernel) {
        cpu_runtime::deserialize_image(codegen::seal({{input.begin(), input.end()}}), dense_layer());
    } else if (choice == roof) {
        write_file(roof_file(), input);
        if (!core::RoofStore(roof_file().parent_path()).find({})) fail(ErrorCode::not_found, "no roof");
    } else {
        core::DiskStore store = store_with({});
        write_file(store.folder() / (choice == entry ? entry_name : "counts"), input);
        store.count([](CacheStats& stats) { ++stats.cache_hits; });
        if (!store.find(entry_name) || store.statistics().entries != 1)
            fail(ErrorCode::not_found, "no entry");
    }
}

}  // namespace

constinit const Reader compiled_files{"compiled_file", compiled_seeds, read_compiled_file};
constinit const Reader cache_entries{"cache", cache_seeds, read_cache_file};

}  // namespace backplane::fuzz
