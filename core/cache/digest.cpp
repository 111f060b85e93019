#include "cache/digest.hpp"

#define XXH_INLINE_ALL
#include <xxhash.h>

namespace backplane::core {

std::string digest_of(std::span<const std::byte> bytes) {
    constexpr std::string_view digits = "0123456789abcdef";
    XXH128_canonical_t hash;
    XXH128_canonicalFromHash(&hash, XXH3_128bits(bytes.data(), bytes.size()));
    std::string text;
    for (const unsigned char byte : hash.digest) text += {digits[byte / 16], digits[byte % 16]};
    return text;
}

}  // namespace backplane::core
