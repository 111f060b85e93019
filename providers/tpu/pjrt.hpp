#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>

#include <pjrt_c_api.h>

#include <backplane/error.hpp>
#include <backplane/options.hpp>

/// Calls `PJRT_<name>` with the given fields of its arguments, and gives all of them back. Throws its error.
#define BACKPLANE_PJRT(api, name, ...)                \
    (api).call("PJRT_" #name, &PJRT_Api::PJRT_##name, \
               PJRT_##name##_Args{.struct_size = PJRT_##name##_Args_STRUCT_SIZE, __VA_ARGS__})

namespace backplane::tpu {

template <typename Object>
using Owned = std::unique_ptr<Object, std::function<void(Object*)>>;

/// A PJRT library that has been initialised. It is never unloaded, and any thread may use it.
class Api {
public:
    explicit Api(const PJRT_Api& table);

    template <typename Arguments>
    Arguments call(const char* name, PJRT_Error* (*PJRT_Api::*entry)(Arguments*), Arguments arguments) const {
        if (table_.*entry == nullptr) fail(ErrorCode::unsupported, "the PJRT library has no ", name);
        check((table_.*entry)(&arguments));
        return arguments;
    }

    [[nodiscard]] std::string version() const;

    [[nodiscard]] Owned<PJRT_Event> own(PJRT_Event* event) const;
    [[nodiscard]] Owned<PJRT_Buffer> own(PJRT_Buffer* buffer) const;
    [[nodiscard]] Owned<PJRT_Client> own(PJRT_Client* client) const;
    [[nodiscard]] Owned<PJRT_Executable> own(PJRT_Executable* executable) const;
    [[nodiscard]] Owned<PJRT_LoadedExecutable> own(PJRT_LoadedExecutable* executable) const;
    [[nodiscard]] Owned<PJRT_TopologyDescription> own(PJRT_TopologyDescription* topology) const;
    /// Throws the failure of its work.
    void wait(const Owned<PJRT_Event>& event) const;
    /// `notify` is called once, on any thread, also if the work fails. It must not throw.
    void when_ready(const Owned<PJRT_Event>& event, std::function<void()> notify) const;

private:
    void check(PJRT_Error* error) const;

    PJRT_Api table_;  ///< Entries that the library is too old to have are null.
};

/// Lists have commas between their items.
Settings settings_of(std::span<const PJRT_NamedValue> values);

/// Absent if the library does not have what `query` asks for.
template <typename Query>
auto if_supported(const Query& query) -> std::optional<decltype(query())> {
    try {
        return query();
    } catch (const Error& error) {
        if (error.code() != ErrorCode::unsupported) throw;
        return std::nullopt;
    }
}

}  // namespace backplane::tpu
