/* Runs Idler as an embedding program would, with JVM options that no command line shows:
 *
 *     LIBJVM=path OPTIONS='-one -two' launcher
 */
#include <dlfcn.h>
#include <jni.h>
#include <stdlib.h>
#include <string.h>

int main(void)
{
    JavaVMOption options[16] = {0};
    JavaVMInitArgs args = {.version = JNI_VERSION_1_8, .options = options};
    char *words = getenv("OPTIONS"), *path = getenv("LIBJVM");
    while (words && args.nOptions < 16)
        options[args.nOptions++].optionString = strsep(&words, " ");

    void *library = path ? dlopen(path, RTLD_NOW | RTLD_GLOBAL) : NULL;
    __typeof__(JNI_CreateJavaVM) *create = library ? dlsym(library, "JNI_CreateJavaVM") : NULL;
    JavaVM *vm;
    JNIEnv *env;
    if (!create || create(&vm, (void **)&env, &args) != JNI_OK)
        return 1;
    jclass idler = (*env)->FindClass(env, "Idler");
    jmethodID start = (*env)->GetStaticMethodID(env, idler, "main", "([Ljava/lang/String;)V");
    (*env)->CallStaticVoidMethod(env, idler, start, NULL);
    return (*vm)->DestroyJavaVM(vm);
}
