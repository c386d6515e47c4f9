"""Building generated C for the host, and running it under sanitizers in an arena of exactly the declared size."""

import subprocess

import numpy as np

STRICT = ["-std=c99", "-Wall", "-Wextra", "-Werror"]
SANITIZE = ["-fsanitize=address,undefined", "-fno-sanitize-recover=all"]

MAIN = """
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include "model.h"
{extra}
int main(void) {{
  const model_context context = {{malloc(MODEL_ARENA_BYTES), MODEL_STATE_BYTES ? malloc(MODEL_STATE_BYTES) : NULL, NULL}};
  model_reset(&context);
  for (int sample = 0; sample < {samples}; ++sample) {{
    memset(context.arena, 0x77 + sample, MODEL_ARENA_BYTES);
    {reads}
    if (model_run(&context) != 0) exit(2);
    {writes}
  }}
  free(context.arena);
  free(context.state);
  return 0;
}}
"""

# A callback for --weight-buffer, which alone may touch the section "outer".
READER = """
#include <sanitizer/asan_interface.h>
extern const char __start_outer[], __stop_outer[];
__attribute__((constructor)) static void hide(void) { __asan_poison_memory_region(__start_outer, __stop_outer - __start_outer); }
__attribute__((no_sanitize("address"))) int model_read_weights(void *user, void *to, const void *from, size_t bytes) {
  if (user || bytes > 1500 || (const char *)from < __start_outer || (const char *)from + bytes > __stop_outer) exit(4);
  for (size_t i = 0; i < bytes; ++i) ((char *)to)[i] = ((const volatile char *)from)[i];
  return 0;
}
"""


def compile_c(*arguments, compiler="gcc", cwd=None):
    done = subprocess.run([compiler, *map(str, arguments)], capture_output=True, text=True, cwd=cwd)
    assert done.returncode == 0, done.stderr[:3000]


def run_c(source, samples, like, *flags, extra=""):
    """`source` is a model.c, and `like` is one sample's outputs. `extra` is C that defines callbacks."""
    reads = "\n    ".join(
        f"if (fread(model_input(&context, {i}), 1, {x.nbytes}, stdin) != MODEL_INPUT{i}_BYTES) exit(3);"
        for i, x in enumerate(samples[0])
    )
    writes = "".join(
        f"fwrite(model_output(&context, {i}), 1, MODEL_OUTPUT{i}_BYTES, stdout);" for i in range(len(like))
    )
    main, program = source.with_name("main.c"), source.with_name("program")
    main.write_text(MAIN.format(samples=len(samples), reads=reads, writes=writes, extra=extra))
    compile_c(*STRICT, *SANITIZE, *flags, main, source, "-lm", "-o", program)
    data = b"".join(x.tobytes() for sample in samples for x in sample)
    done = subprocess.run([program], input=data, capture_output=True)
    assert done.returncode == 0, f"exit {done.returncode}: {done.stderr.decode()[:3000]}"

    assert len(done.stdout) == len(samples) * sum(x.nbytes for x in like)
    results, at = [], 0
    for _ in samples:
        results.append([])
        for x in like:
            results[-1].append(np.frombuffer(done.stdout, x.dtype, x.size, at).reshape(x.shape))
            at += x.nbytes
    return results
