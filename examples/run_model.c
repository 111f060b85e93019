/* Runs a model of one input and one output on a tensor file.
 *
 *     run_model MODEL.onnx INPUT_NAME INPUT.npy OUTPUT_NAME OUTPUT.npy */
#include <stdio.h>

#include <backplane/backplane.h>

static void print_to(void* file, const void* text, size_t size) {
    fwrite(text, 1, size, file);
}

int main(int argc, char** argv) {
    if (argc != 6) {
        fputs("usage: run_model MODEL.onnx INPUT_NAME INPUT.npy OUTPUT_NAME OUTPUT.npy\n", stderr);
        return 2;
    }
    const bp_sink error = {sizeof(bp_sink), stderr, print_to};
    bp_runtime* runtime = NULL;
    bp_model* model = NULL;
    bp_compiled_model* compiled = NULL;
    bp_context* context = NULL;
    bp_tensor* input = NULL;
    bp_tensor* output = NULL;

    bp_code code = bp_runtime_create(NULL, &runtime, &error);
    if (code == BP_OK) code = bp_model_load(argv[1], &model, &error);
    if (code == BP_OK) code = bp_compile(runtime, model, NULL, NULL, NULL, &compiled, &error);
    if (code == BP_OK) code = bp_context_create(compiled, &context, &error);
    if (code == BP_OK) code = bp_tensor_load(argv[3], &input, &error);
    if (code == BP_OK) code = bp_context_bind_input(context, argv[2], input, &error);
    if (code == BP_OK) code = bp_context_run(context, &error);
    if (code == BP_OK) code = bp_context_get_output(context, argv[4], &output, &error);
    if (code == BP_OK) code = bp_tensor_save(output, argv[5], argv[4], &error);
    if (code != BP_OK) fputc('\n', stderr);

    /* Any order will do. */
    bp_runtime_release(runtime);
    bp_model_release(model);
    bp_compiled_model_release(compiled);
    bp_context_release(context);
    bp_tensor_release(input);
    bp_tensor_release(output);
    return code == BP_OK ? 0 : 1;
}
