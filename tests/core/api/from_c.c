#include <backplane/backplane.h>

#define EXPECT(condition) \
    if (!(condition)) return __LINE__

typedef struct message {
    char text[200];
    size_t size;
} message;

static void append(void* context, const void* data, size_t size) {
    message* to = context;
    if (size >= sizeof(to->text) - to->size) return;
    memcpy(to->text + to->size, data, size);
    to->size += size;
}

static void count(void* counter) {
    ++*(int*)counter;
}

int check_a_run_from_c(void) {
    const bp_dimension shape[] = {{0, "n"}};
    const bp_declaration x = {sizeof(bp_declaration), "x", BP_F32, 1, 1, shape, 0, 0};
    const char* const inputs[] = {"x", "x"};
    const char* const outputs[] = {"y"};
    const bp_node square = {sizeof(bp_node), NULL, NULL, "Mul", {inputs, 2}, {outputs, 1}, NULL, 0};
    bp_builder* builder = NULL;
    bp_model* model = NULL;
    EXPECT(bp_builder_create(17, &builder, NULL) == BP_OK);
    EXPECT(bp_builder_add_input(builder, &x, NULL) == BP_OK);
    EXPECT(bp_builder_add_node(builder, &square, NULL) == BP_OK);
    EXPECT(bp_builder_add_output(builder, "y", NULL) == BP_OK);
    EXPECT(bp_builder_build(builder, &model, NULL) == BP_OK);
    bp_builder_release(builder);

    /* An older caller's struct ends early, and what lies beyond is not read. */
    const bp_placement placement = {offsetof(bp_placement, pins), "reference", NULL, 99, 0, 0};
    bp_runtime* runtime = NULL;
    bp_compiled_model* compiled = NULL;
    bp_context* context = NULL;
    EXPECT(bp_runtime_create(NULL, &runtime, NULL) == BP_OK);
    EXPECT(bp_compile(runtime, model, &placement, NULL, NULL, &compiled, NULL) == BP_OK);
    bp_runtime_release(runtime);
    bp_model_release(model);
    EXPECT(bp_context_create(compiled, &context, NULL) == BP_OK);
    bp_compiled_model_release(compiled);

    float values[] = {3, -4};
    const int64_t length = 2;
    const bp_tensor_type type = {BP_F32, 1, &length};
    int returned = 0;
    bp_tensor* tensor = NULL;
    EXPECT(bp_tensor_wrap(&type, values, sizeof(values), (bp_loan){&returned, count}, &tensor, NULL) ==
           BP_OK);
    EXPECT(bp_context_bind_input(context, "x", tensor, NULL) == BP_OK);
    EXPECT(bp_context_bind_output(context, "y", tensor, NULL) == BP_OK);
    bp_tensor_release(tensor);
    EXPECT(bp_context_run(context, NULL) == BP_OK);
    EXPECT(values[0] == 9 && values[1] == 16 && returned == 0);
    bp_context_release(context);
    EXPECT(returned == 1);
    return 0;
}

int check_misuse_from_c(void) {
    message said = {{0}, 0};
    const bp_sink error = {sizeof(bp_sink), &said, append};
    EXPECT(bp_context_run(NULL, &error) == BP_INVALID_ARGUMENT);
    EXPECT(strcmp(said.text, "`context` is null") == 0);
    said = (message){{0}, 0};
    EXPECT(bp_model_load("model.onnx", NULL, &error) == BP_INVALID_ARGUMENT);
    EXPECT(strcmp(said.text, "the place for the new handle is null") == 0);

    bp_model* model = NULL;
    bp_tensor* tensor = NULL;
    int returned = 0;
    EXPECT(bp_runtime_create(NULL, NULL, NULL) == BP_INVALID_ARGUMENT);
    EXPECT(bp_runtime_inventory(NULL, NULL, NULL) == BP_INVALID_ARGUMENT);
    EXPECT(bp_model_load(NULL, &model, NULL) == BP_INVALID_ARGUMENT && model == NULL);
    EXPECT(bp_tensor_wrap(NULL, NULL, 0, (bp_loan){&returned, count}, &tensor, NULL) == BP_INVALID_ARGUMENT);
    EXPECT(returned == 1);
    bp_context_release(NULL);
    return 0;
}
