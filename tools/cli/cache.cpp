#include "commands.hpp"
#include "json.hpp"
#include "session.hpp"
#include "terminal.hpp"

namespace backplane::cli {

bool cache(const SharedArguments& shared, const CacheArguments& arguments) {
    const Session session(shared);
    if (arguments.action == "clear") session.runtime().clear_cache();
    const CacheStats stats = session.runtime().cache_statistics();
    if (shared.json) {
        print_json(stats);
        return true;
    }
    const std::string limit =
        stats.limit_bytes > 0 ? "of at most " + bytes_text(stats.limit_bytes) : "and the cache is off";
    print_table({{"folder", stats.folder.empty() ? "none" : stats.folder},
                 {"entries", concatenate(stats.entries, ", with ", bytes_text(stats.bytes), ' ', limit)},
                 {"hits", concatenate(stats.cache_hits)},
                 {"misses", concatenate(stats.cache_misses)},
                 {"damaged entries", concatenate(stats.damaged_entries)},
                 {"clears", concatenate(stats.clears)},
                 {"compilations", concatenate(stats.compilations)},
                 {"passes run", concatenate(stats.passes_run)},
                 {"kernels generated", concatenate(stats.kernels_generated)},
                 {"code size", bytes_text(stats.code_bytes)},
                 {"code generation", time_text(static_cast<double>(stats.code_generation_us) / 1000)}});
    return true;
}

}  // namespace backplane::cli
