#include "import/operators/operators.hpp"

namespace backplane::core::lowering {

const std::map<std::string_view, Operator>& onnx_operators() {
    static const auto table = [] {
        std::map<std::string_view, Operator> operators;
        for (const auto family :
             {activation_operators, arithmetic_operators, attention_operators, convolution_operators,
              einsum_operators, indexing_operators, logic_operators, loss_operators, matrix_operators,
              movement_operators, normalization_operators, pooling_operators, quantization_operators,
              reduction_operators, resize_operators, sampling_operators, shape_operators, signal_operators,
              source_operators}) {
            for (const Operator& entry : family()) operators.emplace(entry.name, entry);
        }
        return operators;
    }();
    return table;
}

}  // namespace backplane::core::lowering
