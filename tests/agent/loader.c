/* Stands in for a JVM under other C libraries: loads the agent, binding every symbol, and attaches
 * it with a socket of its own. Prints the agent's hello, which must be a refusal. */
#include <dlfcn.h>
#include <jni.h>
#include <signal.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "agent/wire.h"

static jint get_env(JavaVM *jvm, void **env, jint version)
{
    (void)jvm, (void)version;
    *env = NULL;
    return JNI_OK;
}

static void on_fault(int signal, siginfo_t *info, void *context)
{
    (void)info, (void)context;
    _exit(signal);
}

int main(int argc, char **argv)
{
    void *library = argc == 3 ? dlopen(argv[1], RTLD_NOW) : NULL;
    jint (*attach)(JavaVM *, char *, void *) = library ? dlsym(library, "Agent_OnAttach") : NULL;
    if (!attach) {
        puts(argc == 3 ? dlerror() : "usage: loader AGENT SOCKET");
        return 1;
    }
    struct sigaction action = {.sa_sigaction = on_fault, .sa_flags = SA_SIGINFO};
    sigaction(SIGSEGV, &action, NULL);
    sigaction(SIGBUS, &action, NULL);

    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "%s", argv[2]);
    int listener = socket(AF_UNIX, SOCK_SEQPACKET, 0);
    JavaVM jvm = &(struct JNIInvokeInterface_){.GetEnv = get_env};
    struct wire_message hello;
    if (listener < 0 || bind(listener, (struct sockaddr *)&address, sizeof address) < 0 ||
        listen(listener, 1) < 0 || attach(&jvm, argv[2], NULL) != 0)
        return 2;
    int agent = accept(listener, NULL, NULL);
    if (agent < 0 || recv(agent, &hello, sizeof hello, 0) != sizeof hello)
        return 3;
    printf("%s: %s\n", hello.status == WIRE_UNSUPPORTED ? "unsupported" : "other", hello.text);
    fflush(stdout);

    /* A fault of our own must still reach our handler. */
    return raise(SIGSEGV);
}
