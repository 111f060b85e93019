#include "profiler/rendering.hpp"

#include <ranges>

#include "page_parts.hpp"
#include "profiler/json_text.hpp"

namespace backplane::core {
namespace {

/// An attention kernel covers dozens of nodes, and a trace repeats them for each call.
constexpr std::size_t most_nodes_in_an_event = 16;

Json list_of(auto&& items) {
    Json list = Json::list();
    for (const auto& item : items) list.add(item);
    return list;
}

Json json_of(const Field& field) {
    if (const auto* container = std::get_if<Field::Container>(&field.value)) {
        const bool is_list = *container == Field::Container::list;
        Json json = is_list ? Json::list() : Json::object();
        for (const Field& child : field.children)
            is_list ? json.add(json_of(child)) : json.add(child.key, json_of(child));
        return json;
    }
    return std::visit([](const auto& scalar) { return Json(scalar); }, field.value);
}

Json json_of(const Profile& profile) {
    RecordReader reader;
    write_record(*reader.writer(), profile);
    return json_of(reader.root());
}

double microseconds(std::int64_t nanoseconds) {
    return static_cast<double>(nanoseconds) / 1000;
}

double microseconds_since(SampleTime start, SampleTime time) {
    return microseconds(std::chrono::nanoseconds(time - start).count());
}

std::string_view name_of(OperationKind kind) {
    return names_of(kind).at(static_cast<std::size_t>(kind));
}

std::vector<const Track*> tracks_of(const Recording& recording) {
    std::vector<const Track*> tracks{&recording.host};
    for (const Track& track : recording.devices) tracks.push_back(&track);
    return tracks;
}

std::map<std::string, const Series*> series_of(const DeviceHistory& history) {
    return {{"memory_bytes", &history.memory_bytes},
            {"power_watts", &history.power_watts},
            {"temperature_celsius", &history.temperature_celsius},
            {"utilization", &history.utilization}};
}

Json event_of(const Slice& slice) {
    const OperationProfile& operation = *slice.operation;
    Json arguments = Json::object();
    if (!operation.description.empty()) arguments.add("description", operation.description);
    if (!operation.nodes.empty())
        arguments.add("nodes", list_of(operation.nodes | std::views::take(most_nodes_in_an_event)));
    if (operation.nodes.size() > most_nodes_in_an_event)
        arguments.add("more_nodes", operation.nodes.size() - most_nodes_in_an_event);
    const bool names_a_node = !operation.nodes.empty() && operation.nodes.front() != operation.name;
    return Json::object(
        {{"ph", "X"},
         {"name", names_a_node ? operation.name + ' ' + operation.nodes.front() : operation.name},
         {"cat", name_of(operation.kind)},
         {"ts", microseconds(slice.start_ns)},
         {"dur", microseconds(slice.end_ns - slice.start_ns)},
         {"args", std::move(arguments)}});
}

/// Each slice is [the position of its operation, its start, its duration, its depth].
Json page_data_of(const Track& track, SampleTime start) {
    Json operations = Json::list();
    for (const OperationProfile& operation : track.summary.operations) {
        operations.add(Json::object({{"name", operation.name},
                                     {"kind", name_of(operation.kind)},
                                     {"description", operation.description},
                                     {"nodes", list_of(operation.nodes)}}));
    }
    Json lanes = Json::list();
    for (const std::vector<Slice>& lane : lanes_of(track, start)) {
        Json slices = Json::list();
        for (const Slice& slice : lane) {
            slices.add(
                Json::list({slice.operation - track.summary.operations.data(), microseconds(slice.start_ns),
                            microseconds(slice.end_ns - slice.start_ns), slice.depth}));
        }
        lanes.add(slices);
    }
    Json data = Json::object({{"device", track.device.device},
                              {"dropped_events", track.timeline.dropped_events},
                              {"operations", std::move(operations)},
                              {"lanes", std::move(lanes)}});
    for (const auto& [name, series] : series_of(track.history)) {
        Json points = Json::list();
        for (const auto& [time, value] : series->points())
            points.add(Json::list({microseconds_since(start, time), value}));
        data.add(name, points);
    }
    return data;
}

}  // namespace

std::string render_trace(const Recording& recording) {
    std::string events;
    // Numbers of processes and threads are one series, as they are in a system's trace.
    std::size_t numbers = 0;
    std::uint64_t dropped = 0;
    for (const Track* track : tracks_of(recording)) {
        const std::size_t process = ++numbers;
        const auto add = [&](Json event, std::size_t thread) {
            event.add("pid", process);
            event.add("tid", thread);
            events += (events.empty() ? "\n" : ",\n") + event.text();
        };
        const auto give_name = [&](const char* what, const std::string& name, std::size_t thread) {
            add(Json::object({{"ph", "M"}, {"name", what}, {"args", Json::object({{"name", name}})}}),
                thread);
        };
        give_name("process_name", track->device.device, process);
        for (std::size_t callers = 0; const std::vector<Slice>& lane : lanes_of(*track, recording.start)) {
            give_name("thread_name", concatenate("caller ", ++callers), ++numbers);
            for (const Slice& slice : lane) add(event_of(slice), numbers);
        }
        for (const auto& [name, series] : series_of(track->history)) {
            for (const auto& [time, value] : series->points())
                add(Json::object({{"ph", "C"},
                                  {"name", name},
                                  {"ts", microseconds_since(recording.start, time)},
                                  {"args", Json::object({{"value", value}})}}),
                    process);
        }
        dropped += track->timeline.dropped_events;
    }
    const Json about = Json::object({{"session", recording.session}, {"dropped_events", dropped}});
    return concatenate(R"({"traceEvents": [)", events, "\n], ", R"("displayTimeUnit": "ms", "otherData": )",
                       about.text(), "}\n");
}

std::string render_page(const Recording& recording) {
    Json tracks = Json::list();
    for (const Track* track : tracks_of(recording)) tracks.add(page_data_of(*track, recording.start));
    const Json data =
        Json::object({{"profile", json_of(summarize(recording))}, {"tracks", std::move(tracks)}});
    // Without this character, no name can end the element that holds it.
    std::string text;
    for (const char character : data.text()) {
        if (character == '<') {
            text += "\\u003c";
        } else {
            text += character;
        }
    }
    return concatenate(page_html, "<style>\n", page_css, "</style>\n",
                       R"(<script type="application/json" id="data">)", text, "</script>\n<script>\n",
                       page_js, "</script>\n");
}

}  // namespace backplane::core
