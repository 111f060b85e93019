#pragma once

#include "values.hpp"

// A case is a folder with model.onnx and test_data_set_N/{input,output}_N.pb, as in ONNX's own tests.

namespace backplane::cli {

/// Its model.onnx, or else a model.bpc that stands in its place.
std::filesystem::path model_of(const std::filesystem::path& case_folder);

/// `folder` itself if it is a case, or else the cases in it, by name. Finding none is an error.
std::vector<std::filesystem::path> find_cases(const std::filesystem::path& folder);

/// In numerical order.
std::vector<std::filesystem::path> find_data_sets(const std::filesystem::path& case_folder);

/// A model, with the data sets of its case if it has one.
struct Subject {
    std::filesystem::path model;
    std::vector<std::filesystem::path> data_sets;
};

/// `given` is a model's file, a case, or a folder with just one case.
Subject find_subject(const std::filesystem::path& given, const RandomArguments& random);

/// Reads the files of a `kind`, "input" or "output": one for each port. They are matched by name if
/// they are tensors whose names are those of the ports, and otherwise by number.
std::vector<NamedValue> read_data_set(const std::filesystem::path& data_set, const std::string& kind,
                                      const std::vector<Port>& ports);

}  // namespace backplane::cli
