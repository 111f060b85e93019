#include "api/handles.hpp"
#include "api/watched_terms.hpp"
#include "runtime/ahead_of_time.hpp"
#include "runtime/host_support.hpp"
#include "runtime/standalone.hpp"

using namespace backplane;
using namespace backplane::core;

namespace {

CompileRequest request_from(const bp_placement& placement, const bp_compilation_options* options) {
    CompileRequest request{.devices = optional_text(placement.devices),
                           .no_fallback = placement.no_fallback != 0,
                           .no_compiling_in_runs = placement.no_compiling_in_runs != 0,
                           .options = from_c(options),
                           .no_options_from_file = placement.no_options_from_file != 0,
                           .promises = {placement.exact != 0, placement.deterministic != 0}};
    for (const bp_setting& pin : required_array(placement.pins, placement.pin_count, "pins")) {
        request.pins.insert_or_assign(required_text(pin.key, "key"), required_text(pin.value, "value"));
    }
    for (const bp_bucket& bucket : required_array(placement.buckets, placement.bucket_count, "buckets"))
        request.buckets.push_back({required_text(bucket.dimension, "dimension"),
                                   required_text(bucket.mask, "mask"), bucket.hidden});
    return request;
}

std::map<std::string, SizeRange> sizes_from(const bp_symbol_range* ranges, std::size_t count) {
    std::map<std::string, SizeRange> sizes;
    for (const bp_symbol_range& range : required_array(ranges, count, "ranges")) {
        if (!sizes
                 .emplace(required_text(range.symbol, "symbol"),
                          SizeRange{range.first, range.last, range.step})
                 .second) {
            fail(ErrorCode::invalid_argument, "'", range.symbol,
                 "' has two ranges. Warm up for one after the other");
        }
    }
    return sizes;
}

TargetRequest request_from(const bp_target* target, const bp_compilation_options* options) {
    const bp_target wanted = read_sized(&required(target, "target"));
    return {required_text(wanted.target, "target"), sizes_from(wanted.ranges, wanted.range_count),
            from_c(options)};
}

}  // namespace

bp_code bp_builder_support(const bp_builder* builder, const bp_runtime* runtime,
                           const bp_support_query* query, const bp_placement* placement,
                           const bp_compilation_options* options, const bp_record_writer* writer,
                           const bp_sink* error) {
    return give_record(writer, error, [&] {
        const bp_builder& graph = required(builder, "builder");
        const bp_support_query asked = read_sized(query);
        const auto withheld = required_array(asked.withheld, asked.withheld_count, "withheld");
        return support_of(runtime_of(runtime), graph.source,
                          {graph.results,
                           {withheld.begin(), withheld.end()},
                           asked.only_tensors_cross != 0,
                           request_from(read_sized(placement), options)});
    });
}

bp_code bp_compile(const bp_runtime* runtime, const bp_model* model, const bp_placement* placement,
                   const bp_compilation_options* options, const bp_monitor* monitor,
                   bp_compiled_model** compiled, const bp_sink* error) {
    return give_handle(compiled, error, [&] {
        const std::shared_ptr<Runtime>& host = runtime_of(runtime);
        const WatchedTerms terms(CompileTerms::Mode::allowed, host->executor(), monitor);
        const CompileRequest request = request_from(read_sized(placement), options);
        const Model& given = required(model, "model").model;
        if (given.is_linked())
            return std::make_shared<const CompiledModel>(host, given, request, terms.get());
        return std::make_shared<const CompiledModel>(host, given.link(host->operators()), request,
                                                     terms.get());
    });
}

void bp_compiled_model_release(bp_compiled_model* compiled) {
    release_handle(compiled);
}

bp_code bp_compiled_model_warm_up(const bp_compiled_model* compiled, const bp_symbol_range* ranges,
                                  size_t count, const bp_monitor* monitor, const bp_sink* error) {
    return guarded(error, [&] {
        const auto sizes = sizes_from(ranges, count);
        const CompiledModel& model = *model_of(compiled);
        model.warm_up(sizes, WatchedTerms(CompileTerms::Mode::warm_up, model.executor(), monitor).get());
    });
}

bp_code bp_compiled_model_explain(const bp_compiled_model* compiled, const bp_record_writer* writer,
                                  const bp_sink* error) {
    return give_record(writer, error, [&] { return model_of(compiled)->explain(); });
}

bp_code bp_compiled_model_statistics(const bp_compiled_model* compiled, const bp_record_writer* writer,
                                     const bp_sink* error) {
    return give_record(writer, error, [&] { return model_of(compiled)->statistics(); });
}

bp_code bp_compiled_model_verification(const bp_compiled_model* compiled, const bp_record_writer* writer,
                                       const bp_sink* error) {
    return give_record(writer, error,
                       [&] { return model_of(compiled)->kernel_compiler().findings()->get(); });
}

bp_code bp_model_precompile(const bp_model* model, const bp_runtime* runtime, const bp_target* target,
                            const bp_compilation_options* options, const bp_monitor* monitor,
                            const bp_record_writer* writer, bp_model** precompiled, const bp_sink* error) {
    return give_handle(precompiled, error, [&] {
        const std::shared_ptr<Runtime>& host = runtime_of(runtime);
        const TargetRequest request = request_from(target, options);
        const WatchedTerms terms(CompileTerms::Mode::allowed, host->executor(), monitor);
        auto [result, statistics] = precompile(host, required(model, "model").model, request, terms.get());
        if (writer != nullptr) write_record(checked_writer(writer), statistics);
        return std::move(result);
    });
}

bp_code bp_model_export(const bp_model* model, const bp_runtime* runtime, const bp_target* target,
                        const bp_compilation_options* options, const bp_monitor* monitor,
                        const bp_record_writer* writer, const bp_sink* error) {
    return give_record(writer, error, [&] {
        Runtime& host = *runtime_of(runtime);
        const WatchedTerms terms(CompileTerms::Mode::allowed, host.executor(), monitor);
        return export_model(host, required(model, "model").model, request_from(target, options), terms.get());
    });
}
