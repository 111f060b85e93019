#pragma once

#include <memory>
#include <new>
#include <span>
#include <string>

#include <onnx.upb.h>

#include "import/mapped_file.hpp"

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

/// Calls a generated `*_parse_ex`. The message's strings point into `bytes`. Null if they are malformed.
template <typename Parse>
auto* parse(Parse parse_message, std::span<const std::byte> bytes, const Arena& arena) {
    return parse_message(reinterpret_cast<const char*>(bytes.data()), bytes.size(), nullptr,
                         kUpb_DecodeOption_AliasString, arena.get());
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
