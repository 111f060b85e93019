#include "cpu/jit.hpp"

#include <cmath>
#include <cstring>

#include <llvm/ExecutionEngine/Orc/AbsoluteSymbols.h>
#include <llvm/ExecutionEngine/Orc/LLJIT.h>
#include <llvm/ExecutionEngine/Orc/ObjectLinkingLayer.h>

#include "cpu/processor.hpp"
#include "cpu_runtime/llvm_compiler.hpp"

namespace backplane::cpu {
namespace {

namespace orc = llvm::orc;

void check(llvm::Error error) {
    if (error) fail(ErrorCode::compile_failed, "LLVM failed: ", llvm::toString(std::move(error)));
}

template <typename T>
T take(llvm::Expected<T> expected) {
    if (!expected) check(expected.takeError());
    return std::move(*expected);
}

/// Everything that generated code may call. The process's own symbols stay out of its reach.
orc::SymbolMap library_functions(orc::LLJIT& jit) {
    orc::SymbolMap symbols;
    const auto add = [&](const std::string& name, auto* function) {
        symbols[jit.mangleAndIntern(name)] = {orc::ExecutorAddr::fromPtr(function),
                                              llvm::JITSymbolFlags::Exported};
    };
    using Unary = std::tuple<const char*, double (*)(double), float (*)(float)>;
    for (const auto& [name, wide, single] :
         {Unary{"exp", ::exp, ::expf}, Unary{"log", ::log, ::logf}, Unary{"sin", ::sin, ::sinf},
          Unary{"cos", ::cos, ::cosf}, Unary{"tanh", ::tanh, ::tanhf}, Unary{"erf", ::erf, ::erff},
          Unary{"floor", ::floor, ::floorf}, Unary{"rint", ::rint, ::rintf}}) {
        add(name, wide);
        add(concatenate(name, 'f'), single);
    }
    using Binary = std::tuple<const char*, double (*)(double, double), float (*)(float, float)>;
    for (const auto& [name, wide, single] : {Binary{"pow", ::pow, ::powf}, Binary{"atan2", ::atan2, ::atan2f},
                                             Binary{"fmod", ::fmod, ::fmodf}}) {
        add(name, wide);
        add(concatenate(name, 'f'), single);
    }
    add("memcpy", ::memcpy);
    add("memset", ::memset);
    return symbols;
}

std::unique_ptr<orc::LLJIT> create_linker() {
    orc::JITTargetMachineBuilder target((llvm::Triple(host_instruction_sets().back().llvm_triple)));
    target.setRelocationModel(llvm::Reloc::PIC_).setCodeModel(llvm::CodeModel::Small);
    auto jit = take(orc::LLJITBuilder()
                        .setJITTargetMachineBuilder(target)
                        .setLinkProcessSymbolsByDefault(false)
                        .setPlatformSetUp(orc::setUpInactivePlatform)
                        .setObjectLinkingLayerCreator([](orc::ExecutionSession& session) {
                            return std::make_unique<orc::ObjectLinkingLayer>(session);
                        })
                        .create());
    // A failure also comes back from the look-up; by default it would be printed too.
    jit->getExecutionSession().setErrorReporter(llvm::consumeError);
    check(jit->getMainJITDylib().define(orc::absoluteSymbols(library_functions(*jit))));
    return jit;
}

class NativeCode final : public cpu_runtime::LoadedCode {
public:
    explicit NativeCode(std::span<const cpu_runtime::ObjectFile> objects) {
        for (std::size_t module = 0; module < objects.size(); ++module) {
            check(jit_->addObjectFile(llvm::MemoryBuffer::getMemBufferCopy(objects[module])));
            functions_.push_back(take(jit_->lookup(cpu_runtime::function_name(module))).toPtr<Function>());
        }
    }

    void call(std::size_t function, std::span<void* const> buffers,
              std::span<const std::int64_t> scalars) const override {
        functions_[function](buffers.data(), scalars.data());
    }

private:
    using Function = void (*)(void* const* buffers, const std::int64_t* scalars);

    std::unique_ptr<orc::LLJIT> jit_ = create_linker();
    std::vector<Function> functions_;
};

}  // namespace

std::unique_ptr<const cpu_runtime::LoadedCode> load_native_code(
    std::span<const cpu_runtime::ObjectFile> objects) {
    return std::make_unique<NativeCode>(objects);
}

}  // namespace backplane::cpu
