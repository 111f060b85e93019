#include "wasm/sandbox.hpp"

#include <backplane/sdk/owned_buffer.hpp>

#include "wasm/toolchain.hpp"

namespace backplane::wasm {
namespace {

constexpr std::uint64_t stack_alignment = 16;

/// A module with a stack of its own. It serves one thread at a time.
class Instance {
public:
    Instance(const Engine& engine, LinearMemory& memory, Handle module, std::size_t functions)
        : engine_(engine), memory_(memory) {
        constexpr std::string_view action = "start the module";
        Extern import{Extern::shared_memory};
        import.of.words[0] = reinterpret_cast<std::uintptr_t>(memory.handle());
        Opaque instance;
        Handle trap = nullptr;
        Handle error = engine.new_instance(context_, module, &import, 1, &instance, &trap);
        engine.check(ErrorCode::internal, action, error, trap);
        const auto exported = [&](const std::string& name) {
            Extern found;
            if (!engine.find_export(context_, &instance, name.data(), name.size(), &found))
                fail(ErrorCode::internal, "the module does not export ", name);
            return found.of;
        };
        for (std::size_t i = 0; i < functions; ++i)
            functions_.push_back(exported(cpu_runtime::function_name(i)));
        const Opaque stack_pointer = exported(stack_pointer_name);
        const Integer32 top{.value = memory.offset_of(host_address(stack_.get()) + stack_bytes)};
        engine.check(ErrorCode::internal, action, engine.set_global(context_, &stack_pointer, &top));
    }

    void call(std::size_t function, std::span<void* const> buffers, std::span<const std::int64_t> scalars) {
        const std::uint64_t bytes = scalars.size_bytes() + (buffers.size() * sizeof(std::uint32_t));
        if (bytes > arguments_.get().size) arguments_ = OwnedBuffer(memory_, bytes, stack_alignment);
        auto* numbers = host_address<std::int64_t>(arguments_.get());
        auto* addresses = reinterpret_cast<std::uint32_t*>(std::ranges::copy(scalars, numbers).out);
        std::ranges::transform(buffers, addresses, [&](void* buffer) { return memory_.offset_of(buffer); });
        std::array<RawArgument, 2> tables{{{memory_.offset_of(addresses)}, {memory_.offset_of(numbers)}}};
        Handle trap = nullptr;
        Handle error = engine_.call(context_, &functions_.at(function), tables.data(), tables.size(), &trap);
        engine_.check(ErrorCode::internal, "finish a step", error, trap);
    }

private:
    static constexpr std::uint64_t usual_argument_bytes = 1024;

    const Engine& engine_;
    LinearMemory& memory_;
    OwnedBuffer stack_{memory_, stack_bytes, stack_alignment};
    OwnedBuffer arguments_{memory_, usual_argument_bytes, stack_alignment};
    Owned store_{engine_.new_store(engine_.handle(), nullptr, nullptr), engine_.delete_store};
    Handle context_ = engine_.context_of(store_.get());
    std::vector<Opaque> functions_;
};

class Sandbox final : public cpu_runtime::LoadedCode {
public:
    Sandbox(const Engine& engine, LinearMemory& memory, std::span<const cpu_runtime::ObjectFile> objects)
        : engine_(engine), memory_(memory), functions_(objects.size()) {
        const std::string bytes = link_module(objects, Memory::shared);
        Handle made = nullptr;
        engine.check(ErrorCode::compile_failed, "compile the module",
                     engine.new_module(engine.handle(), bytes.data(), bytes.size(), &made));
        module_.reset(made);
    }

    /// An instance that has trapped is dropped, since its stack pointer is left where it was.
    void call(std::size_t function, std::span<void* const> buffers,
              std::span<const std::int64_t> scalars) const override {
        std::unique_ptr<Instance> instance = take_instance();
        instance->call(function, buffers, scalars);
        const std::scoped_lock lock(mutex_);
        idle_.push_back(std::move(instance));
    }

private:
    [[nodiscard]] std::unique_ptr<Instance> take_instance() const {
        const std::scoped_lock lock(mutex_);
        if (idle_.empty()) return std::make_unique<Instance>(engine_, memory_, module_.get(), functions_);
        std::unique_ptr<Instance> instance = std::move(idle_.back());
        idle_.pop_back();
        return instance;
    }

    const Engine& engine_;
    LinearMemory& memory_;
    std::size_t functions_;
    Owned module_{nullptr, engine_.delete_module};
    mutable std::mutex mutex_;
    mutable std::vector<std::unique_ptr<Instance>> idle_;
};

}  // namespace

std::unique_ptr<const cpu_runtime::LoadedCode> load_into_sandbox(
    const Engine& engine, LinearMemory& memory, std::span<const cpu_runtime::ObjectFile> objects) {
    return std::make_unique<Sandbox>(engine, memory, objects);
}

}  // namespace backplane::wasm
