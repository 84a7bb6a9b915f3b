/* The native half of Crossing.java, built without frame pointers. */
#include <jni.h>
#include <pthread.h>
#include <stdlib.h>

enum {
    NUMBERS = 2000
};

JNIEXPORT void JNICALL Java_Crossing_descend(JNIEnv *env, jclass crossing);
JNIEXPORT void JNICALL Java_Crossing_startStranger(JNIEnv *env, jclass crossing);

static volatile unsigned sink;

static int compare_numbers(const void *a, const void *b)
{
    return (*(const unsigned *)a > *(const unsigned *)b) -
           (*(const unsigned *)a < *(const unsigned *)b);
}

static __attribute__((noinline)) void sort_numbers(void)
{
    unsigned numbers[NUMBERS], x = sink;
    for (int i = 0; i < NUMBERS; i++)
        numbers[i] = x = x * 1664525 + 1013904223;
    qsort(numbers, NUMBERS, sizeof *numbers, compare_numbers);
    sink = numbers[NUMBERS / 2];
}

JNIEXPORT void JNICALL Java_Crossing_descend(JNIEnv *env, jclass crossing)
{
    (*env)->CallStaticVoidMethod(env, crossing,
                                 (*env)->GetStaticMethodID(env, crossing, "upcall", "()V"));
    sort_numbers();
    sink++;
}

static void *stranger(void *unused)
{
    pthread_setname_np(pthread_self(), "stranger");
    for (;;)
        sort_numbers();
    return unused;
}

JNIEXPORT void JNICALL Java_Crossing_startStranger(JNIEnv *env, jclass crossing)
{
    (void)env, (void)crossing;
    pthread_t thread;
    pthread_create(&thread, NULL, stranger, NULL);
}
