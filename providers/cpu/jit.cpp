#include "cpu/jit.hpp"

#include <cmath>
#include <cstring>
#include <map>

#include <llvm/ExecutionEngine/JITLink/JITLink.h>

#include "cpu/code_pages.hpp"
#include "cpu_runtime/llvm_compiler.hpp"

namespace backplane::cpu {
namespace {

namespace jitlink = llvm::jitlink;
using cpu_runtime::ObjectFile;
using llvm::orc::ExecutorAddr;
using Library = std::map<std::string, ExecutorAddr>;

/// Everything that generated code may call. The process's own symbols stay out of its reach.
Library library_functions() {
    Library library;
    const auto add = [&](const std::string& name, auto* function) {
        library[name] = ExecutorAddr::fromPtr(function);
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
    return library;
}

/// Puts all sections in the same pages, which own them from then on. Generated code has no global variables.
class Placement final : public jitlink::JITLinkMemoryManager {
public:
    explicit Placement(CodePages& pages) : pages_(pages) {}

    void allocate(const jitlink::JITLinkDylib* /*library*/, jitlink::LinkGraph& graph,
                  OnAllocatedFunction go_on) override {
        // Loops keep their places in cache lines, whatever comes before their function.
        constexpr std::uint64_t cache_line = 64;
        jitlink::BasicLayout layout(graph);
        for (auto& [group, segment] : layout.segments()) {
            segment.WorkingMem =
                pages_.take(llvm::SaturatingAdd<std::uint64_t>(segment.ContentSize, segment.ZeroFillSize),
                            std::max(segment.Alignment.value(), cache_line));
            if (segment.WorkingMem == nullptr)
                return go_on(llvm::createStringError("an object file's sections are larger than it is"));
            segment.Addr = ExecutorAddr::fromPtr(segment.WorkingMem);
        }
        if (llvm::Error error = layout.apply()) return go_on(std::move(error));
        go_on(std::make_unique<Placed>());
    }

    void deallocate(std::vector<FinalizedAlloc> /*allocations*/, OnDeallocatedFunction go_on) override {
        go_on(llvm::Error::success());
    }

private:
    struct Placed final : InFlightAlloc {
        void abandon(OnAbandonedFunction go_on) override { go_on(llvm::Error::success()); }
        void finalize(OnFinalizedFunction go_on) override { go_on(FinalizedAlloc()); }
    };

    CodePages& pages_;
};

/// The one function that an object file is linked for.
struct Entry {
    std::string name;
    ExecutorAddr address = {};
    std::string failure = {};
};

/// Answers the linker at once, so the link has ended when `jitlink::link` returns.
class Link final : public jitlink::JITLinkContext {
public:
    Link(Placement& placement, const Library& library, Entry& entry)
        : JITLinkContext(nullptr), placement_(placement), library_(library), entry_(entry) {}

    jitlink::JITLinkMemoryManager& getMemoryManager() override { return placement_; }
    void notifyFailed(llvm::Error error) override { entry_.failure = llvm::toString(std::move(error)); }
    void notifyFinalized(jitlink::JITLinkMemoryManager::FinalizedAlloc /*allocation*/) override {}

    llvm::Error notifyResolved(jitlink::LinkGraph& graph) override {
        for (const jitlink::Symbol* symbol : graph.defined_symbols()) {
            if (symbol->hasName() && *symbol->getName() == entry_.name) entry_.address = symbol->getAddress();
        }
        return llvm::Error::success();
    }

    /// Going on destroys this object.
    void lookup(const LookupMap& wanted,
                std::unique_ptr<jitlink::JITLinkAsyncLookupContinuation> go_on) override {
        jitlink::AsyncLookupResult found;
        for (const auto& symbol : wanted) {
            const std::string name = (*symbol.first).str();
            const auto function = library_.find(name);
            if (function == library_.end())
                return go_on->run(llvm::createStringError("undefined symbol: " + name));
            found[symbol.first] = {function->second, llvm::JITSymbolFlags::Exported};
        }
        go_on->run(std::move(found));
    }

private:
    Placement& placement_;
    const Library& library_;
    Entry& entry_;
};

/// The linker owns all of LLVM's objects, so an exception from inside it leaks them.
ExecutorAddr link_object(const ObjectFile& object, const std::string& function, Placement& placement,
                         const Library& library) {
    Entry entry{function};
    // Names outlive the graph, and must not outlive their pool.
    const auto names = std::make_shared<llvm::orc::SymbolStringPool>();
    if (auto graph = jitlink::createLinkGraphFromObject(llvm::MemoryBufferRef(object, function), names)) {
        jitlink::link(std::move(*graph), std::make_unique<Link>(placement, library, entry));
    } else {
        entry.failure = llvm::toString(graph.takeError());
    }
    if (entry.failure.empty() && entry.address.isNull()) entry.failure = "undefined symbol: " + function;
    if (!entry.failure.empty()) fail(ErrorCode::compile_failed, "linking failed: ", entry.failure);
    return entry.address;
}

/// A file's headers and tables are larger than the padding and stubs that linking adds. Spare pages cost
/// nothing.
std::size_t room_for(std::span<const ObjectFile> objects) {
    std::size_t bytes = 0;
    for (const ObjectFile& object : objects) bytes += 2 * object.size();
    return bytes;
}

class NativeCode final : public cpu_runtime::LoadedCode {
public:
    explicit NativeCode(std::span<const ObjectFile> objects) : pages_(room_for(objects)) {
        const Library library = library_functions();
        Placement placement(pages_);
        functions_.reserve(objects.size());
        for (const ObjectFile& object : objects) {
            const std::string name = cpu_runtime::function_name(functions_.size());
            functions_.push_back(link_object(object, name, placement, library).toPtr<Function>());
        }
        pages_.make_executable();
    }

    void call(std::size_t function, std::span<void* const> buffers,
              std::span<const std::int64_t> scalars) const override {
        functions_[function](buffers.data(), scalars.data());
    }

private:
    using Function = void (*)(void* const* buffers, const std::int64_t* scalars);

    CodePages pages_;
    std::vector<Function> functions_;
};

}  // namespace

std::unique_ptr<const cpu_runtime::LoadedCode> load_native_code(std::span<const ObjectFile> objects) {
    return std::make_unique<NativeCode>(objects);
}

}  // namespace backplane::cpu
