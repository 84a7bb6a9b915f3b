/* A library for the tests of sidecar/native, which link and strip it in several ways. */
#include <alloca.h>
#include <stdlib.h>
#include <unistd.h>

int sample_exported(int seed);
void *sample_local_address(void);
int sample_realigned(size_t size, void (*use)(void *, void *));

static __attribute__((noinline)) int sample_local(int seed)
{
    return (int)getppid() + seed;
}

int sample_exported(int seed)
{
    return sample_local(seed) * 3;
}

int __sample_exported(int seed) __attribute__((alias("sample_exported")));

void *sample_local_address(void)
{
    return sample_local;
}

/* An aligned local beside alloca makes GCC keep the CFA in memory. */
int sample_realigned(size_t size, void (*use)(void *, void *))
{
    _Alignas(64) char aligned[64];
    use(aligned, alloca(size));
    return aligned[0];
}

/* Assembly as libjvm has it: no size and no unwind entry. */
__asm__(".text\n.globl sample_unsized\n.type sample_unsized, %function\n"
        "sample_unsized:\nnop\nnop\nret\n");
