#include "tpu/pjrt.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <backplane/boundary.hpp>

namespace backplane::tpu {
namespace {

ErrorCode code_for(PJRT_Error_Code code) {
    switch (code) {
        case PJRT_Error_Code_CANCELLED: return ErrorCode::cancelled;
        case PJRT_Error_Code_INVALID_ARGUMENT: return ErrorCode::invalid_argument;
        case PJRT_Error_Code_NOT_FOUND: return ErrorCode::not_found;
        case PJRT_Error_Code_RESOURCE_EXHAUSTED: return ErrorCode::out_of_memory;
        case PJRT_Error_Code_UNIMPLEMENTED: return ErrorCode::unsupported;
        case PJRT_Error_Code_UNAVAILABLE: return ErrorCode::unavailable;
        default: return ErrorCode::internal;
    }
}

/// A destructor has nobody to tell of a failure.
template <typename Object, typename Destroy>
Owned<Object> owning(Object* object, Destroy destroy) {
    return {object, [destroy](Object* owned) { guarded(nullptr, [&] { destroy(owned); }); }};
}

}  // namespace

Api::Api(const PJRT_Api& table) : table_(read_sized(&table)) {
    if (table_.pjrt_api_version.major_version != PJRT_API_MAJOR)
        fail(ErrorCode::unavailable, "the library has ", version(), ", and the plugin needs version ",
             PJRT_API_MAJOR);
    BACKPLANE_PJRT(*this, Plugin_Initialize);
}

std::string Api::version() const {
    return concatenate("PJRT ", table_.pjrt_api_version.major_version, '.',
                       table_.pjrt_api_version.minor_version);
}

void Api::check(PJRT_Error* error) const {
    if (error == nullptr) return;
    const auto destroy = [this](PJRT_Error* spent) {
        PJRT_Error_Destroy_Args arguments{.struct_size = PJRT_Error_Destroy_Args_STRUCT_SIZE, .error = spent};
        table_.PJRT_Error_Destroy(&arguments);
    };
    const Owned<PJRT_Error> owner(error, destroy);
    PJRT_Error_Message_Args text{.struct_size = PJRT_Error_Message_Args_STRUCT_SIZE, .error = error};
    table_.PJRT_Error_Message(&text);
    PJRT_Error_GetCode_Args kind{.struct_size = PJRT_Error_GetCode_Args_STRUCT_SIZE, .error = error};
    const Owned<PJRT_Error> second(table_.PJRT_Error_GetCode(&kind), destroy);
    fail(code_for(kind.code), std::string_view(text.message, text.message_size));
}

Owned<PJRT_Event> Api::own(PJRT_Event* event) const {
    return owning(event, [this](auto* owned) { BACKPLANE_PJRT(*this, Event_Destroy, .event = owned); });
}

Owned<PJRT_Buffer> Api::own(PJRT_Buffer* buffer) const {
    return owning(buffer, [this](auto* owned) { BACKPLANE_PJRT(*this, Buffer_Destroy, .buffer = owned); });
}

Owned<PJRT_Client> Api::own(PJRT_Client* client) const {
    return owning(client, [this](auto* owned) { BACKPLANE_PJRT(*this, Client_Destroy, .client = owned); });
}

Owned<PJRT_Executable> Api::own(PJRT_Executable* executable) const {
    return owning(executable,
                  [this](auto* owned) { BACKPLANE_PJRT(*this, Executable_Destroy, .executable = owned); });
}

Owned<PJRT_LoadedExecutable> Api::own(PJRT_LoadedExecutable* executable) const {
    return owning(executable, [this](auto* owned) {
        BACKPLANE_PJRT(*this, LoadedExecutable_Destroy, .executable = owned);
    });
}

Owned<PJRT_TopologyDescription> Api::own(PJRT_TopologyDescription* topology) const {
    return owning(topology, [this](auto* owned) {
        BACKPLANE_PJRT(*this, TopologyDescription_Destroy, .topology = owned);
    });
}

void Api::when_ready(const Owned<PJRT_Event>& event, std::function<void()> notify) const {
    using Waiter = std::pair<const Api*, std::function<void()>>;
    const auto callback = [](PJRT_Error* error, void* argument) {
        const std::unique_ptr<Waiter> waiter(static_cast<Waiter*>(argument));
        waiter->second();
        guarded(nullptr, [&] { waiter->first->check(error); });  // That destroys it, and `wait` reports it.
    };
    auto waiter = std::make_unique<Waiter>(this, std::move(notify));
    BACKPLANE_PJRT(*this, Event_OnReady, .event = event.get(), .callback = callback,
                   .user_arg = waiter.get());
    std::ignore = waiter.release();
}

void Api::wait(const Owned<PJRT_Event>& event) const {
    if (event) BACKPLANE_PJRT(*this, Event_Await, .event = event.get());
}

Settings settings_of(std::span<const PJRT_NamedValue> values) {
    Settings settings;
    for (const PJRT_NamedValue& value : values) {
        std::string& text = settings[std::string(value.name, value.name_size)];
        switch (value.type) {
            case PJRT_NamedValue_kString: text.assign(value.string_value, value.value_size); break;
            case PJRT_NamedValue_kInt64: text = fmt::to_string(value.int64_value); break;
            case PJRT_NamedValue_kInt64List:
                text =
                    fmt::format("{}", fmt::join(std::span(value.int64_array_value, value.value_size), ","));
                break;
            case PJRT_NamedValue_kFloat: text = fmt::to_string(value.float_value); break;
            case PJRT_NamedValue_kBool: text = fmt::to_string(value.bool_value); break;
        }
    }
    return settings;
}

}  // namespace backplane::tpu
