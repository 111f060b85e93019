#include "commands.hpp"
#include "json.hpp"
#include "sensor_text.hpp"
#include "session.hpp"
#include "terminal.hpp"

namespace backplane::cli {
namespace {

template <typename T>
std::string value_text(const T& value, bool is_bytes = false) {
    if constexpr (std::same_as<T, std::string>) {
        return value.empty() ? unknown : value;
    } else if constexpr (std::same_as<T, bool>) {
        return value ? "yes" : "no";
    } else if constexpr (std::same_as<T, DataType>) {
        return concatenate(value);
    } else if constexpr (std::same_as<T, Roof>) {
        return roof_text(value);
    } else if constexpr (std::is_enum_v<T>) {
        return name_of_choice(value);
    } else if constexpr (std::is_arithmetic_v<T>) {
        return is_bytes ? bytes_text(static_cast<std::uint64_t>(value)) : concatenate(value);
    } else {
        return value ? value_text(*value, is_bytes) : unknown;
    }
}

/// Makes a row of each field of a record, so that the list cannot fall behind the records.
class FieldRows {
public:
    template <typename T>
    void operator()(std::string_view key, const T& value) {
        const bool is_bytes = key.ends_with("_bytes");
        std::string label = indent_ + std::string(is_bytes ? key.substr(0, key.rfind('_')) : key);
        std::ranges::replace(label, '_', ' ');
        if constexpr (std::same_as<T, HardwareCapability> || std::same_as<T, PowerProfile>) {
            rows_.push_back({label});
            const std::string outer = std::exchange(indent_, indent_ + "  ");
            describe_fields(value, *this);
            indent_ = outer;
        } else {
            add(label, value, is_bytes);
        }
    }

    [[nodiscard]] const std::vector<Row>& rows() const { return rows_; }

private:
    template <typename T>
    void add(const std::string& label, const T& value, bool is_bytes) {
        if (label != "status reason" || value_text(value) != unknown) {
            rows_.push_back({label, value_text(value, is_bytes)});
        }
    }

    template <typename T>
    void add(const std::string& label, const std::vector<T>& items, bool /*is_bytes*/) {
        constexpr std::size_t line_length = 72;
        rows_.push_back({label, items.empty() ? "none" : ""});
        for (const T& item : items) {
            const std::string text = value_text(item) + (&item == &items.back() ? "" : ", ");
            const std::string& line = rows_.back()[1];
            if (!line.empty() && line.size() + text.size() > line_length) rows_.push_back({"", ""});
            rows_.back()[1] += text;
        }
    }

    std::vector<Row> rows_;
    std::string indent_;
};

/// Those that are the same hardware as `device`, itself included, with the best first.
std::vector<const HardwareDevice*> ways_to(const HardwareDevice& device, const Inventory& inventory) {
    const auto has_it = [&](const Twins& twins) { return std::ranges::count(twins.ids, device.id) != 0; };
    const auto twins = std::ranges::find_if(inventory.twins, has_it);
    if (twins == inventory.twins.end()) return {&device};
    std::vector<const HardwareDevice*> ways;
    ways.reserve(twins->ids.size());
    for (const std::string& id : twins->ids)
        ways.push_back(&*std::ranges::find(inventory.devices, id, &HardwareDevice::id));
    return ways;
}

void print_summary(const Inventory& inventory) {
    std::vector<Row> rows = {{"DEVICE", "NAME", "TYPE", "MEMORY", "STATUS"}};
    for (const HardwareDevice& device : inventory.devices) {
        const std::vector<const HardwareDevice*> ways = ways_to(device, inventory);
        if (ways.front() != &device) continue;
        std::string ids = device.id;
        std::string status = status_text(device);
        for (const HardwareDevice* other : std::span(ways).subspan(1)) {
            ids += " = " + other->id;
            if (status_text(*other) != status_text(device))
                status += concatenate(" (", other->id, ": ", status_text(*other), ')');
        }
        const bool is_real = device.realization == Realization::hardware;
        rows.push_back(
            {ids, device.name,
             value_text(device.type) + (is_real ? "" : " (" + value_text(device.realization) + ")"),
             value_text(device.capability.memory_bytes, true), status});
    }
    print_table(rows);
    if (!inventory.unavailable.empty()) print_line();
    for (const UnavailableRecord& entry : inventory.unavailable) {
        print_line(entry.plugin + ": unavailable: " + entry.reason);
    }
}

void print_details(const Inventory& inventory) {
    for (const HardwareDevice& device : inventory.devices) {
        FieldRows fields;
        describe_fields(device, fields);
        print_line();
        print_line(device.id);
        print_table(fields.rows(), "  ");
    }
    if (inventory.plugins.empty()) return;
    std::vector<Row> rows = {{"PLUGIN", "VERSION", "PATH", "DESCRIPTION"}};
    for (const PluginRecord& plugin : inventory.plugins) {
        rows.push_back({plugin.name, plugin.version, plugin.path, plugin.description});
    }
    print_line();
    print_table(rows);
}

}  // namespace

bool devices(const SharedArguments& shared, const DevicesArguments& arguments) {
    if (arguments.watch) return watch_devices(shared, arguments);
    if (arguments.measure) return measure_devices(shared, arguments);
    // One bad driver must not take the listing down.
    const SharedArguments isolated = with_isolation(shared, Isolation::discovery);
    const Session session(isolated);
    const Inventory inventory = session.runtime().inventory();
    if (shared.json) {
        print_json(inventory);
    } else {
        print_summary(inventory);
        if (arguments.verbose) print_details(inventory);
    }
    session.require(arguments.required);
    return true;
}

}  // namespace backplane::cli
