#pragma once

#include <limits>
#include <memory>
#include <new>
#include <span>
#include <string>

#include <onnx/onnx-ml.upb.h>

#include <backplane/error.hpp>

#include "import/mapped_file.hpp"
#include "import/onnx_conventions.hpp"

// A little C++ over upb, protobuf's C runtime.

namespace backplane::core::protobuf {

/// Owns the messages that are made in it.
class Arena {
public:
    Arena() {
        if (!arena_) throw std::bad_alloc();
    }

    [[nodiscard]] upb_Arena* get() const { return arena_.get(); }

private:
    std::unique_ptr<upb_Arena, void (*)(upb_Arena*)> arena_{upb_Arena_New(), upb_Arena_Free};
};

/// upb returns null or false when it is out of memory.
template <typename Result>
Result made(Result result) {
    if (!result) throw std::bad_alloc();
    return result;
}

/// The format's limit on the bytes of a message.
inline constexpr std::size_t largest_message = std::numeric_limits<std::int32_t>::max();

/// Fills an empty `message`, whose strings then point into `bytes`. False if they are malformed.
template <typename Message>
bool decode(std::span<const std::byte> bytes, Message* message, const upb_MiniTable& layout,
            const Arena& arena) {
    // A body is in an attribute of a node of a graph. The rest is room for the innermost types.
    constexpr int deepest_message = (3 * deepest_graph) + 12;
    if (bytes.size() > largest_message) return false;
    const upb_DecodeStatus status = upb_Decode(
        reinterpret_cast<const char*>(bytes.data()), bytes.size(), UPB_UPCAST(message), &layout, nullptr,
        static_cast<int>(upb_DecodeOptions_MaxDepth(deepest_message) | kUpb_DecodeOption_AliasString),
        arena.get());
    made(status != kUpb_DecodeStatus_OutOfMemory);
    if (status == kUpb_DecodeStatus_MaxDepthExceeded) refuse_nesting();
    return status == kUpb_DecodeStatus_Ok;
}

inline void check_fits(std::size_t size) {
    if (size < largest_message) return;
    fail(ErrorCode::invalid_argument, "a .pb file holds less than 2 GiB. Write a NumPy file instead.");
}

/// Calls the generated serialiser of a message.
template <typename Message>
std::string serialize(char* (*serializer)(const Message*, upb_Arena*, std::size_t*), const Message* message,
                      const Arena& arena) {
    std::size_t size = 0;
    const char* bytes = made(serializer(message, arena.get(), &size));
    check_fits(size);
    return {bytes, size};
}

/// Calls the generated getter of a repeated field.
template <typename Element, typename Message>
std::span<const Element> repeated(const Element* (*getter)(const Message*, std::size_t*),
                                  const Message* message) {
    std::size_t size = 0;
    const Element* first = getter(message, &size);
    return {first, size};
}

inline std::string text(upb_StringView view) {
    return std::string(std::string_view(view.data, view.size));
}

}  // namespace backplane::core::protobuf
