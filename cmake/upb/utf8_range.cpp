// upb's decoder refers to this one function of the utf8_range library, which some distributions ship
// only as a shared object. Defining it here keeps Backplane free of that dependency at run time.

#include <algorithm>
#include <array>
#include <cstddef>

namespace {

/// A row of the table of well-formed sequences in RFC 3629. Later bytes are from 0x80 to 0xBF.
struct Sequence {
    unsigned char least_first, greatest_first, least_second, greatest_second;
    std::size_t length;
};

constexpr std::array sequences = std::to_array<Sequence>({
    {0x00, 0x7F, 0x00, 0x00, 1},
    {0xC2, 0xDF, 0x80, 0xBF, 2},
    {0xE0, 0xE0, 0xA0, 0xBF, 3},
    {0xE1, 0xEC, 0x80, 0xBF, 3},
    {0xED, 0xED, 0x80, 0x9F, 3},
    {0xEE, 0xEF, 0x80, 0xBF, 3},
    {0xF0, 0xF0, 0x90, 0xBF, 4},
    {0xF1, 0xF3, 0x80, 0xBF, 4},
    {0xF4, 0xF4, 0x80, 0x8F, 4},
});

}  // namespace

extern "C" bool utf8_range_IsValid(const char* text, std::size_t size) {
    const auto within = [&](std::size_t position, unsigned char least, unsigned char greatest) {
        return position < size && static_cast<unsigned char>(text[position]) >= least &&
               static_cast<unsigned char>(text[position]) <= greatest;
    };
    for (std::size_t start = 0; start < size;) {
        const auto* sequence = std::ranges::find_if(sequences, [&](const Sequence& row) {
            return within(start, row.least_first, row.greatest_first);
        });
        if (sequence == sequences.end()) return false;
        if (sequence->length > 1 && !within(start + 1, sequence->least_second, sequence->greatest_second)) {
            return false;
        }
        for (std::size_t i = 2; i < sequence->length; ++i) {
            if (!within(start + i, 0x80, 0xBF)) return false;
        }
        start += sequence->length;
    }
    return true;
}
