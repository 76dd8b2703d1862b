/* Finding NVIDIA's libraries where Windows's installers put them. */
#include <cuda.h>

#include "lib/cuda/cublas.h"
#include "lib/cuda/survey.h"
#include "lib/os/library.h"
#include "lib/os/nvidia.h"
#include "lib/os/windows/win32.h"
#include "tests/cudasim/cudasim.h"
#include "tests/support/files.h"

#define ANY_DLL STAND_INS "\\130100\\cublasLt64_13.dll"

static file_path absolute(const char *name) {
    file_path path;
    CHECK(path_make_absolute(name, &path) == 0);
    return path;
}

static void install(const char *from, const char *to) {
    WIDE(source) = wide_text(from);
    WIDE(target) = wide_text(to);
    for (wchar_t *slash = target; (slash = wcschr(slash + 1, L'\\')); *slash = L'\\')
        *slash = L'\0', CreateDirectoryW(target, NULL);
    CHECK(CopyFileW(source, target, FALSE));
}

/* A DLL that is loaded cannot be deleted, so these folders stay, in Wine's own tree. */
static void enter_bare_machine(void) {
    char folder[] = "C:\\windows\\temp\\XXXXXX";
    CHECK(mkdtemp(folder) && chdir(folder) == 0);
    const char *const names[] = {"CUDA_PATH", "CONDA_PREFIX", "PATH", "MINITENSOR_LIBCUDNN"};
    for (int i = 0; i < COUNT(names); i++)
        unsetenv(names[i]);
    setenv("ProgramFiles", absolute("Program Files").text, 1);
}

/* With a made-up name, so that no real library is found. */
static mt_status load_made_up(const char **path) {
    const library wanted = {"it", "MADE_UP", (const char *[]){"madeup64_1.dll", NULL},
                            &(symbol){NULL, NULL}, .cure = "install it"};
    return library_load(&wanted, path);
}

static void check_found(const char *name) {
    note("%s", name);
    install(ANY_DLL, name);
    const char *path;
    OK(load_made_up(&path));
    SAME_TEXT(path, absolute(name).text);
    while (GetModuleHandleW(L"madeup64_1.dll"))
        FreeLibrary(GetModuleHandleW(L"madeup64_1.dll"));
}

/* Each new copy is in a better place than the last. */
TEST(SIMULATED_GPU, the_search_has_an_order_and_leaves_out_the_working_directory) {
    enter_bare_machine();
    char list[3 * PATH_BYTES];
    snprintf(list, sizeof list, ".;;relative;\\relative;\"%s\"; %s\\ ;", absolute("a;b").text,
             absolute("Zoë 模型").text);
    setenv("PATH", list, 1);
    setenv("CUDA_PATH", ".", 1);
    const char *const decoys[] = {"madeup64_1.dll", "relative\\madeup64_1.dll",
                                  "bin\\madeup64_1.dll"};
    for (int i = 0; i < COUNT(decoys); i++)
        install(ANY_DLL, decoys[i]);
    REFUSED(load_made_up(&(const char *){NULL}), MT_ERR_UNAVAILABLE,
            "madeup64_1.dll: No such file or directory); install it");

    check_found("Program Files\\NVIDIA\\CUDNN\\v9.8\\bin\\12.8\\madeup64_1.dll");
    check_found("Program Files\\NVIDIA\\CUDNN\\v9.10\\bin\\12.9\\madeup64_1.dll");
    check_found("Program Files\\NVIDIA\\CUDNN\\v9.10\\bin\\13.0\\x64\\madeup64_1.dll");
    check_found("Zoë 模型\\12.6\\madeup64_1.dll");
    check_found("a;b\\madeup64_1.dll");
    setenv("CONDA_PREFIX", absolute("conda").text, 1);
    check_found("conda\\Library\\bin\\madeup64_1.dll");
    snprintf(list, sizeof list, "\"%s\\\"", absolute("CUDA v13.0").text);
    setenv("CUDA_PATH", list, 1);
    check_found("CUDA v13.0\\bin\\x64\\madeup64_1.dll");
    REFUSED(mt_add_library_folder("\\wheel"), MT_ERR_INVALID_ARGUMENT, "not an absolute path");
    OK(mt_add_library_folder(absolute("wheel").text));
    check_found("wheel\\madeup64_1.dll");
}

