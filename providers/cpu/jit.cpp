#include "cpu/jit.hpp"

#include <atomic>
#include <cmath>
#include <cstring>
#include <mutex>
#include <numeric>

#include <llvm/AsmParser/Parser.h>
#include <llvm/ExecutionEngine/Orc/AbsoluteSymbols.h>
#include <llvm/ExecutionEngine/Orc/CompileUtils.h>
#include <llvm/ExecutionEngine/Orc/LLJIT.h>
#include <llvm/ExecutionEngine/Orc/ObjectLinkingLayer.h>
#include <llvm/IR/Verifier.h>
#include <llvm/Passes/PassBuilder.h>
#include <llvm/Support/CommandLine.h>
#include <llvm/Support/SourceMgr.h>
#include <llvm/Support/TargetSelect.h>
#include <llvm/TargetParser/Host.h>

#include "codegen/llvm_printer.hpp"

namespace backplane::cpu {
namespace {

namespace orc = llvm::orc;

struct Level {
    /// The schedules have already vectorised and tiled, so LLVM is only asked to tidy up after them.
    std::string_view passes;
    llvm::CodeGenOptLevel backend;
};

constexpr std::array<Level, 4> levels{{
    {"always-inline,function(sroa)", llvm::CodeGenOptLevel::None},
    {"always-inline,function(sroa,early-cse,simplifycfg,loop-mssa(loop-rotate,licm))",
     llvm::CodeGenOptLevel::Less},
    {"always-inline,function(sroa,early-cse,instcombine<no-verify-fixpoint>,simplifycfg,reassociate,"
     "loop-mssa(loop-rotate,licm),loop(loop-unroll-full),early-cse,instcombine<no-verify-fixpoint>,"
     "simplifycfg,"
     "loop-mssa(licm))",
     llvm::CodeGenOptLevel::Default},
    {"always-inline,function(sroa,early-cse,instcombine<no-verify-fixpoint>,simplifycfg,reassociate,"
     "loop-mssa(loop-rotate,licm,simple-loop-unswitch<nontrivial>),loop(indvars,loop-unroll-full),gvn,"
     "instcombine<no-verify-fixpoint>,simplifycfg,loop-mssa(licm))",
     llvm::CodeGenOptLevel::Aggressive},
}};

constexpr std::array<std::pair<const char*, const char*>, 2> llvm_options{{
    // Strength reduction takes two fifths of the time to compile, and makes nothing faster.
    {"disable-lsr", "true"},
    // The scheduler hoists the loads of a register tile, and then spills them.
    {"enable-misched", "false"},
}};

void check(llvm::Error error) {
    if (error) fail(ErrorCode::compile_failed, "LLVM failed: ", llvm::toString(std::move(error)));
}

template <typename T>
T take(llvm::Expected<T> expected) {
    if (!expected) check(expected.takeError());
    return std::move(*expected);
}

std::string function_name(std::size_t module) {
    return concatenate(codegen::llvm_entry_name, module);
}

void optimize(llvm::Module& module, llvm::TargetMachine& machine, std::string_view passes) {
    llvm::LoopAnalysisManager loops;
    llvm::FunctionAnalysisManager functions;
    llvm::CGSCCAnalysisManager call_graph;
    llvm::ModuleAnalysisManager modules;
    llvm::PassBuilder builder(&machine);
    builder.registerModuleAnalyses(modules);
    builder.registerCGSCCAnalyses(call_graph);
    builder.registerFunctionAnalyses(functions);
    builder.registerLoopAnalyses(loops);
    builder.crossRegisterProxies(loops, functions, call_graph, modules);
    llvm::ModulePassManager pipeline;
    check(builder.parsePassPipeline(pipeline, passes));
    pipeline.run(module, modules);
}

ObjectFile compile_module(const std::string& text, const std::string& name, llvm::TargetMachine& machine,
                          const Level& level) {
    llvm::LLVMContext context;
    llvm::SMDiagnostic diagnostic;
    const std::unique_ptr<llvm::Module> module = llvm::parseAssemblyString(text, diagnostic, context);
    if (!module) {
        fail(ErrorCode::internal, "generated code does not parse: ", diagnostic.getMessage().str(), " in '",
             diagnostic.getLineContents().str(), "'");
    }
    // LLVM may abort on a malformed module.
    std::string complaints;
    if (llvm::raw_string_ostream stream(complaints); llvm::verifyModule(*module, &stream)) {
        fail(ErrorCode::internal, "generated code is malformed: ", complaints);
    }
    module->setTargetTriple(machine.getTargetTriple());
    module->setDataLayout(machine.createDataLayout());
    module->getFunction(codegen::llvm_entry_name)->setName(name);
    optimize(*module, machine, level.passes);
    return take(orc::SimpleCompiler(machine)(*module))->getBuffer().str();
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

orc::JITTargetMachineBuilder target_for(const InstructionSet& instruction_set, const Level& level) {
    static std::once_flag initialized;
    std::call_once(initialized, [] {
        llvm::InitializeNativeTarget();
        llvm::InitializeNativeTargetAsmPrinter();
        // This copy of LLVM is ours alone.
        for (const auto& [name, value] : llvm_options) {
            if (llvm::cl::Option* option = llvm::cl::getRegisteredOptions().lookup(name))
                option->addOccurrence(0, name, value);
        }
    });
    orc::JITTargetMachineBuilder target((llvm::Triple(llvm::sys::getProcessTriple())));
    target.setCPU(instruction_set.llvm_cpu)
        .setFeatures(instruction_set.llvm_features)
        .setCodeGenOptLevel(level.backend)
        .setRelocationModel(llvm::Reloc::PIC_)
        .setCodeModel(llvm::CodeModel::Small);
    return target;
}

std::unique_ptr<orc::LLJIT> create_linker(const orc::JITTargetMachineBuilder& target) {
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

}  // namespace

std::vector<ObjectFile> compile_modules(std::span<const std::string> modules,
                                        const InstructionSet& instruction_set, int level,
                                        const Services& services) {
    const Level& settings = levels.at(static_cast<std::size_t>(level));
    const orc::JITTargetMachineBuilder target = target_for(instruction_set, settings);
    // The longest go first, so that the threads end together.
    std::vector<std::size_t> order(modules.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::sort(order, std::greater(), [&](std::size_t module) { return modules[module].size(); });

    std::vector<ObjectFile> objects(modules.size());
    std::atomic<std::size_t> next = 0;
    services.executor.parallel_for(std::min(services.executor.threads(), modules.size()), [&](std::size_t) {
        const auto machine = take(orc::JITTargetMachineBuilder(target).createTargetMachine());
        for (std::size_t turn = next++; turn < modules.size(); turn = next++) {
            services.cancellation.throw_if_requested();
            const std::size_t module = order[turn];
            objects[module] = compile_module(modules[module], function_name(module), *machine, settings);
        }
    });
    return objects;
}

NativeCode::NativeCode(std::span<const ObjectFile> objects)
    : jit_(create_linker(target_for(host_instruction_sets().back(), levels.front()))) {
    for (std::size_t module = 0; module < objects.size(); ++module) {
        check(jit_->addObjectFile(llvm::MemoryBuffer::getMemBufferCopy(objects[module])));
        functions_.push_back(take(jit_->lookup(function_name(module))).toPtr<NativeFunction>());
    }
}

NativeCode::~NativeCode() = default;

}  // namespace backplane::cpu
