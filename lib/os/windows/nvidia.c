/* NVIDIA's software on Windows. */
#include "lib/os/nvidia.h"

#include <stdio.h>

#include "lib/os/library.h"
#include "lib/os/paths.h"
#include "lib/os/system.h"
#include "lib/os/windows/win32.h"

enum { MOST_MATCHES = 32 };

typedef struct {
    folder_visitor *visit;
    void *context;
} visitor;

/* Empty if it is too long. `name` may be a pattern. */
static file_path below(const char *folder, const char *name) {
    file_path path;
    const char *separator = *folder && is_separator(folder[strlen(folder) - 1]) ? "" : "\\";
    if (snprintf(path.text, PATH_BYTES, "%s%s%s", folder, separator, name) >= PATH_BYTES)
        *path.text = '\0';
    return path;
}

typedef struct {
    char text[48];
} short_name;

/* 9010 for "v9.10", which is newer than v9.8. */
static int64_t version_in(const char *name) {
    char *dot;
    const int64_t major = strtol(name + strcspn(name, "0123456789"), &dot, 10);
    return 1000 * major + (*dot == '.' ? strtol(dot + 1, NULL, 10) : 0);
}

static int newest_first(const void *a, const void *b) {
    return (version_in(a) < version_in(b)) - (version_in(a) > version_in(b));
}

/* Calls `action` on each path in `folder` whose name matches, by falling version. */
static void each_match(const char *folder, const char *pattern,
                       void (*action)(const visitor *, const char *path), const visitor *v) {
    short_name names[MOST_MATCHES];
    int count = 0;
    WIN32_FIND_DATAW found;
    WIDE(wide) = system_path(below(folder, pattern).text);
    HANDLE search = wide ? FindFirstFileW(wide, &found) : INVALID_HANDLE_VALUE;
    if (search == INVALID_HANDLE_VALUE) return;
    do
        count += WideCharToMultiByte(CP_UTF8, 0, found.cFileName, -1, names[count].text,
                                     sizeof names->text, NULL, NULL) > 0;
    while (count < MOST_MATCHES && FindNextFileW(search, &found));
    FindClose(search);
    qsort(names, count, sizeof *names, newest_first);
    for (int i = 0; i < count; i++)
        action(v, below(folder, names[i].text).text);
}

/* CUDA 13 moved its DLLs down from bin to bin\x64. */
static void visit_with_x64(const visitor *v, const char *folder) {
    v->visit(v->context, folder);
    v->visit(v->context, below(folder, "x64").text);
}

/* cuDNN's installer has a folder for each CUDA, as in bin\12.9. */
static void visit_bin(const visitor *v, const char *bin) {
    if (!path_is_absolute(bin) || !path_exists(bin)) return;
    visit_with_x64(v, bin);
    each_match(bin, "1?.*", visit_with_x64, v);
}

static void visit_installation(const visitor *v, const char *folder) {
    visit_bin(v, below(folder, "bin").text);
}

/* Visits `inside` each folder that a variable lists. cmd keeps the quotes that people type. */
static void visit_listed(const visitor *v, const char *variable, const char *inside) {
    for (const char *at = trusted_variable(variable); at && *at; at += *at == ';') {
        file_path folder;
        int length = 0;
        for (bool is_quoted = false; *at && (is_quoted || *at != ';'); at++)
            if (*at == '"')
                is_quoted = !is_quoted;
            else if (length < PATH_BYTES - 1 && (length > 0 || *at != ' '))
                folder.text[length++] = *at;
        while (length > 0 && folder.text[length - 1] == ' ')
            length--;
        folder.text[length] = '\0';
        visit_bin(v, inside ? below(folder.text, inside).text : folder.text);
    }
}

void each_nvidia_folder(folder_visitor *visit, void *context) {
    const visitor v = {visit, context};
    visit_listed(&v, "CUDA_PATH", "bin");
    visit_listed(&v, "CONDA_PREFIX", "Library\\bin");
    visit_listed(&v, "PATH", NULL);
    const char *programs = trusted_variable("ProgramFiles"); /* that installer sets no variable */
    if (programs) each_match(below(programs, "NVIDIA\\CUDNN").text, "v9.*", visit_installation, &v);
}

void describe_nvidia_folders(char *text, size_t size) {
    snprintf(text, size,
             "the program's and the system's folders, %%CUDA_PATH%%\\bin%s, "
             "%%CONDA_PREFIX%%\\Library\\bin, PATH, %%ProgramFiles%%\\NVIDIA\\CUDNN",
             trusted_variable("CUDA_PATH") ? "" : " (which is not set)");
}

/* A folder that the host has set takes the working directory's place already. */
void stop_searching_working_directory(void) {
    wchar_t folder[MAX_PATH];
    if (GetDllDirectoryW(MAX_PATH, folder) == 0) SetDllDirectoryW(L"");
}

static void open_quietly(UNUSED const visitor *v, const char *path) {
    if (!library_open(path + path_folder_length(path), true)) library_open(path, false);
}

static void open_beside(const char *owner, const char *relative, const char *pattern) {
    file_path folder;
    snprintf(folder.text, PATH_BYTES, "%.*s%s", path_folder_length(owner), owner, relative);
    each_match(folder.text, pattern, open_quietly, NULL);
}

/* For a bare name Windows takes a loaded DLL, or else looks on PATH, but not beside the DLL that
 * asks. NVRTC compiles some engines; CUDA 12's wheels keep it apart. */
void preload_cudnn_companions(const char *cudnn, const char *cublas_lt) {
    open_beside(cudnn, ".", "cudnn_ops64_9.dll");
    open_beside(cudnn, ".", "cudnn_cnn64_9.dll");
    const char *const folders[] = {".", "..\\..\\cuda_nvrtc\\bin"};
    for (size_t i = 0; i < ARRAYSIZE(folders); i++) {
        open_beside(cublas_lt, folders[i], "nvrtc-builtins64_*.dll");
        open_beside(cublas_lt, folders[i], "nvrtc64_*_0.dll");
    }
}

/* The driver 560.94 is the file version 32.0.15.6094: its last five digits. */
driver_versions nvidia_driver_versions(const char *path) {
    enum { FIXED_INFO_OFFSET = 40 }; /* in a version resource */
    driver_versions found = {"", ""};
    HMODULE module = library_open(path, true);
    if (!module) return found;
    HRSRC resource = FindResourceA(module, MAKEINTRESOURCEA(VS_VERSION_INFO), RT_VERSION);
    const char *bytes = resource ? LockResource(LoadResource(module, resource)) : NULL;
    const VS_FIXEDFILEINFO *info = bytes ? (const void *)(bytes + FIXED_INFO_OFFSET) : NULL;
    if (info && info->dwSignature == (DWORD)VS_FFI_SIGNATURE) {
        const int digits =
            HIWORD(info->dwFileVersionLS) % 10 * 10000 + LOWORD(info->dwFileVersionLS);
        snprintf(found.library, sizeof found.library, "%d.%02d", digits / 100, digits % 100);
    }
    library_close(module);
    return found;
}

const char *how_to_install_driver(void) {
    return "install NVIDIA's Game Ready or Studio driver, and restart Windows; Device Manager "
           "should then list the card under Display adapters";
}
