/* Classifies images with the generated fashion.c, as firmware would, and prints the accuracy. */
#include <stdio.h>
#include <stdlib.h>

#include "fashion.h"

enum { kPixels = 28 * 28, kClasses = 10 };

static unsigned char arena[FASHION_ARENA_BYTES] __attribute__((aligned(FASHION_ARENA_ALIGN)));

/* Opens a .npy file of bytes, and moves past its header. */
static FILE* open_array(const char* path) {
  unsigned char start[10];
  FILE* file = fopen(path, "rb");
  if (file == NULL || fread(start, sizeof start, 1, file) != 1 ||
      fseek(file, start[8] + 256L * start[9], SEEK_CUR) != 0) {
    fprintf(stderr, "cannot read %s\n", path);
    exit(2);
  }
  return file;
}

static int classify(const fashion_context* model, const unsigned char* pixels) {
  fashion_input0_t* input = fashion_input(model, 0);
  for (int i = 0; i < kPixels; ++i) input[i] = pixels[i];
  if (fashion_run(model) != 0) return -1;

  const fashion_output0_t* scores = fashion_output(model, 0);
  int best = 0;
  for (int i = 1; i < kClasses; ++i) {
    if (scores[i] > scores[best]) best = i;
  }
  return best;
}

int main(int count, char** words) {
  if (count != 3) {
    fprintf(stderr, "usage: %s IMAGES.npy LABELS.npy\n", words[0]);
    return 2;
  }
  FILE *images = open_array(words[1]), *labels = open_array(words[2]);
  const fashion_context model = {arena, NULL, NULL};
  fashion_reset(&model);

  unsigned char pixels[kPixels];
  int right = 0, total = 0;
  for (; fread(pixels, sizeof pixels, 1, images) == 1; ++total) right += classify(&model, pixels) == fgetc(labels);
  printf("top-1 %.2f%% (%d of %d)\n", 100.0 * right / total, right, total);
  return 0;
}
