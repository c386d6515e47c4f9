#include "driver/bench/harness.h"

#include "support/error.h"
#include "support/text.h"

namespace sprat::bench {
namespace {

constexpr std::string_view kOnHost = R"(#define _POSIX_C_SOURCE 199309L
#include <stdio.h>
#include <time.h>

#include "model.h"

typedef FILE *file;
static file open_file(const char *name, int to_write) { return fopen(name, to_write ? "wb" : "rb"); }
static int get(file from, void *to, size_t bytes) { return fread(to, 1, bytes, from) == bytes; }
static void put(file to, const void *from, size_t bytes) { fwrite(from, 1, bytes, to); }

static int64_t spent[MODEL_LAYERS + 1];

static int64_t now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec * INT64_C(1000000000) + time.tv_nsec;
}
void model_layer_begin(void *user, int layer) { (void)user, spent[layer] -= now(); }
void model_layer_end(void *user, int layer) { (void)user, spent[layer] += now(); }

static int run_once(const model_context *context, file figures) {
  for (int layer = 0; layer < MODEL_LAYERS; ++layer) spent[layer] = 0;
  const int status = model_run(context);
  put(figures, spent, MODEL_LAYERS * sizeof *spent);
  return status;
}
)";

// The emulator loads every section where it belongs, so nothing is copied or cleared.
constexpr std::string_view kStartup = R"(#include <stdint.h>

extern uint32_t stack_limit[], stack_start[];
int main(void);

#ifdef __riscv
#define REQUEST ".option push\n.option norvc\n.p2align 4\nslli zero, zero, 31\nebreak\nsrai zero, zero, 7\n.option pop"
#define FIRST "a0"
#define SECOND "a1"
#define READ_SP "mv %0, sp"
#else
#define REQUEST "bkpt #171"
#define FIRST "r0"
#define SECOND "r1"
#define READ_SP "mov %0, sp"
#endif

static uint32_t ask_host(uint32_t operation, uint32_t parameter) {
  register uint32_t first __asm__(FIRST) = operation, second __asm__(SECOND) = parameter;
  __asm__ volatile(REQUEST : "+r"(first) : "r"(second) : "memory");
  return first;
}

__attribute__((aligned(4))) void trapped(void) {
  for (;;) ask_host(0x18, 0x20024);
}

void start(void) {
#if defined(__arm__) && !defined(__thumb2__)
  *(volatile uint32_t *)0xE000ED14 |= 1u << 3; /* trap unaligned accesses */
#elif defined(__ARM_FEATURE_MVE)
  *(volatile uint32_t *)0xE000ED14 |= 1u << 19; /* allow low-overhead loops */
#endif
#ifdef __ARM_FP
  *(volatile uint32_t *)0xE000ED88 |= 15u << 20; /* turn the coprocessors on */
#endif
#ifdef __arm__
  __asm__ volatile("isb" ::: "memory");
#endif
  if (main() == 0) ask_host(0x18, 0x20026);
  trapped();
}

#ifdef __riscv
__asm__(".pushsection .boot, \"ax\"\n.global boot\nboot: la sp, stack_start\nla a0, trapped\n"
        ".option arch, +zicsr\ncsrw mtvec, a0\ntail start\n.popsection");
#else
__asm__(".pushsection .boot, \"a\"\n.global boot\nboot: .word stack_start, start\n"
        ".rept 14\n.word trapped\n.endr\n.popsection");
#endif
)";

// The files are the emulator's own, through semihosting.
constexpr std::string_view kOnBoard = R"(#include "model.h"

typedef uint32_t file;
static file open_file(const char *name, int to_write) {
  volatile uint32_t block[] = {(uint32_t)name, to_write ? 5 : 1, 0};
  while (name[block[2]] != 0) ++block[2];
  return ask_host(1, (uint32_t)block);
}
static int get(file from, void *to, size_t bytes) {
  volatile uint32_t block[] = {from, (uint32_t)to, bytes};
  return ask_host(6, (uint32_t)block) == 0;
}
static void put(file to, const void *from, size_t bytes) {
  volatile uint32_t block[] = {to, (uint32_t)from, bytes};
  ask_host(5, (uint32_t)block);
}

__attribute__((noinline)) static int run_once(const model_context *context, file figures) {
  const uint32_t untouched = 0xC3A59617;
  volatile uint32_t *top, *word;
  __asm__ volatile(READ_SP : "=r"(top));
  for (word = stack_limit; word != top; ++word) *word = untouched;
  const int status = model_run(context);
  for (word = stack_limit; word != top && *word == untouched;) ++word;
  const int64_t depth = 4 * (top - word);
  put(figures, &depth, sizeof depth);
  return status;
}
)";

constexpr std::string_view kMain = R"(
static uint32_t arena[MODEL_ARENA_BYTES / 4 + 1] __attribute__((aligned(MODEL_ARENA_ALIGN)));
static uint32_t state[MODEL_STATE_BYTES / 4 + 1] __attribute__((aligned(MODEL_ARENA_ALIGN)));

int model_read_weights(void *user, void *to, const void *from, size_t bytes) {
  (void)user;
  for (size_t at = 0; at < bytes; at += 4) *(volatile uint32_t *)((char *)to + at) = *(const uint32_t *)((const char *)from + at);
  return 0;
}

int main(void) {
  static const model_context context = {arena, MODEL_STATE_BYTES ? state : NULL, NULL};
  const file inputs = open_file("inputs", 0), outputs = open_file("outputs", 1), figures = open_file("figures", 1);
  model_reset(&context);
  for (char marker; get(inputs, &marker, 1);) {
    for (size_t i = 0; i < sizeof arena / 4; ++i) ((volatile uint32_t *)arena)[i] = 0x7FA6B95C;
    for (int i = 0; i < MODEL_INPUTS; ++i) get(inputs, model_input(&context, i), input_bytes[i]);
    if (run_once(&context, figures) != 0) return 1;
    for (int i = 0; i < MODEL_OUTPUTS; ++i) put(outputs, model_output(&context, i), output_bytes[i]);
  }
  return 0;
}
)";

std::string size_table(std::string_view name, std::span<Value* const> values) {
  std::string sizes;
  for (const Value* value : values) sizes += fmt::format("{}, ", value->type().byte_size());
  return fmt::format("static const size_t {}[] = {{{}0}};\n", name, sizes);
}

}  // namespace

std::string_view startup_text() { return kStartup; }

std::string harness_text(const Graph& graph, bool on_board) {
  return fmt::format("{}{}\n{}{}{}", on_board ? kStartup : "", on_board ? kOnBoard : kOnHost,
                     size_table("input_bytes", graph.public_inputs()),
                     size_table("output_bytes", graph.public_outputs()), kMain);
}

}  // namespace sprat::bench
