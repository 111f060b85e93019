#include "runtime/kernel_compiler.hpp"

#include "cache/kernel_key.hpp"
#include "plugins/names.hpp"
#include "runtime/device_options.hpp"
#include "runtime/runtime.hpp"

namespace backplane::core {
namespace {

/// Whether compiling would fail in the same way, so that an entry is not to blame.
bool is_beyond_the_entry(const Error& error) {
    return error.code() == ErrorCode::cancelled || error.code() == ErrorCode::out_of_memory;
}

}  // namespace

/// One subgraph for one device.
struct KernelCompiler::Job {
    const Device& device;
    const Graph& subgraph;
    const Services& services;
    std::string plugin;
    CompilationOptions options;
    std::string known_key = {};

    /// It may read every weight, so it is worked out only when it is needed.
    const std::string& key() {
        if (known_key.empty()) known_key = kernel_key(subgraph, options, device.capability());
        return known_key;
    }

    [[nodiscard]] std::unique_ptr<CustomKernel> restore(const Weight& bytes) const {
        return device.provider().deserialize(bytes->bytes(), subgraph, options, services);
    }
};

KernelCompiler::KernelCompiler(std::shared_ptr<Runtime> runtime, CompilationOptions options,
                               std::shared_ptr<const Precompiled> given, Precompiled* collected)
    : runtime_(std::move(runtime)),
      options_(std::move(options)),
      given_(std::move(given)),
      collected_(collected) {}

std::unique_ptr<CustomKernel> KernelCompiler::obtain(const Device& device, const Graph& subgraph,
                                                     const Services& services) {
    Job job{device, subgraph, services, plugin_part(device.id()), options_for(device, options_)};
    if (collected_ != nullptr && plugin_part(collected_->target) == job.plugin) return compile_for_file(job);
    // Only compiling gives the generated code.
    if (options_.debug) return compile(job);
    std::unique_ptr<CustomKernel> kernel = from_file(job);
    // A difference is traced by compiling parts, so the whole must come from the same compiler.
    if (!kernel && options_.verify) return compile(job);
    if (!kernel) kernel = from_cache(job);
    if (kernel) {
        count({.cache_hits = 1});
        return kernel;
    }
    kernel = compile(job);
    add_to_cache(job, *kernel);
    return kernel;
}

std::unique_ptr<CustomKernel> KernelCompiler::compile(const Job& job) {
    count({.compilations = 1});
    const Span span(runtime_->host_log(), OperationKind::compile, "generate code for ", job.device.id());
    const auto start = std::chrono::steady_clock::now();
    std::unique_ptr<CustomKernel> kernel =
        job.device.provider().compile(job.subgraph, job.options, job.services);
    if (!kernel) fail(ErrorCode::compile_failed, "its provider returned no kernel");
    const auto time = std::chrono::ceil<std::chrono::microseconds>(std::chrono::steady_clock::now() - start);
    const KernelInfo info = kernel->info();
    count({.kernels_generated = std::max<std::uint64_t>(info.steps.size(), 1),
           .code_bytes = info.code_bytes.value_or(0),
           .code_generation_us = static_cast<std::uint64_t>(time.count())});
    return kernel;
}

std::unique_ptr<CustomKernel> KernelCompiler::compile_for_file(Job& job) {
    std::unique_ptr<CustomKernel> kernel = compile(job);
    Weight bytes = make_weight(kernel->serialize());
    const std::scoped_lock lock(mutex_);
    collected_->kernels.insert_or_assign(job.key(), std::move(bytes));
    return kernel;
}

std::unique_ptr<CustomKernel> KernelCompiler::from_file(Job& job) {
    if (!given_ || plugin_part(given_->target) != job.plugin) return nullptr;
    const Span span(runtime_->host_log(), OperationKind::cache, "restore from the file for ",
                    job.device.id());
    const auto found = given_->kernels.find(job.key());
    if (found == given_->kernels.end()) {
        runtime_->logger().warning(
            "compiling anew, since the file has no kernel for these shapes and options");
        return nullptr;
    }
    try {
        return job.restore(found->second);
    } catch (const Error& error) {
        if (error.code() == ErrorCode::unavailable)
            fail(error.code(), "the file was compiled for ", given_->target, ": ", error.what(),
                 ". Compile the model for this machine");
        if (is_beyond_the_entry(error) || error.code() == ErrorCode::device_lost) throw;
        runtime_->logger().warning("compiling anew, since the file's kernel cannot be restored: ",
                                   error.what());
        return nullptr;
    }
}

std::string KernelCompiler::cache_key(Job& job) const {
    return key_on_device(job.key(), job.device.details(), job.device.provider().settings(),
                         runtime_->registry().build_of(job.plugin));
}

std::unique_ptr<CustomKernel> KernelCompiler::from_cache(Job& job) {
    KernelCache& cache = runtime_->cache();
    if (!cache.is_on() || !cache.knows_plugin(job.plugin)) return nullptr;
    const Span span(runtime_->host_log(), OperationKind::cache, "cache look-up for ", job.device.id());
    const std::string key = cache_key(job);
    const Weight bytes = cache.find(job.plugin, key);
    if (OperationProfile* lookup = span.operation()) lookup->name += bytes ? ": hit" : ": miss";
    try {
        return bytes ? job.restore(bytes) : nullptr;
    } catch (const Error& error) {
        if (is_beyond_the_entry(error)) throw;
        cache.reject(job.plugin, key);
        if (error.code() == ErrorCode::device_lost) throw;
        runtime_->logger().info("compiling anew, since a cached kernel cannot be restored: ", error.what());
        return nullptr;
    }
}

void KernelCompiler::add_to_cache(Job& job, const CustomKernel& kernel) {
    if (!runtime_->cache().is_on()) return;
    const Span span(runtime_->host_log(), OperationKind::cache, "add to the cache for ", job.device.id());
    try {
        const Weight bytes = make_weight(kernel.serialize());
        runtime_->cache().keep(job.plugin, cache_key(job), bytes);
        count({.cache_misses = 1});
    } catch (const Error& error) {
        if (error.code() == ErrorCode::device_lost) throw;
        runtime_->logger().debug("a kernel of ", job.device.id(), " is not cached: ", error.what());
    }
}

void KernelCompiler::count(const CompilerStats& more) {
    runtime_->cache().count(more);
    const std::scoped_lock lock(mutex_);
    add_counts(statistics_, more);
}

CompilerStats KernelCompiler::statistics() const {
    const std::scoped_lock lock(mutex_);
    return statistics_;
}

}  // namespace backplane::core
