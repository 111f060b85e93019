#include "input_files.hpp"

#include "conversion.hpp"
#include "misspelling.hpp"
#include "terminal.hpp"

namespace backplane::cli {
namespace {

using Values = std::map<std::string, PortValue>;

std::vector<Tensor> arrays_in(const std::string& archive) {
    return PortValue::load(archive, {.sequence = true}).tensors();
}

std::vector<std::string> names_of(const std::vector<Tensor>& arrays) {
    std::vector<std::string> names(arrays.size());
    std::ranges::transform(arrays, names.begin(), &Tensor::name);
    return names;
}

PortValue read_file(const std::string& file, const Port& input) {
    if (input.sequence || !file.ends_with(".npz")) return PortValue::load(file, input);
    const std::vector<Tensor> arrays = arrays_in(file);
    const auto found =
        arrays.size() == 1 ? arrays.begin() : std::ranges::find(arrays, input.name, &Tensor::name);
    if (found == arrays.end()) {
        fail(ErrorCode::not_found, "'", file, "' has no array '", input.name, "'. ",
             choices_text(input.name, names_of(arrays)));
    }
    return PortValue::tensor(*found);
}

/// numpy.savez calls the arrays that it is given without names arr_0, arr_1 and so on.
bool are_unnamed(const std::vector<std::string>& names, const std::vector<Port>& inputs) {
    for (std::size_t i = 0; i < names.size(); ++i) {
        if (names[i] != concatenate("arr_", i) || std::ranges::count(inputs, names[i], &Port::name) > 0) {
            return false;
        }
    }
    return names.size() == inputs.size();
}

Values read_archives(const std::vector<std::string>& archives, const std::vector<Port>& inputs) {
    Values values;
    for (const std::string& archive : archives) {
        const std::vector<Tensor> arrays = arrays_in(archive);
        std::vector<std::string> names = names_of(arrays);
        if (are_unnamed(names, inputs)) std::ranges::transform(inputs, names.begin(), &Port::name);
        for (std::size_t i = 0; i < arrays.size(); ++i) {
            if (values.emplace(names[i], PortValue::tensor(arrays[i])).second) continue;
            fail(ErrorCode::invalid_argument, "'", archive, "' gives the array '", names[i],
                 "' a second time");
        }
    }
    return values;
}

PortValue in_type_of(const Port& input, const PortValue& value, std::vector<std::string>& notes) {
    if (!input.element || is_storage_only(*input.element)) return value;
    std::vector<Tensor> tensors = value.tensors();
    for (Tensor& tensor : tensors) {
        if (tensor.element() == *input.element || is_storage_only(tensor.element())) continue;
        const std::string subject = concatenate("input '", input.name, "' is ", tensor.element());
        try {
            const Conversion conversion = convert(tensor, *input.element);
            tensor = conversion.tensor;
            std::string note =
                concatenate(subject, ", and was ", conversion.is_rounded ? "rounded" : "converted",
                            " to the model's ", *input.element);
            if (std::ranges::count(notes, note) == 0) notes.push_back(std::move(note));
        } catch (const Error& error) {
            fail(error.code(), subject, ", but the model takes ", *input.element, ": ", error.what());
        }
    }
    return PortValue::of(value.kind(), tensors);
}

}  // namespace

std::vector<NamedValue> read_inputs(const std::vector<Port>& inputs, const InputFiles& files,
                                    Progress& progress) {
    std::vector<std::string> names(inputs.size());
    std::ranges::transform(inputs, names.begin(), &Port::name);
    Values given = read_archives(files.archives, inputs);
    for (const auto& [name, file] : files.by_name) {
        const auto input = std::ranges::find(inputs, name, &Port::name);
        if (input == inputs.end()) {
            fail(ErrorCode::not_found, "the model has no input '", name, "'. ", choices_text(name, names));
        }
        given.insert_or_assign(name, read_file(file, *input));
    }
    std::vector<std::string> unused;
    for (const auto& [name, value] : given) {
        if (std::ranges::count(names, name) == 0) unused.push_back(name);
    }
    const std::string unused_text = "the model has no input for these arrays: " + abridged(unused);

    std::vector<NamedValue> values;
    std::vector<std::string> notes;
    if (!unused.empty()) notes.push_back(unused_text);
    for (const Port& input : inputs) {
        const auto found = given.find(input.name);
        if (found == given.end() && !input.optional) {
            fail(ErrorCode::invalid_argument, "input '", input.name, "' is missing",
                 unused.empty() ? "" : ", and " + unused_text, ". Add --input ", input.name, "=FILE");
        }
        values.push_back({input.name, found == given.end() ? PortValue::nothing()
                                                           : in_type_of(input, found->second, notes)});
    }
    for (const std::string& note : notes) progress.interrupt([&] { print_message("note", note); });
    return values;
}

}  // namespace backplane::cli
