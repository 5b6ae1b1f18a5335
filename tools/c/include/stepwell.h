/* The C interface of the stepwell GPU compiler. cbindgen writes this file from tools/c/src/lib.rs. */

#ifndef STEPWELL_H
#define STEPWELL_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// A compiler for one set of settings. Several threads may use it at once.
typedef struct StepwellCompiler StepwellCompiler;

// What to compile for. All but `cpu` may be zero.
typedef struct {
  // The processor, such as "sm_90" or "gfx942".
  const char *cpu;
  // Features with commas between them, such as "+ptx87"; or NULL.
  const char *features;
  // How many threads compile functions; 0 and 1 both mean the caller's alone.
  uint32_t threads;
  // Give AMDGPU assembly in place of a loadable code object. NVIDIA targets always give PTX.
  bool assembly;
  // Do only what lowering needs.
  bool no_optimization;
  // Fuse multiplies and adds even without the `contract` flag.
  bool contract_fast;
  // Give NVPTX pointers into shared, constant and local memory 32 bits.
  bool short_pointers;
} StepwellSettings;

// Where a parameter lies among a kernel's arguments.
typedef struct {
  // Its first byte.
  uint32_t offset;
  // Its bytes.
  uint32_t size;
} StepwellArgument;

// What a host needs to launch a kernel.
typedef struct {
  // Its name.
  const char *name;
  // Its parameters.
  const StepwellArgument *arguments;
  // The number of its parameters.
  size_t argument_count;
  // The bytes of shared memory that it declares.
  uint32_t shared_bytes;
  // The bytes of private memory of one thread.
  uint32_t private_bytes;
  // Its vector registers; 0 for PTX, where they are up to NVIDIA's assembler.
  uint32_t vector_registers;
  // Its scalar registers; 0 for PTX.
  uint32_t scalar_registers;
} StepwellKernel;

// The outcome of a compilation. All that it points to lives until `stepwell_result_free`.
typedef struct {
  // NULL on success, and else "FILE:LINE:COL: error: ..." with the source line.
  const char *error;
  // The code. A zero byte follows it, so PTX is also a C string.
  const uint8_t *code;
  // The bytes of the code.
  size_t code_size;
  // The kernels in the code.
  const StepwellKernel *kernels;
  // The number of kernels.
  size_t kernel_count;
} StepwellResult;

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

// Makes a compiler, and never gives NULL. If the settings are wrong, each compilation says so.
//
// # Safety
// `settings` is NULL or points to settings whose strings are NULL or C strings.
StepwellCompiler *stepwell_compiler_new(const StepwellSettings *settings);

// Frees a compiler. Its results stay valid.
//
// # Safety
// `compiler` is NULL, or came from `stepwell_compiler_new` and is not in use.
void stepwell_compiler_free(StepwellCompiler *compiler);

// Compiles LLVM IR or MLIR text, and never gives NULL. `name` is what errors call the text, or NULL.
//
// # Safety
// `compiler` is NULL or a live compiler, `name` is NULL or a C string, and `source` is NULL or points to `size` bytes.
StepwellResult *stepwell_compile(const StepwellCompiler *compiler, const char *name, const char *source, size_t size);

// Frees a result.
//
// # Safety
// `result` is NULL, or came from `stepwell_compile` and has not been freed.
void stepwell_result_free(StepwellResult *result);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* STEPWELL_H */
