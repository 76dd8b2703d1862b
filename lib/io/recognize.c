/* Telling a file's format by its first bytes, and naming what people give in place of weights. */
#include "lib/io/formats.h"
#include "lib/os/platform.h"

#define CONVERT_PYTORCH                                                                            \
    "; pickles can run code, so convert it with torch.load and safetensors.torch.save_file"
#define DOWNLOAD_AGAIN "; check the address, and that you may download it"

#define BEGINS(start, magic) (memcmp((start)->bytes, magic, sizeof(magic) - 1) == 0)
#define HOLDS(start, words) (memmem((start)->bytes, (start)->length, words, sizeof(words) - 1))

/* A zip archive begins with the name of its first member. */
static const char *kind_of_zip(const file_start *start) {
    if (HOLDS(start, ".pkl")) return "a PyTorch .pt file, a zip archive of pickles" CONVERT_PYTORCH;
    if (HOLDS(start, ".npy"))
        return "a NumPy .npz file, a zip archive; unzip it into .npy files, or read it with load "
               "in Python";
    return "a zip archive, as .pt, .npz and .keras files are; unzip or convert it";
}

static const char *kind_of_binary(const file_start *start) {
    const char *bytes = start->bytes;
    if (BEGINS(start, "PK\3\4") || BEGINS(start, "PK\5\6")) return kind_of_zip(start);
    if (BEGINS(start, "\x80") && bytes[1] >= 2 && bytes[1] <= 5)
        return "a pickle, as older PyTorch .pt and .bin files are" CONVERT_PYTORCH;
    if (BEGINS(start, "GGUF")) return "a GGUF file; convert it to safetensors";
    if (BEGINS(start, "\x89HDF")) return "an HDF5 file; convert it to safetensors";
    if (BEGINS(start, "\x1f\x8b")) return "compressed with gzip; decompress it";
    /* Protocol buffers' field 1, the IR's version, and then field 2, the producer's name. */
    if (bytes[0] == 0x08 && bytes[1] > 0 && bytes[2] == 0x12 && bytes[4] != 0)
        return "probably an ONNX model; load it with mt_onnx_load";
    if (start->length >= 16 && BEGINS(start, "\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0"))
        return "blank at its start, as an unfinished download or copy can be";
    return NULL;
}

static const char *kind_of_text(const file_start *start) {
    const char *text = start->bytes;
    if (start->length < 2 || (int64_t)strlen(text) < start->length) return NULL;
    text_skip(&text, BYTE_ORDER_MARK);
    text += strspn(text, " \t\r\n");
    if (text_skip(&text, "version https://git-lfs"))
        return "a Git LFS pointer, not the file that it stands for; run `git lfs pull`";
    if (*text == '<') return "an HTML or XML page, as a failed download leaves" DOWNLOAD_AGAIN;
    if (*text != '{') return NULL;
    if (HOLDS(start, "\"weight_map\""))
        return "the JSON index of a sharded model, which cannot be a shard of another";
    return "JSON text, as a failed download leaves" DOWNLOAD_AGAIN;
}

/* Safetensors has no magic, and a header's size can begin like anyone else's. */
static bool has_plausible_header(const file_start *start) {
    uint64_t size;
    memcpy(&size, start->bytes, sizeof size);
    char first = start->bytes[sizeof size];
    bool is_json = start->length == sizeof size || (first && strchr("{ \t\r\n", first));
    return size > 0 && size <= UINT32_MAX && is_json;
}

bool is_index_of_shards(const char *path, const file_start *start) {
    const char *text = start->bytes, *suffix = strstr(path, ".index.json");
    text_skip(&text, BYTE_ORDER_MARK);
    return !has_plausible_header(start) && text[strspn(text, " \t\r\n")] == '{' &&
           (HOLDS(start, "\"weight_map\"") || (suffix && !suffix[strlen(".index.json")]));
}

mt_status recognize_format(const char *path, const file_start *start, mt_file_format *format) {
    if (start->length == 0) return bad_file(path, "is empty, or was truncated to 0 bytes");
    *format = BEGINS(start, NPY_MAGIC) ? MT_FILE_NPY : MT_FILE_SAFETENSORS;
    if (*format == MT_FILE_NPY || has_plausible_header(start)) return MT_OK;

    const char *kind = kind_of_binary(start);
    if (!kind) kind = kind_of_text(start);
    if (kind) return bad_file(path, "is not a safetensors or .npy file: it is %s", kind);
    if (start->length < 8)
        return bad_file(path, "is truncated: no header fits in its %" PRId64 " bytes",
                        start->length);
    if (start->bytes[8] == '{') return MT_OK; /* its reader says what is wrong with the size */

    char beginning[41] = "";
    for (int64_t i = 0; i < start->length && i < (int64_t)sizeof beginning - 1; i++)
        beginning[i] = start->bytes[i] >= ' ' && start->bytes[i] <= '~' ? start->bytes[i] : '.';
    return bad_file(path, "is not a safetensors or .npy file: it has no header, and begins \"%s\"",
                    beginning);
}
