#include "import/npz.hpp"

#include "import/mapped_file.hpp"
#include "import/messages.hpp"
#include "import/npy.hpp"
#include "import/zip.hpp"

namespace backplane::core {
namespace {

constexpr std::string_view extension = ".npy";

}  // namespace

std::vector<NamedTensor> parse_npz(const Weight& content) {
    const std::vector<ZipMember> members = list_zip(content->bytes());
    std::vector<NamedTensor> arrays;
    arrays.reserve(members.size());
    for (const ZipMember& member : members) {
        expect(member.name.ends_with(extension), "it is a zip archive with '", member.name,
               "' in it, perhaps from torch.save. Save the arrays with numpy.savez.");
        const std::string name = member.name.substr(0, member.name.size() - extension.size());
        arrays.push_back({name, concerning(concatenate("array '", name, "'"),
                                           [&] { return parse_npy(unpack(content, member)); })});
    }
    return arrays;
}

void write_npz(const std::filesystem::path& archive, std::span<const NamedTensor> arrays) {
    std::vector<std::string> headers(arrays.size());
    std::vector<FileToZip> files(arrays.size());
    for (std::size_t i = 0; i < arrays.size(); ++i) {
        const auto& [name, tensor] = arrays[i];
        headers[i] = npy_header(tensor.type);
        files[i] = {concatenate(name, extension), {headers[i], as_text(tensor.elements->bytes())}};
    }
    write_zip(archive, files);
}

}  // namespace backplane::core
