#include "api/handles.hpp"
#include "api/stored_tensors.hpp"

using namespace backplane;
using namespace backplane::core;

namespace {

ValueKind checked_kind(bp_value_kind number, std::size_t count) {
    if (number < BP_VALUE_TENSOR || number > BP_VALUE_NOTHING) {
        fail(ErrorCode::invalid_argument, "there is no kind of value with the number ", number);
    }
    const auto kind = static_cast<ValueKind>(number);
    if (kind != ValueKind::sequence && count != (kind == ValueKind::tensor ? 1U : 0U)) {
        fail(ErrorCode::invalid_argument, kind_text(kind), " cannot be made of ", count, " tensors");
    }
    return kind;
}

void check_one_type(const UserValue& value) {
    for (const SharedTensor& tensor : value.tensors) {
        if (tensor->element == value.tensors.front()->element) continue;
        fail(ErrorCode::invalid_argument, "a sequence has one element type, but these tensors have ",
             value.tensors.front()->element, " and ", tensor->element);
    }
}

}  // namespace

bp_code bp_value_create(bp_value_kind kind, const bp_tensor* const* tensors, size_t count, bp_value** value,
                        const bp_sink* error) {
    return give_handle(value, error, [&] {
        UserValue made{checked_kind(kind, count), {}};
        const auto handles = required_array(tensors, count, "tensors");
        made.tensors.reserve(count);
        for (const bp_tensor* tensor : handles) made.tensors.push_back(tensor_of(tensor, "tensors[i]"));
        check_one_type(made);
        return made;
    });
}

bp_code bp_value_load(const char* path, int32_t is_sequence, int32_t is_optional, bp_value** value,
                      const bp_sink* error) {
    return give_handle(value, error, [&] {
        const StoredValue stored =
            read_value_file(required_text(path, "path"), {is_sequence != 0, is_optional != 0});
        UserValue loaded{stored.kind, {}};
        std::ranges::transform(stored.tensors, std::back_inserter(loaded.tensors), from_stored);
        return loaded;
    });
}

bp_code bp_value_save(const bp_value* value, const char* path, const char* name, int32_t is_optional,
                      const bp_sink* error) {
    return guarded(error, [&] {
        const UserValue& saved = value_of(value);
        StoredValue stored{saved.kind, {}};
        stored.tensors.reserve(saved.tensors.size());
        for (const SharedTensor& tensor : saved.tensors) stored.tensors.push_back({{}, to_stored(tensor)});
        write_value_file(required_text(path, "path"), stored, optional_text(name), is_optional != 0);
    });
}

void bp_value_release(bp_value* value) {
    release_handle(value);
}

bp_code bp_value_get_kind(const bp_value* value, bp_value_kind* kind, const bp_sink* error) {
    return guarded(error, [&] { required(kind, "kind") = static_cast<bp_value_kind>(value_of(value).kind); });
}

bp_code bp_value_get_count(const bp_value* value, size_t* count, const bp_sink* error) {
    return guarded(error, [&] { required(count, "count") = value_of(value).tensors.size(); });
}

bp_code bp_value_get_tensor(const bp_value* value, size_t index, bp_tensor** tensor, const bp_sink* error) {
    return give_handle(tensor, error, [&] {
        const std::vector<SharedTensor>& tensors = value_of(value).tensors;
        if (index >= tensors.size()) {
            fail(ErrorCode::invalid_argument, "there is no tensor ", index, " in a value that has ",
                 tensors.size());
        }
        return tensors[index];
    });
}
