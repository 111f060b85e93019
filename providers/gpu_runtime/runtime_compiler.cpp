#include "gpu_runtime/runtime_compiler.hpp"

#include <memory>
#include <regex>

namespace backplane::gpu_runtime {

RuntimeCompiler::RuntimeCompiler(const SharedLibrary& library, const std::string& prefix,
                                 const std::string& code)
    : prefix_(prefix) {
    const auto find = [&](auto*& function, const std::string& name) {
        library.find(function, (prefix + name).c_str());
    };
    find(version_, "Version");
    find(text_of_, "GetErrorString");
    find(create_, "CreateProgram");
    find(destroy_, "DestroyProgram");
    find(compile_, "CompileProgram");
    find(log_.size, "GetProgramLogSize");
    find(log_.bytes, "GetProgramLog");
    find(code_.size, "Get" + code + "Size");
    find(code_.bytes, "Get" + code);
}

std::string RuntimeCompiler::Getter::read(void* program) const {
    std::size_t count = 0;
    if (size(program, &count) != 0) return {};
    std::string result(count, 0);
    return count != 0 && bytes(program, result.data()) == 0 ? result : std::string();
}

std::string RuntimeCompiler::version() const {
    int major = 0;
    int minor = 0;
    version_(&major, &minor);
    return concatenate(prefix_, ' ', major, '.', minor);
}

void RuntimeCompiler::start() const {
    void* program = nullptr;
    if (create_(&program, "", "empty.cu", 0, nullptr, nullptr) == 0) destroy_(&program);
}

RuntimeCompiler::Output RuntimeCompiler::compile(const std::string& source,
                                                 std::span<const std::string> flags) const {
    void* program = nullptr;
    if (const int result = create_(&program, source.c_str(), "step.cu", 0, nullptr, nullptr); result != 0)
        fail(ErrorCode::compile_failed, prefix_, " could not start: ", text_of_(result));
    const std::unique_ptr<void*, int (*)(void**)> owner(&program, destroy_);
    std::vector<const char*> words;
    words.reserve(flags.size());
    for (const std::string& flag : flags) words.push_back(flag.c_str());
    const int result = compile_(program, static_cast<int>(words.size()), words.data());
    Output output{result == 0 ? code_.read(program) : "", log_.read(program)};
    std::erase(output.log, 0);
    if (output.code.empty())
        fail(ErrorCode::compile_failed, version(), " gave no code (", text_of_(result), "): ", output.log);
    return output;
}

std::map<std::string, std::uint64_t> figures_in(const std::string& log,
                                                const std::map<std::string, std::string>& patterns) {
    std::map<std::string, std::uint64_t> figures;
    for (const auto& [name, pattern] : patterns) {
        if (std::smatch match; std::regex_search(log, match, std::regex(pattern)))
            figures[name] = std::stoull(match.str(1));
    }
    return figures;
}

}  // namespace backplane::gpu_runtime
