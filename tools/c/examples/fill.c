// Compiles a kernel for both vendors, prints what a launch needs, and shows an error.

#include <stdio.h>
#include <string.h>

#include "stepwell.h"

static const char KERNEL[] =
    "gpu.module @kernels {\n"
    "  gpu.func @fill(%value: f32, %out: memref<256xf32>) kernel {\n"
    "    %i = gpu.thread_id x\n"
    "    memref.store %value, %out[%i] : memref<256xf32>\n"
    "    gpu.return\n"
    "  }\n"
    "}\n";

static bool compile(const char *cpu, const char *source) {
  StepwellSettings settings = {.cpu = cpu};
  StepwellCompiler *compiler = stepwell_compiler_new(&settings);
  StepwellResult *result = stepwell_compile(compiler, "fill.mlir", source, strlen(source));
  bool succeeded = result->error == NULL;
  if (!succeeded) puts(result->error);
  for (size_t k = 0; k < result->kernel_count; k++) {
    const StepwellKernel *kernel = &result->kernels[k];
    printf("%s: %s, %zu bytes of code, arguments at", cpu, kernel->name, result->code_size);
    for (size_t a = 0; a < kernel->argument_count; a++) printf(" %u", kernel->arguments[a].offset);
    puts("");
  }
  stepwell_result_free(result);
  stepwell_compiler_free(compiler);
  return succeeded;
}

int main(void) {
  bool compiled = compile("sm_90", KERNEL) && compile("gfx942", KERNEL);
  bool refused = !compile("sm_90", "func.func @f() { return %x : i32 }") && !compile(NULL, KERNEL);
  return compiled && refused ? 0 : 1;
}
