#include "cpu_runtime/llvm_compiler.hpp"

#include <atomic>
#include <numeric>

#include <llvm/AsmParser/Parser.h>
#include <llvm/IR/DiagnosticInfo.h>
#include <llvm/IR/DiagnosticPrinter.h>
#include <llvm/IR/LegacyPassManager.h>
#include <llvm/IR/Module.h>
#include <llvm/IR/Verifier.h>
#include <llvm/MC/TargetRegistry.h>
#include <llvm/Passes/PassBuilder.h>
#include <llvm/Support/SourceMgr.h>
#include <llvm/Target/TargetMachine.h>

#include "codegen/llvm_printer.hpp"
#include "cpu_runtime/llvm_guard.hpp"

namespace backplane::cpu_runtime {
namespace {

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

std::unique_ptr<llvm::TargetMachine> machine_for(const InstructionSet& set, const Level& level) {
    const llvm::Triple triple(set.llvm_triple);
    std::string problem;
    const llvm::Target* target = llvm::TargetRegistry::lookupTarget(triple, problem);
    if (target == nullptr) fail(ErrorCode::compile_failed, "LLVM failed: ", problem);
    return std::unique_ptr<llvm::TargetMachine>(
        target->createTargetMachine(triple, set.llvm_cpu, set.llvm_features, {},
                                    set.is_position_independent ? llvm::Reloc::PIC_ : llvm::Reloc::Static,
                                    llvm::CodeModel::Small, level.backend));
}

struct Optimizer {
    explicit Optimizer(llvm::TargetMachine& machine) : builder(&machine) {}

    llvm::LoopAnalysisManager loops;
    llvm::FunctionAnalysisManager functions;
    llvm::CGSCCAnalysisManager call_graph;
    llvm::ModuleAnalysisManager modules;
    llvm::PassBuilder builder;
    llvm::ModulePassManager pipeline;
};

void optimize(llvm::Module& module, llvm::TargetMachine& machine, std::string_view passes) {
    auto optimizer = std::make_unique<Optimizer>(machine);
    const LeakOnThrow leak_optimizer(optimizer);
    auto& [loops, functions, call_graph, modules, builder, pipeline] = *optimizer;
    builder.registerModuleAnalyses(modules);
    builder.registerCGSCCAnalyses(call_graph);
    builder.registerFunctionAnalyses(functions);
    builder.registerLoopAnalyses(loops);
    builder.crossRegisterProxies(loops, functions, call_graph, modules);
    if (llvm::Error error = builder.parsePassPipeline(pipeline, passes))
        fail(ErrorCode::internal, "LLVM failed: ", llvm::toString(std::move(error)));
    pipeline.run(module, modules);
}

ObjectFile emit(llvm::Module& module, llvm::TargetMachine& machine) {
    llvm::SmallString<0> bytes;
    llvm::raw_svector_ostream stream(bytes);
    auto passes = std::make_unique<llvm::legacy::PassManager>();
    const LeakOnThrow leak_passes(passes);
    if (machine.addPassesToEmitFile(*passes, stream, nullptr, llvm::CodeGenFileType::ObjectFile))
        fail(ErrorCode::internal, "LLVM writes no object files for ", machine.getTargetTriple().str());
    passes->run(module);
    return bytes.str().str();
}

/// By default LLVM prints a diagnostic, and ends the process after an error.
void throw_if_error(const llvm::DiagnosticInfo* diagnostic, void* /*context*/) {
    if (diagnostic->getSeverity() != llvm::DS_Error) return;
    std::string message;
    llvm::raw_string_ostream stream(message);
    llvm::DiagnosticPrinterRawOStream printer(stream);
    diagnostic->print(printer);
    fail(ErrorCode::compile_failed, "LLVM failed: ", message);
}

ObjectFile compile_module(const std::string& text, const std::string& name,
                          std::unique_ptr<llvm::TargetMachine>& machine, const Level& level) {
    const LeakOnThrow leak_machine(machine);
    auto context = std::make_unique<llvm::LLVMContext>();
    const LeakOnThrow leak_context(context);
    context->setDiagnosticHandlerCallBack(throw_if_error);
    llvm::SMDiagnostic diagnostic;
    std::unique_ptr<llvm::Module> module = llvm::parseAssemblyString(text, diagnostic, *context);
    const LeakOnThrow leak_module(module);
    if (!module) {
        fail(ErrorCode::internal, "generated code does not parse: ", diagnostic.getMessage().str(), " in '",
             diagnostic.getLineContents().str(), "'");
    }
    // LLVM may abort on a malformed module.
    std::string complaints;
    if (llvm::raw_string_ostream stream(complaints); llvm::verifyModule(*module, &stream)) {
        fail(ErrorCode::internal, "generated code is malformed: ", complaints);
    }
    module->setTargetTriple(machine->getTargetTriple());
    module->setDataLayout(machine->createDataLayout());
    module->getFunction(codegen::llvm_entry_name)->setName(name);
    optimize(*module, *machine, level.passes);
    return emit(*module, *machine);
}

/// LLVM registers each pass the first time that it is used.
void register_passes(const InstructionSet& instruction_set, std::size_t level) {
    static std::array<LlvmStart, levels.size()> starts;
    starts.at(level).once([&] {
        auto machine = machine_for(instruction_set, levels.at(level));
        compile_module(concatenate("define void @", codegen::llvm_entry_name, "() { ret void }"), "empty",
                       machine, levels.at(level));
    });
}

}  // namespace

std::string function_name(std::size_t module) {
    return concatenate(codegen::llvm_entry_name, module);
}

std::vector<ObjectFile> compile_modules(std::span<const std::string> modules,
                                        const InstructionSet& instruction_set, int level,
                                        const Services& services) {
    const Level& settings = levels.at(static_cast<std::size_t>(level));
    register_passes(instruction_set, static_cast<std::size_t>(level));
    // The longest go first, so that the threads end together.
    std::vector<std::size_t> order(modules.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::sort(order, std::greater(), [&](std::size_t module) { return modules[module].size(); });

    std::vector<ObjectFile> objects(modules.size());
    std::atomic<std::size_t> next = 0;
    services.executor.parallel_for(std::min(services.executor.threads(), modules.size()), [&](std::size_t) {
        auto machine = machine_for(instruction_set, settings);
        for (std::size_t turn = next++; turn < modules.size(); turn = next++) {
            services.cancellation.throw_if_requested();
            const std::size_t module = order[turn];
            objects[module] = compile_module(modules[module], function_name(module), machine, settings);
        }
    });
    return objects;
}

}  // namespace backplane::cpu_runtime
