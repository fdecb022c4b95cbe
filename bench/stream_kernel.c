// stream_kernel WRITE_SHARE: prints the GB/s that one thread moves through 512 MiB in a second,
// counted as STREAM does. 0 sums an array, 50 is STREAM's Scale, and 100 fills an array.

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>

enum { kBytes = 512 << 20, kWords = kBytes / 8, kHugePage = 2 << 20 };

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

static void scale(double* restrict to, const double* restrict from) {
  for (size_t i = 0; i < kWords / 2; ++i) to[i] = 3.0 * from[i];
}

int main(int argc, char** argv) {
  const int share = argc == 2 ? atoi(argv[1]) : -1;
  uint64_t* words = aligned_alloc(kHugePage, kBytes);
  if (words == NULL || (share != 0 && share != 50 && share != 100)) return 2;
  madvise(words, kBytes, MADV_HUGEPAGE);
  memset(words, 0x40, kBytes);

  uint64_t sum = 0;
  uint64_t passes = 0;
  const double start = now();
  for (; now() < start + 1; ++passes) {
    if (share == 50) scale((double*)words + kWords / 2, (double*)words);
    for (size_t i = 0; share == 0 && i < kWords; ++i) sum += words[i];
    for (size_t i = 0; share == 100 && i < kWords; ++i) words[i] = passes;
    __asm__ volatile("" : "+r"(sum) : "r"(words) : "memory");
  }
  printf("%.2f\n", (double)passes * kBytes / (now() - start) / 1e9);
  return 0;
}
