/* fork, by running the program again. POSIX_LINEAGE tells a child which call made it, and which
 * made each of its ancestors: "37 2" is the second child of the first process's 37th. */
#include <fcntl.h>
#include <stdio.h>
#include <sys/wait.h>

#include "lib/os/system.h"
#include "lib/os/windows/win32.h"

enum { SIGNALED = 0x100 };   /* added to a signal's number, as an exit code */
enum { FIRST_ID = 1 << 30 }; /* for children, so that none has this process's */

static char lineage[128], first_folder[MAX_PATH];
static const char *still_to_pass = "";
static wchar_t *first_environment;
static int forks, hidden[2];

/* One that was only pretended has no handle. */
static struct {
    pid_t id;
    HANDLE handle;
} children[MAXIMUM_WAIT_OBJECTS];
static int child_count;

static LONG WINAPI report_crash(EXCEPTION_POINTERS *exception) {
    const EXCEPTION_RECORD *record = exception->ExceptionRecord;
    fprintf(stderr, "exception %#lx at %p, in a program at %p\n", record->ExceptionCode,
            record->ExceptionAddress, (void *)GetModuleHandleW(NULL));
    exit_at_once(SIGNALED + SIGSEGV);
}

/* A child starts from the same variables and folder as the first process did. */
__attribute__((constructor)) static void start(void) {
    SetUnhandledExceptionFilter(report_crash);
    _set_fmode(_O_BINARY);
    const char *given = getenv("POSIX_LINEAGE");
    snprintf(lineage, sizeof lineage, "%s", given ? given : "");
    still_to_pass = lineage;
    unsetenv("POSIX_LINEAGE");
    char family[16];
    snprintf(family, sizeof family, "%d", process_number());
    setenv("POSIX_FAMILY", family, 0);
    first_environment = GetEnvironmentStringsW();
    GetCurrentDirectoryA(sizeof first_folder, first_folder);
    for (int i = 0; i < 2; i++) {
        _setmode(1 + i, _O_BINARY);
        if (!given) continue;
        hidden[i] = dup(1 + i);
        const int nowhere = open("NUL", _O_WRONLY | _O_BINARY);
        dup2(nowhere, 1 + i), close(nowhere);
    }
}

static HANDLE start_child(void) {
    const wchar_t *end = first_environment;
    while (*end)
        end += wcslen(end) + 1;
    const size_t length = end - first_environment, more = 2 * sizeof lineage;
    WIDE(environment) = wide_zeros(length + more);
    WIDE(folder) = wide_text(first_folder);
    if (!environment || !folder) return NULL;
    wmemcpy(environment, first_environment, length);
    swprintf(environment + length, more, L"POSIX_LINEAGE=%hs %d", lineage, forks);
    wchar_t program[MAX_PATH];
    GetModuleFileNameW(NULL, program, MAX_PATH);
    STARTUPINFOW how = {.cb = sizeof how,
                        .dwFlags = STARTF_USESTDHANDLES,
                        .hStdOutput = (HANDLE)_get_osfhandle(1),
                        .hStdError = (HANDLE)_get_osfhandle(2)};
    PROCESS_INFORMATION child;
    if (!CreateProcessW(program, GetCommandLineW(), NULL, NULL, TRUE, CREATE_UNICODE_ENVIRONMENT,
                        environment, folder, &how, &child))
        return NULL;
    CloseHandle(child.hThread);
    return child.hProcess;
}

/* Each child of the first process begins a family of its own, for its shared mappings. */
static pid_t become_child(const char *rest) {
    if (still_to_pass == lineage) {
        char family[48];
        snprintf(family, sizeof family, "%s-%d", getenv("POSIX_FAMILY"), forks);
        setenv("POSIX_FAMILY", family, 1);
    }
    still_to_pass = rest;
    forks = child_count = 0;
    fflush(NULL);
    for (int i = 0; !*rest && i < 2; i++)
        dup2(hidden[i], 1 + i), close(hidden[i]);
    return 0;
}

pid_t fork(void) {
    char *rest;
    if (strtol(still_to_pass, &rest, 10) == ++forks) return become_child(rest);
    if (child_count == MAXIMUM_WAIT_OBJECTS) return -1;
    HANDLE handle = NULL;
    if (!*still_to_pass && !(handle = start_child())) return -1;
    children[child_count].handle = handle;
    return children[child_count++].id = FIRST_ID + forks;
}

pid_t waitpid(pid_t child, int *status, UNUSED int options) {
    HANDLE handles[MAXIMUM_WAIT_OBJECTS];
    int places[MAXIMUM_WAIT_OBJECTS], count = 0;
    for (int i = 0; i < child_count; i++)
        if (child < 0 || children[i].id == child)
            handles[count] = children[i].handle, places[count++] = i;
    if (count == 0) return -1;
    DWORD which = 0, code = 0;
    if (handles[0]) {
        which = WaitForMultipleObjects(count, handles, FALSE, INFINITE);
        if (which >= (DWORD)count || !GetExitCodeProcess(handles[which], &code)) return -1;
        CloseHandle(handles[which]);
    }
    *status = (int)(code < SIGNALED ? code << 8 : code < 2 * SIGNALED ? code - SIGNALED : SIGSEGV);
    const pid_t ended = children[places[which]].id;
    children[places[which]] = children[--child_count];
    return ended;
}

int kill(pid_t process, int number) {
    if (process == getpid()) exit_at_once(SIGNALED + number);
    for (int i = 0; i < child_count; i++)
        if (children[i].id == process) TerminateProcess(children[i].handle, SIGNALED + number);
    return 0;
}

static void CALLBACK ring(UNUSED void *context, UNUSED BOOLEAN fired) {
    kill(getpid(), SIGALRM);
}

unsigned alarm(unsigned seconds) {
    static HANDLE timer;
    if (timer) DeleteTimerQueueTimer(NULL, timer, NULL);
    timer = NULL;
    if (seconds)
        CreateTimerQueueTimer(&timer, NULL, ring, NULL, 1000 * seconds, 0, WT_EXECUTEINTIMERTHREAD);
    return 0;
}

const char *strsignal(int number) {
    return number == SIGALRM ? "a timeout" : number == SIGKILL ? "a kill" : "a crash";
}
