/* A program of version 1. It builds y = x + x, and prints y for an x of 1 and 2 on the device that it is
 * given. */
#include <stdio.h>

#include <backplane/backplane.h>

static void print_to(void* file, const void* text, size_t size) {
    fwrite(text, 1, size, file);
}

static bp_code build(bp_model** model, const bp_sink* error) {
    static const char text[] =
        "<ir_version: 9, opset_import: [\"\" : 18]> g (float[n] x) => (y) { y = Add (x, x) }";
    const bp_loan forever = {0};
    return bp_model_parse(text, sizeof(text) - 1, forever, NULL, model, error);
}

int main(int argc, char** argv) {
    const bp_sink error = {sizeof(bp_sink), stderr, print_to};
    const bp_runtime_options options = {.struct_size = sizeof(options), .threads = 1, .no_cache = 1};
    const bp_placement placement = {
        .struct_size = sizeof(placement), .devices = argv[argc - 1], .no_fallback = 1};
    const int64_t length = 2;
    const bp_tensor_type type = {BP_F32, 1, &length};
    const bp_loan on_the_stack = {0};
    float x[] = {1, 2};
    float y[] = {0, 0};
    bp_runtime* runtime = NULL;
    bp_model* model = NULL;
    bp_compiled_model* compiled = NULL;
    bp_context* context = NULL;
    bp_tensor* input = NULL;
    bp_tensor* output = NULL;

    bp_code code = bp_runtime_create(&options, &runtime, &error);
    if (code == BP_OK) code = build(&model, &error);
    if (code == BP_OK) code = bp_compile(runtime, model, &placement, NULL, NULL, &compiled, &error);
    if (code == BP_OK) code = bp_context_create(compiled, &context, &error);
    if (code == BP_OK) code = bp_tensor_wrap(&type, x, sizeof(x), on_the_stack, &input, &error);
    if (code == BP_OK) code = bp_tensor_wrap(&type, y, sizeof(y), on_the_stack, &output, &error);
    if (code == BP_OK) code = bp_context_bind_input(context, "x", input, &error);
    if (code == BP_OK) code = bp_context_bind_output(context, "y", output, &error);
    if (code == BP_OK) code = bp_context_set_timeout(context, 600, &error);
    if (code == BP_OK) code = bp_context_start(context, NULL, NULL, &error);
    if (code == BP_OK) code = bp_context_wait(context, &error);
    if (code == BP_OK) printf("%g %g\n", y[0], y[1]);

    bp_context_release(context);
    bp_tensor_release(input);
    bp_tensor_release(output);
    bp_compiled_model_release(compiled);
    bp_model_release(model);
    bp_runtime_release(runtime);
    return code;
}
