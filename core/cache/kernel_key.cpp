#include "cache/kernel_key.hpp"

#include <backplane/graph/flat_writer.hpp>

#include "cache/digest.hpp"

namespace backplane::core {
namespace {

/// Each part has its length, so no two lists of parts give one text.
class Key {
public:
    void add(std::string_view text) { text_ += std::to_string(text.size()).append(":").append(text); }
    void add(const std::vector<std::string>& texts) {
        add(std::to_string(texts.size()));
        for (const std::string& text : texts) add(text);
    }
    void add(const Settings& settings) {
        add(std::to_string(settings.size()));
        for (const auto& [name, value] : settings) add_each(name, value);
    }
    void add_each(const auto&... parts) { (add(parts), ...); }

    [[nodiscard]] std::string digest() const { return digest_of(bytes_of_text(text_)); }

private:
    std::string text_;
};

}  // namespace

std::string kernel_key(const Graph& subgraph, const CompilationOptions& options,
                       const HardwareCapability& capability) {
    const detail::FlatWriter flat(subgraph);
    Key key;
    key.add(digest_of(flat.blob()));
    for (const Weight& weight : flat.weights()) {
        if (weight->bytes().size() > capability.largest_baked_weight_bytes.value_or(UINT64_MAX)) continue;
        key.add(digest_of(weight->bytes()));
        weight->release_pages();
    }
    key.add(concatenate(options.optimization_level, ' ', options.aggressive, ' ',
                        static_cast<int>(options.precision)));
    key.add_each(options.flags, options.defines, options.include_paths, options.provider_options);
    return key.digest();
}

std::string key_on_device(const std::string& kernel, const HardwareDevice& device, const Settings& settings,
                          const std::string& build) {
    const HardwareCapability& capability = device.capability;
    Key key;
    key.add_each(kernel, device.id, device.name, device.vendor, capability.model, capability.architecture,
                 capability.features, device.driver_version, device.firmware_version, device.compiler_version,
                 settings, build);
    return key.digest();
}

}  // namespace backplane::core
