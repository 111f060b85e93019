#pragma once

#include "device_memory.hpp"
#include "options.hpp"

namespace backplane::ort {

/// What the subgraphs of one session share. It outlives them.
struct Session {
    Runtime runtime;
    Memories memories;
    ProviderOptions options;
    const OrtLogger* logger;
};

/// For each input and output of a model, its position in the fused node.
struct Positions {
    std::vector<std::size_t> inputs;
    std::vector<std::size_t> outputs;
};

/// What runs for one fused node. Any number of threads may run it at once.
class Subgraph : public OrtNodeComputeInfo {
public:
    Subgraph(const Session& session, const Model& model, Positions positions);
    Subgraph(const Subgraph&) = delete;
    Subgraph& operator=(const Subgraph&) = delete;
    ~Subgraph();

    /// Otherwise the first run does.
    void compile();

private:
    class Caller;

    /// One way to compile it, with the contexts that no run is using.
    struct Version {
        std::optional<Model> model;  ///< Until it is compiled.
        std::optional<CompiledModel> compiled;
        std::vector<std::unique_ptr<Caller>> idle;
    };

    void run(Ort::KernelContext kernel);
    [[nodiscard]] bool are_as_declared(const std::vector<Tensor>& inputs) const;
    const CompiledModel& compiled(Version& version) const;
    std::unique_ptr<Caller> take_caller(Version& version);
    void run_on(Context& context, Ort::KernelContext kernel) const;

    const Session& session_;
    Signature signature_;
    std::vector<const char*> output_names_;
    Positions positions_;
    std::mutex mutex_;
    Version as_declared_;
    Version lenient_;  ///< ONNX Runtime runs a model whose tensors contradict their declarations.
};

}  // namespace backplane::ort
