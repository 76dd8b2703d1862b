/* The search order. The working directory is never part of it. */
#include "lib/cuda/loader.h"

#include <stdio.h>
#include <string.h>

#include "lib/base/log.h"
#include "lib/base/settings.h"
#include "lib/base/writer.h"
#include "lib/os/library.h"
#include "lib/os/nvidia.h"
#include "lib/os/threads.h"

typedef struct {
    const library *wanted;
    void *handle;
    char complaint[384]; /* the system loader's most telling error */
    bool found_a_file;
    char last_resort[PATH_BYTES];
} search;

static const char *path_of(const search *s) {
    const char *path = library_path(s->handle);
    return path ? path : s->wanted->title;
}

static void note_failure(search *s, const char *path, const char *error) {
    log_line(MT_LOG_DEBUG, "looking for %s: %s", s->wanted->title, error);
    bool is_file = path_is_absolute(path) && path_exists(path);
    if (s->found_a_file || (!is_file && s->complaint[0])) return;
    snprintf(s->complaint, sizeof s->complaint, "%s", error);
    s->found_a_file = is_file;
}

static void try_file(search *s, const char *path) {
    void *dependency = s->wanted->open_dependency ? s->wanted->open_dependency(path) : NULL;
    s->handle = library_open(path, false);
    if (!s->handle) note_failure(s, path, library_error());
    if (dependency) library_close(dependency); /* it stays only if the file has taken it */
}

static void try_candidate(search *s, const char *path) {
    try_file(s, path);
    if (!s->handle || !s->wanted->suits || s->wanted->suits(path_of(s))) return;
    log_line(MT_LOG_DEBUG, "looking for %s: %s does not suit", s->wanted->title, path_of(s));
    if (!s->last_resort[0]) snprintf(s->last_resort, sizeof s->last_resort, "%s", path_of(s));
    library_close(s->handle);
    s->handle = NULL;
}

static void try_folder(void *context, const char *folder) {
    search *s = context;
    if (!folder || !path_is_absolute(folder)) return;
    for (const char *const *name = s->wanted->names; *name && !s->handle; name++) {
        char path[PATH_BYTES];
        if (snprintf(path, sizeof path, "%s%c%s", folder, *SEPARATORS, *name) < PATH_BYTES &&
            path_exists(path))
            try_candidate(s, path);
    }
}

static void try_everywhere(search *s) {
    const char *const *names = s->wanted->names;
    /* A copy that is already in the process comes first, so that two versions never meet. */
    for (const char *const *name = names; *name && !s->handle; name++)
        s->handle = library_open(*name, true);
    try_folder(s, s->wanted->first_folder);
    for (int i = 0; added_folder(i); i++)
        try_folder(s, added_folder(i));
    for (const char *const *name = names; *name && !s->handle; name++)
        try_candidate(s, *name);
    if (!s->handle) each_nvidia_folder(try_folder, s);
    if (!s->handle && s->last_resort[0]) try_file(s, s->last_resort);
}

error_message library_places(const char *variable) {
    error_message places, usual;
    writer w = {places.text, sizeof places.text, 0};
    const char *exact = setting_text(variable);
    for (int i = 0; !exact && added_folder(i); i++)
        put(&w, "%s, ", added_folder(i));
    describe_nvidia_folders(usual.text, sizeof usual.text);
    put(&w, "%s", exact ? exact : usual.text);
    return places;
}

mt_status library_load(const library *wanted, const char **path) {
    search s = {.wanted = wanted};
    const char *exact = wanted->variable ? setting_text(wanted->variable) : NULL;
    if (exact) {
        try_file(&s, exact);
        if (!s.handle)
            return fail(MT_ERR_UNAVAILABLE,
                        "cannot load %s from %s: %s; correct that variable, or unset it",
                        wanted->title, wanted->variable, s.complaint);
    } else {
        try_everywhere(&s);
        if (!s.handle)
            return fail(MT_ERR_UNAVAILABLE, "cannot load %s (%s); %s", wanted->title, s.complaint,
                        wanted->cure);
    }
    stop_searching_working_directory();
    *path = path_of(&s);
    for (const symbol *each = wanted->symbols; each->name; each++) {
        void *address = library_symbol(s.handle, each->name);
        if (!address)
            return fail(
                MT_ERR_UNAVAILABLE,
                "%s lacks %s, so it is too old or is not %s; install one for CUDA 12 or later",
                *path, each->name, wanted->title);
        memcpy(each->pointer, &address, sizeof address);
    }
    log_line(MT_LOG_INFO, "loaded %s from %s", wanted->title, *path);
    return MT_OK;
}

void library_publish(void *table, const void *loaded, size_t size, atomic_bool *is_published) {
    static os_mutex publishing;
    mutex_lock(&publishing);
    if (!*is_published) memcpy(table, loaded, size);
    *is_published = true;
    mutex_unlock(&publishing);
}

bool library_preload(const char *owner, const char *folder, const char *name, error_message *why) {
    if (library_open(name, true)) return true;
    const int start = path_folder_length(owner);
    char path[PATH_BYTES]; /* a bare name is the system loader's to find */
    snprintf(path, sizeof path, "%.*s%s%s", start, owner, folder, name);
    if (library_open(start ? path : name, false)) return true;
    snprintf(why->text, sizeof why->text, "%s", library_error());
    return false;
}
