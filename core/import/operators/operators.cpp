#include "import/operators/operators.hpp"

namespace backplane::core::lowering {

const std::map<OperatorName, Operator>& onnx_operators() {
    static const auto table = [] {
        std::map<OperatorName, Operator> operators;
        for (const auto family : {activation_operators,
                                  arithmetic_operators,
                                  attention_operators,
                                  convolution_operators,
                                  detection_operators,
                                  einsum_operators,
                                  gradient_operators,
                                  graph_operators,
                                  indexing_operators,
                                  linear_algebra_operators,
                                  linear_attention_operators,
                                  logic_operators,
                                  loss_operators,
                                  matrix_operators,
                                  microsoft_attention_operators,
                                  microsoft_layer_operators,
                                  microsoft_quantization_operators,
                                  movement_operators,
                                  ngram_operators,
                                  normalization_operators,
                                  pooling_operators,
                                  preview_operators,
                                  quantization_operators,
                                  random_operators,
                                  recurrent_operators,
                                  reduction_operators,
                                  resize_operators,
                                  sampling_operators,
                                  selection_operators,
                                  shape_operators,
                                  signal_operators,
                                  source_operators}) {
            for (const Operator& entry : family())
                operators.emplace(OperatorName(entry.domain, entry.name), entry);
        }
        return operators;
    }();
    return table;
}

}  // namespace backplane::core::lowering