TEST(SIMULATED_GPU, a_dll_that_will_not_load_is_named_with_the_reason) {
    enter_bare_machine();
    setenv("CUDA_PATH", absolute(".").text, 1);
    write_bytes(BYTES("MZ, and then a download that was cut short"));
    install("file", "bin\\madeup64_1.dll");
    const char *path;
    REFUSED(load_made_up(&path), MT_ERR_UNAVAILABLE, "bin\\madeup64_1.dll: it is damaged");
    install(STAND_INS "\\130100\\cublas64_13.dll", "bin\\madeup64_1.dll");
    install(ANY_DLL, "cublasLt64_13.dll"); /* which is what it needs, in the working directory */
    REFUSED(load_made_up(&path), MT_ERR_UNAVAILABLE, "a DLL that it needs is not beside it");
    install(ANY_DLL, "bin\\cublasLt64_13.dll");
    OK(load_made_up(&path));
}

TEST(SIMULATED_GPU, the_driver_and_cublas_are_found_by_their_windows_names) {
    enter_bare_machine();
    CHECK(SIM(cudasim_live)() == 0); /* the simulated cuBLAS imports it */
    unsetenv("MINITENSOR_LIBCUBLAS");
    library_report report = {0};
    REFUSED(cuda_survey(LIBRARY_CUBLAS, &report), MT_ERR_UNAVAILABLE, "sets CUDA_PATH");
    CHECK(strstr(report.sought.text, "%CUDA_PATH%\\bin (which is not set)"));
    REFUSED(cuda_survey(LIBRARY_CUDNN, &report), MT_ERR_UNAVAILABLE, "cuDNN's own installer");
    install(CUDASIM_CUBLAS, "bin\\x64\\cublas64_13.dll");
    setenv("CUDA_PATH", absolute(".").text, 1);
    check_device_works();
    EQUAL(SIM(cudasim_calls)("cublasGemmEx_64"), 1);
}

TEST(SIMULATED_GPU, without_a_driver_the_cure_is_windowss) {
    enter_bare_machine();
    install(CUDASIM_DRIVER, "nvcuda.dll");
    const char *simulated = getenv("MINITENSOR_LIBCUDA");
    unsetenv("MINITENSOR_LIBCUDA");
    REFUSED(
        mt_device_check(device), MT_ERR_UNAVAILABLE,
        "(nvcuda.dll: No such file or directory); install NVIDIA's Game Ready or Studio driver");
    setenv("MINITENSOR_LIBCUDA", simulated, 1);
    check_device_works();
}

TEST(SIMULATED_GPU, cublas_is_refused_if_it_is_bound_to_another_cublas_lt) {
    const char *const blas = STAND_INS "\\130100\\cublas64_13.dll", *lt_path;
    void *handle = library_open(blas, false);
    OK(lt_check_pair(blas, &lt_path));
    SAME_TEXT(lt_path, STAND_INS "\\130100\\cublasLt64_13.dll");
    SAME_TEXT(lt_folder_in_process(13).text, STAND_INS "\\130100");
    library_close(handle);
    CHECK(library_open(STAND_INS "\\130200\\cublasLt64_13.dll", false) &&
          library_open(blas, false));
    REFUSED(lt_check_pair(blas, &lt_path), MT_ERR_UNAVAILABLE,
            "is of cuBLAS 13.1.0, but this process has the cuBLASLt of 13.2.0");
}

static void install_cudnn(const char *cuda, const char *cublas_lt) {
    char path[256];
    const int folder =
        snprintf(path, sizeof path, "Program Files\\NVIDIA\\CUDNN\\v9.19\\bin\\%s\\", cuda);
    stpcpy(path + folder, "cudnn64_9.dll");
    install(ANY_DLL, path);
    write_bytes(cublas_lt, strlen(cublas_lt));
    stpcpy(path + folder, "cudnn_engines_precompiled64_9.dll");
    install("file", path);
}

/* The installer brings both, but a machine has often only one toolkit. The stand-ins have no
 * functions, so only the choice is seen. */
