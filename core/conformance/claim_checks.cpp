#include <backplane/graph/operations.hpp>
#include <backplane/precision_names.hpp>

#include "conformance/graphs.hpp"
#include "conformance/groups.hpp"
#include "conformance/offer.hpp"
#include "conformance/workload.hpp"

namespace backplane::core::conformance {
namespace {

/// The typical subgraphs, and the long sums that a device would split among threads.
std::vector<Trial> sensitive_subgraphs(Rig& rig) {
    std::vector<Trial> trials = typical_subgraphs(rig);
    for (const Op op : {Op::reduce, Op::dot}) {
        const Variant largest = variants_of(op, DataType::f32).back();
        if (auto trial = as_one_subgraph(rig, trial_of(largest, op, DataType::f32, rig)))
            trials.push_back(std::move(*trial));
    }
    return trials;
}

void check_determinism(Rig& rig) {
    if (!rig.capability().deterministic) skip("it does not claim to be deterministic");
    const std::vector<Trial> trials = sensitive_subgraphs(rig);
    if (trials.empty()) skip(no_workload);
    for (const Trial& trial : trials) {
        during(trial.description(large_sizes()), [&] {
            const HostTensors inputs = trial.sample(large_sizes(), rig).inputs;
            const auto run = [&](CustomKernel& kernel, const Services& services) {
                const Prepared prepared(kernel, trial.graph, large_sizes(), services);
                return Launch(rig, prepared, inputs).run();
            };
            const auto kernel = rig.compile(trial.graph);
            const HostTensors first = run(*kernel, rig.services());
            const auto expect_same = [&](const std::string& change, const HostTensors& outputs) {
                during("the bits differ " + change, [&] { expect_same_bits(outputs, first); });
            };
            for (int i = 0; i < 8; ++i) expect_same("in a later run", run(*kernel, rig.services()));
            expect_same("after compiling again", run(*rig.compile(trial.graph), rig.services()));
            for (const std::size_t threads : {1, 3, 8}) {
                const bp_executor executor = backwards_executor(threads);
                expect_same(concatenate("with ", threads, " threads"), run(*kernel, {Executor(&executor)}));
            }
        });
    }
}

/// Sums and products of integers of the full width, which no float holds.
void check_exactness(Rig& rig) {
    if (!rig.capability().exact) skip("it does not claim to be exact");
    bool computed = false;
    for (const DataType type : {DataType::i32, DataType::u32, DataType::i64, DataType::u64}) {
        for (const Op op : {Op::add, Op::mul, Op::div, Op::reduce, Op::scan, Op::dot, Op::convolution}) {
            Variant variant = variants_of(op, type).front();
            variant.name = concatenate(info(op).name, " of large integers");
            variant.operands.front().fill = any_value;
            if (op != Op::div) variant.operands.back().fill = any_value;
            computed = attempt(rig, trial_of(variant, op, type, rig)).computed || computed;
        }
    }
    if (!computed) skip("it takes no arithmetic on integers of 32 or 64 bits");
}

/// A graph to ask about, and the type that it was made for.
struct Question {
    Trial trial;
    DataType type;
};

/// Every variant of every operation, and the layers: some devices take a node only next to certain others.
std::vector<Question> all_questions(Rig& rig) {
    std::vector<Question> questions;
    for (const DataTypeInfo& type : data_types) {
        const auto add = [&](const Trial& trial) {
            if (trial.is_symbolic()) questions.push_back({trial.with_sizes(small_sizes()), type.type});
            questions.push_back({trial, type.type});
        };
        for (const OpInfo& op : operations) {
            for (const Variant& variant : variants_of(op.op, type.type))
                add(trial_of(variant, op.op, type.type, rig));
        }
        std::ranges::for_each(layer_trials(type.type, rig), add);
    }
    return questions;
}

using AnswerVisitor = std::function<void(const Question&, const Node&, const Support&)>;

void for_each_answer(const Rig& rig, std::span<const Question> questions, const CompilationOptions& options,
                     const AnswerVisitor& visit) {
    for (const Question& question : questions) {
        const std::vector<Node>& nodes = question.trial.graph.nodes;
        const std::vector<Support> answers = rig.provider().supports_each(question.trial.graph, options);
        expect(answers.size() == nodes.size(), "it gave ", answers.size(), " answers for ", nodes.size(),
               " nodes");
        for (std::size_t i = 0; i < nodes.size(); ++i) {
            if (nodes[i].op != Op::constant) visit(question, nodes[i], answers[i]);
        }
    }
}

std::string subject_of(const Question& question, const Node& node) {
    return concatenate(name_of(node), " in ", question.trial.description(small_sizes()));
}

/// The options of the check, and then those with each precision that the device lists.
std::vector<CompilationOptions> possible_options(const Rig& rig) {
    std::vector<CompilationOptions> all{rig.options()};
    for (const Precision precision : {Precision::tf32, Precision::bf16, Precision::fp16, Precision::int8}) {
        if (std::ranges::count(rig.capability().options,
                               concatenate("precision=", precision_name(precision))) != 0)
            all.emplace_back(rig.options()).precision = precision;
    }
    return all;
}

void check_capability(Rig& rig) {
    const std::vector<std::string>& listed = rig.capability().operations;
    const std::vector<DataType>& types = rig.capability().data_types;
    if (listed.empty() && types.empty()) skip("it lists neither operations nor types");
    const std::vector<Question> questions = all_questions(rig);
    for (const CompilationOptions& options : possible_options(rig)) {
        for_each_answer(
            rig, questions, options, [&](const Question& question, const Node& node, const Support& answer) {
                if (answer.kind != Support::Kind::native) return;
                if (!listed.empty() && std::ranges::count(listed, name_of(node)) == 0)
                    fail(ErrorCode::mismatch, "it takes ", subject_of(question, node),
                         ", but does not list that operation");
                // Indices, conditions, biases and the sums of narrow integers come along unlisted.
                const bool is_reduced =
                    question.type == DataType::f32 && options.precision != Precision::model;
                const Graph& graph = question.trial.graph;
                const bool is_arithmetic = graph.type(node.output()).element == question.type &&
                                           !graph.inputs.empty() &&
                                           std::ranges::count(node.inputs, graph.inputs.back()) != 0;
                if (!types.empty() && is_arithmetic && !is_reduced &&
                    std::ranges::count(types, question.type) == 0)
                    fail(ErrorCode::mismatch, "it takes ", subject_of(question, node), ", but does not list ",
                         question.type);
            });
    }
}

void check_stable_answers(Rig& rig) {
    std::vector<Question> questions = all_questions(rig);
    std::map<const Node*, Support::Kind> first_answers;
    const AnswerVisitor compare = [&](const Question& question, const Node& node, const Support& answer) {
        if (first_answers.try_emplace(&node, answer.kind).first->second != answer.kind)
            fail(ErrorCode::mismatch, "asked again about ", subject_of(question, node),
                 ", it answers differently");
    };
    for_each_answer(rig, questions, rig.options(), compare);
    std::ranges::reverse(questions);  // The nodes stay where they are.
    for_each_answer(rig, questions, rig.options(), compare);
}

/// A newer host has operations that the plugin has never heard of.
void check_unknown_operations(Rig& rig) {
    std::vector<Question> questions;
    for (const DataTypeInfo& type : data_types) {
        for (const Op like : {Op::cast, Op::max}) {
            Trial trial = trial_of(variants_of(like, type.type).front(), like, type.type, rig)
                              .with_sizes(small_sizes());
            Node& node = trial.graph.nodes.back();
            node = {.other_name = "org.backplane.Unknown", .inputs = node.inputs, .outputs = node.outputs};
            trial.graph.values[node.output()].type.element = type.type;
            questions.push_back({std::move(trial), type.type});
        }
    }
    for_each_answer(rig, questions, rig.options(),
                    [](const Question& question, const Node& node, const Support& answer) {
                        expect(answer.kind != Support::Kind::native, "it takes '", name_of(node), "' in ",
                               question.type, ", which it cannot know");
                    });
}

void check_reasons(Rig& rig) {
    for (const Question& question : all_questions(rig)) {
        bool takes_each = true;
        for_each_answer(rig, {&question, 1}, rig.options(),
                        [&](const Question&, const Node& node, const Support& answer) {
                            takes_each = takes_each && answer.kind == Support::Kind::native;
                            if (answer.kind == Support::Kind::no && answer.reason.empty())
                                fail(ErrorCode::mismatch, "it declines ", subject_of(question, node),
                                     " without a reason");
                        });
        if (!takes_each) continue;
        const GroupSupport answer = rig.provider().supports_group(question.trial.graph, rig.options());
        if (answer.most_nodes == 0 && answer.reason.empty()) {
            fail(ErrorCode::mismatch, "it refuses the group of ", question.trial.description(small_sizes()),
                 " without a reason");
        }
    }
}

}  // namespace

Checks claim_checks() {
    return {
        plain_check("claims/determinism", check_determinism),
        plain_check("claims/exactness", check_exactness),
        plain_check("claims/capability", check_capability),
        plain_check("claims/stable_answers", check_stable_answers),
        plain_check("claims/unknown_operations", check_unknown_operations),
        plain_check("claims/reasons", check_reasons),
    };
}

}  // namespace backplane::core::conformance
