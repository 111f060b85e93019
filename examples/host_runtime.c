/* A toy inference runtime that hands Backplane what it can take. Its graph is
 *
 *     y = Relu(Reverse(x * x + x)) * x
 *
 * and Reverse is an operator of its own. The buffers and the threads are the runtime's too. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <backplane/backplane.h>

enum { LENGTH = 1 << 18, THREADS = 2, NODES = 5, VALUES = 6 };

typedef struct {
    const char* domain;
    const char* op;
    const char* inputs[2];
    size_t input_count;
    const char* output;
} HostNode;

static const HostNode graph[NODES] = {{"", "Mul", {"x", "x"}, 2, "a"},
                                      {"", "Add", {"a", "x"}, 2, "b"},
                                      {"toy", "Reverse", {"b"}, 1, "c"},
                                      {"", "Relu", {"c"}, 1, "d"},
                                      {"", "Mul", {"d", "x"}, 2, "y"}};
static const char names[VALUES + 1] = "xabcdy";
static float buffers[VALUES][LENGTH];

static float* buffer_of(const char* name) {
    return buffers[strchr(names, *name) - names];
}

static void print_to_stderr(void* unused, const void* text, size_t size) {
    (void)unused;
    fwrite(text, 1, size, stderr);
}

static const bp_sink error = {sizeof(bp_sink), NULL, print_to_stderr};

static void check(bp_code code) {
    if (code == BP_OK) return;
    fputc('\n', stderr);
    exit(1);
}

/* ---- The runtime's threads. A real one would keep a pool. ---- */

typedef struct {
    bp_task task;
    void* argument;
    size_t first;
    size_t count;
} Share;

static void* work(void* given) {
    const Share* share = given;
    for (size_t index = share->first; index < share->count; index += THREADS)
        share->task(share->argument, index);
    return NULL;
}

static void parallel_for(void* loops, size_t count, bp_task task, void* argument) {
    Share own = {task, argument, 0, count};
    Share other = {task, argument, 1, count};
    pthread_t helper;
    const int has_helper = pthread_create(&helper, NULL, work, &other) == 0;
    work(&own);
    if (has_helper) {
        pthread_join(helper, NULL);
    } else {
        work(&other);
    }
    ++*(_Atomic int*)loops;
}

/* ---- Asking what is supported. The report arrives field by field. ---- */

typedef struct {
    size_t nodes[NODES];
    size_t node_count;
    char inputs[VALUES][2];
    size_t input_count;
    char outputs[VALUES][2];
    size_t output_count;
} Group;

typedef struct {
    Group groups[NODES];
    size_t group_count;
    int depth;
    int is_in_groups;
    char list; /* The first letter of the group's list that is being written. */
} Report;

static void on_open(void* context, const char* key, bp_container container) {
    Report* report = context;
    (void)container;
    ++report->depth;
    if (report->depth == 1) report->is_in_groups = strcmp(key, "groups") == 0;
    if (report->depth == 2 && report->is_in_groups) ++report->group_count;
    const int is_known = report->depth == 3 && report->is_in_groups &&
                         (!strcmp(key, "nodes") || !strcmp(key, "inputs") || !strcmp(key, "outputs"));
    report->list = is_known ? *key : '\0';
}

static void on_close(void* context) {
    Report* report = context;
    --report->depth;
    report->list = '\0';
}

static void on_text(void* context, const char* key, const char* text, size_t size) {
    Report* report = context;
    if (key && strcmp(key, "reason") == 0 && size > 0) printf("declined: %.*s\n", (int)size, text);
    if (!report->list) return;
    Group* group = &report->groups[report->group_count - 1];
    if (report->list == 'i') *group->inputs[group->input_count++] = *text;
    if (report->list == 'o') *group->outputs[group->output_count++] = *text;
}

static void on_integer(void* context, const char* key, int64_t value) {
    Report* report = context;
    (void)key;
    if (report->list != 'n') return;
    Group* group = &report->groups[report->group_count - 1];
    group->nodes[group->node_count++] = (size_t)value;
}

static void on_real(void* context, const char* key, double value) {
    (void)context, (void)key, (void)value;
}

static void on_flag(void* context, const char* key, int32_t value) {
    (void)context, (void)key, (void)value;
}