TEST(SIMULATED_GPU, of_the_installers_cudnns_the_one_for_this_cublas_is_chosen) {
    enter_bare_machine();
    install_cudnn("12.9", "cublasLt64_12.dll");
    install_cudnn("13.0", "cublasLt64_13.dll");
    setenv("CUDASIM_CUBLAS_MAJOR", "12", 1);
    library_report report = {0};
    REFUSED(dnn_survey(13000, &report), MT_ERR_UNAVAILABLE, "is not cuDNN 9");
    CHECK(strstr(report.path, "\\bin\\12.9\\cudnn64_9.dll"));
}

TEST(SIMULATED_GPU, what_cudnn_asks_for_by_a_bare_name_comes_from_its_own_folder) {
    static const char *const names[] = {
        "cudnn\\bin\\cudnn_graph64_9.dll", "cudnn\\bin\\cudnn_cnn64_9.dll",
        "cuda_nvrtc\\bin\\nvrtc64_120_0.dll", "cuda_nvrtc\\bin\\nvrtc-builtins64_129.dll"};
    enter_bare_machine();
    for (int i = 0; i < COUNT(names); i++) {
        install(ANY_DLL, names[i]);
        install(ANY_DLL, names[i] + path_folder_length(names[i]));
    }
    const file_path cudnn = absolute("cudnn\\bin\\cudnn64_9.dll");
    CHECK(library_preload(cudnn.text, "", "cudnn_graph64_9.dll", &(error_message){""}));
    preload_cudnn_companions(cudnn.text, absolute("cublas\\bin\\cublasLt64_12.dll").text);
    for (int i = 0; i < COUNT(names); i++)
        SAME_TEXT(library_path(LoadLibraryA(names[i] + path_folder_length(names[i]))),
                  absolute(names[i]).text);
}

WRAP(SetDllDirectoryW);

/* Wine 8 ignores an empty name. The system's folder, which is searched anyway, has its effect. */
BOOL __wrap_SetDllDirectoryW(const wchar_t *folder) {
    return __real_SetDllDirectoryW(folder && !*folder ? L"C:\\windows\\system32" : folder);
}

/* cuDNN 9.29 names these, but neither brings nor imports them. */
TEST(SIMULATED_GPU, what_is_installed_nowhere_does_not_come_from_the_working_directory) {
    static const char *const names[] = {"nvrtc64_130_0.dll", "zlibwapi.dll",
                                        "cask_profile_interface.dll"};
    enter_bare_machine();
    for (int i = 0; i < COUNT(names); i++)
        install(ANY_DLL, names[i]);
    REFUSED(load_made_up(&(const char *){NULL}), MT_ERR_UNAVAILABLE, "No such file");
    CHECK(FreeLibrary(LoadLibraryA(names[0]))); /* a host without NVIDIA's software is left alone */
    check_device_works();
    for (int i = 0; i < COUNT(names); i++)
        CHECK(!LoadLibraryA(names[i]));
}

TEST(SIMULATED_GPU, the_hosts_own_dll_directory_stays) {
    enter_bare_machine();
    install(ANY_DLL, "plugins\\plugin.dll");
    install(ANY_DLL, "zlibwapi.dll");
    CHECK(SetDllDirectoryA(absolute("plugins").text));
    check_device_works();
    CHECK(LoadLibraryA("plugin.dll") && !LoadLibraryA("zlibwapi.dll"));
}

/* Any DLL has a version to read. */
TEST(SIMULATED_GPU, the_drivers_version_is_the_last_five_digits_of_its_files) {
    char resource[4096], digits[16], wanted[8];
    VS_FIXEDFILEINFO *info;
    CHECK(GetFileVersionInfoW(L"kernel32.dll", 0, sizeof resource, resource) &&
          VerQueryValueW(resource, L"\\", (void **)&info, &(UINT){0}));
    const int length = snprintf(digits, sizeof digits, "%d%04d", HIWORD(info->dwFileVersionLS),
                                LOWORD(info->dwFileVersionLS));
    snprintf(wanted, sizeof wanted, "%.3s.%s", digits + length - 5, digits + length - 2);
    SAME_TEXT(nvidia_driver_versions("kernel32.dll").library, wanted);
    SAME_TEXT(nvidia_driver_versions(CUDASIM_DRIVER).library, "");
}