static bp_declaration declaration_of(const char* name) {
    static const bp_dimension any_length = {0, "length"};
    return (bp_declaration){sizeof(bp_declaration), name, BP_F32, 1, 1, &any_length, 0, 0};
}

/* Describes some nodes, or all, in ONNX's terms. */
static bp_builder* describe(const Group* group) {
    bp_builder* builder = NULL;
    check(bp_builder_create(18, &builder, &error));
    for (size_t i = 0; i < group->input_count; ++i) {
        const bp_declaration input = declaration_of(group->inputs[i]);
        check(bp_builder_add_input(builder, &input, &error));
    }
    for (size_t i = 0; i < group->node_count; ++i) {
        const HostNode* own = &graph[group->nodes[i]];
        const bp_node node = {.struct_size = sizeof(bp_node),
                              .domain = own->domain,
                              .op_type = own->op,
                              .inputs = {own->inputs, own->input_count},
                              .outputs = {&own->output, 1}};
        const bp_declaration result = declaration_of(own->output);
        check(bp_builder_add_node(builder, &node, &error));
        check(bp_builder_declare(builder, &result, &error));
    }
    for (size_t i = 0; i < group->output_count; ++i)
        check(bp_builder_add_output(builder, group->outputs[i], &error));
    return builder;
}

static void ask(const bp_runtime* runtime, Report* report) {
    const Group whole = {{0, 1, 2, 3, 4}, NODES, {"x"}, 1, {"y"}, 1};
    const bp_record_writer writer = {
        sizeof(bp_record_writer), report, on_text, on_integer, on_real, on_flag, on_open, on_close};
    bp_builder* builder = describe(&whole);
    check(bp_builder_support(builder, runtime, NULL, NULL, NULL, &writer, &error));
    bp_builder_release(builder);
}

/* ---- Handing over a group, and running it ---- */

static bp_context* compile(const bp_runtime* runtime, const Group* group) {
    bp_builder* builder = describe(group);
    bp_model* model = NULL;
    bp_compiled_model* compiled = NULL;
    bp_context* context = NULL;
    check(bp_builder_build(builder, &model, &error));
    check(bp_compile(runtime, model, NULL, NULL, NULL, &compiled, &error));
    check(bp_context_create(compiled, &context, &error));
    bp_builder_release(builder);
    bp_model_release(model);
    bp_compiled_model_release(compiled);
    return context;
}

static void bind(bp_context* context, const char* name, int is_output) {
    const int64_t length = LENGTH;
    const bp_tensor_type type = {BP_F32, 1, &length};
    const bp_loan outlives_it = {NULL, NULL};
    bp_tensor* tensor = NULL;
    check(bp_tensor_wrap(&type, buffer_of(name), sizeof(*buffers), outlives_it, &tensor, &error));
    check(is_output ? bp_context_bind_output(context, name, tensor, &error)
                    : bp_context_bind_input(context, name, tensor, &error));
    bp_tensor_release(tensor);
}

static void run(const bp_runtime* runtime, const Group* group, const bp_executor* threads) {
    bp_context* context = compile(runtime, group);
    check(bp_context_use_executor(context, threads, &error));
    for (size_t i = 0; i < group->input_count; ++i) bind(context, group->inputs[i], 0);
    for (size_t i = 0; i < group->output_count; ++i) bind(context, group->outputs[i], 1);
    check(bp_context_run(context, &error));
    bp_context_release(context);
}

int main(void) {
    static Report report;
    static _Atomic int loops;
    const bp_executor threads = {sizeof(bp_executor), &loops, THREADS, parallel_for};
    bp_runtime* runtime = NULL;
    check(bp_runtime_create(NULL, &runtime, &error));
    ask(runtime, &report);
    if (report.group_count != 2) return 1;

    float* x = buffer_of("x");
    for (int i = 0; i < LENGTH; ++i) x[i] = (float)((i % 7) - 3);
    run(runtime, &report.groups[0], &threads);
    for (int i = 0; i < LENGTH; ++i) buffer_of("c")[i] = buffer_of("b")[LENGTH - 1 - i];
    run(runtime, &report.groups[1], &threads);
    bp_runtime_release(runtime);

    const float* y = buffer_of("y");
    printf("groups: %zu, on our threads: %s, y: %g %g %g ...\n", report.group_count, loops > 0 ? "yes" : "no",
           y[0], y[1], y[2]);
    return 0;
}
