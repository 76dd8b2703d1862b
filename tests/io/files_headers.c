/* Headers as other programs write them, headers that are wrong, and files of other kinds. */
#include <errno.h>

#include "tests/support/files.h"
#include "tests/support/host_faults.h"
#include "tests/support/system.h"

#define ENTRY(name, dtype, shape, begin, end)                                                      \
    "\"" name "\":{\"dtype\":\"" dtype "\",\"shape\":[" shape "],\"data_offsets\":[" #begin        \
    "," #end "]}"
#define ONLY(...) "{" ENTRY(__VA_ARGS__) "}"
#define NPY(descr, shape) "{'descr': " descr ", 'fortran_order': False, 'shape': " shape ", }\n"

typedef struct {
    const char *header;
    size_t data_size;
    const char *words;
} bad_header;

static void check_refused(const char *words) {
    mt_file *file = NULL;
    int descriptors = open_files();
    OK(mt_set_num_threads(1)); /* a new worker would look like a leak */
    OK(mt_device_check(MT_CPU));
    host_watch(0);
    REFUSED(mt_file_open("file", &file), MT_ERR_IO, words);
    CHECK(!file && strstr(mt_last_error(), "mt_file_open: \"file\" ") && mt_last_errno() == 0);
    CHECK(host_leaks() == 0 && open_files() == descriptors);
}

TEST(ONCE, safetensors_headers_may_be_any_json) {
    enter_scratch_folder();
    write_safetensors(
        " \n{ \"__metadata__\" : null,\t\"\\u00e9\\uD83D\\ude00\\/\\\"\\n\\u0000€\" : "
        "{\"data_offsets\": [ 1 , 3 ], \"later\": [{\"a\": -1.5E+3}, true, false, null, \"\", 0],"
        "\"shape\": [2], \"\\u0064type\": \"U8\"}," //
        ENTRY("", "U8", "", 0, 1) "," ENTRY("none", "F64", "4,0", 1, 1) "}\r\n  ",
        "\7\10\11", 3);
    HOLDS(loaded("file", "é\xf0\x9f\x98\x80/\"\n\xc0\x80€"), SHAPE(2), 8, 9);
    HOLDS(loaded("file", ""), SCALAR, 7);
    HAS_SHAPE(loaded("file", "none"), SHAPE(4, 0));
}

TEST(ONCE, a_header_size_is_not_taken_for_another_formats_magic) {
    enter_scratch_folder();
    const int sizes[] = {0x0280 /* pickle */, 0x8b1f /* gzip */, 0x120108 /* ONNX */, '<', '{'};
    for (int i = 0; i < COUNT(sizes); i++) {
        char *header = scratch(sizes[i] + 1);
        snprintf(header, sizes[i] + 1, "%-*s", sizes[i], ONLY("a", "U8", "", 0, 1));
        write_safetensors(header, "\5", 1);
        HOLDS(loaded("file", "a"), SCALAR, 5);
    }
}

TEST(ONCE, a_tensor_that_we_cannot_hold_spoils_no_other) {
    enter_scratch_folder();
    write_safetensors("{" ENTRY("short", "F8_E5M2", "2", 0, 2) ","             //
                      ENTRY("packed", "F6_E2M3", "4", 2, 5) ","                //
                      ENTRY("novel", "Q3", "100", 5, 6) ","                    //
                      ENTRY("deep", "U8", "1,1,1,1,1,1,1,1,1", 6, 7) ","       //
                      ENTRY("wide", "U8", "4611686018427387904,4,0", 7, 7) "," //
                      ENTRY("fine", "U8", "", 7, 8) "}",
                      "1234567\52", 8);
    mt_file *file = opened("file");
    mt_tensor *t;
    REFUSED(mt_file_read(file, "short", device, &t), MT_ERR_DTYPE,
            "tensor \"short\" in \"file\" has dtype \"F8_E5M2\" (float8)");
    REFUSED(mt_file_read(file, "packed", device, &t), MT_ERR_DTYPE, "F6_E2M3");
    REFUSED(mt_file_read(file, "novel", device, &t), MT_ERR_DTYPE, "\"Q3\" (unknown)");
    REFUSED(mt_file_read(file, "deep", device, &t), MT_ERR_SHAPE, "0 to 8 dimensions, not 9");
    REFUSED(mt_file_read(file, "wide", device, &t), MT_ERR_SHAPE, "tensor \"wide\"");
    mt_file_entry entry;
    OK(mt_file_tensor(file, 2, &entry, sizeof entry));
    CHECK(entry.dtype == 0 && strcmp(entry.dtype_name, "Q3") == 0 && entry.shape[0] == 100);
    HOLDS(MADE(mt_file_read, file, "fine", device), SCALAR, 42);
    mt_file_close(file);
}

TEST(ONCE, a_bad_safetensors_header_says_what_is_wrong) {
    static const bad_header table[] = {
        {ONLY("a", "F32", "2", 0, 8), 7, "is truncated: it has 7 bytes of data"},
        {ONLY("a", "F32", "2", 0, 8), 9, "bad offsets: its last 1 bytes"},
        {ONLY("a", "F32", "2", 0, 4), 4, "[0, 4], but F32 of shape [2] takes 8 bytes"},
        {ONLY("a", "I16", "2", 0, 2), 2, "but I16 of shape [2] takes 4 bytes"},
        {ONLY("a", "F4", "3", 0, 2), 2, "takes 12 bits"},
        {ONLY("a", "Q3", "2", 4, 0), 4, "ends before it begins"},
        {ONLY("a", "U8", "2", 1, 3), 3,
         "bad offsets: tensor \"a\" is at [1, 3], which leaves a hole"},
        {"{" ENTRY("a", "U8", "2", 0, 2) "," ENTRY("b", "U8", "2", 1, 3) "}", 3, "overlaps \"a\""},
        {"{" ENTRY("a", "U8", "", 0, 1) "," ENTRY("\\u0061", "U8", "", 1, 2) "}", 2,
         "duplicate tensor name, \"a\""},
        {ONLY("a", "Q3", "", 0, 9223372036854775807), 0, "is truncated"},
        {ONLY("a", "U8", "", 0, 18446744073709551617), 1, "an offset that does not overflow"},
        {ONLY("a", "U8", "", -1, 0), 1, "an offset that is not negative"},
        {ONLY("a", "U8", "4294967296,4294967296", 0, 0), 0, "size overflows: tensor \"a\""},
        {ONLY("a", "F64", "2305843009213693952", 0, 0), 0, "size overflows"},
        {ONLY("a", "U8", "-1", 0, 1), 1, "not negative, but found '-' at byte 36, in \"a\""},
        {ONLY("a", "U8", "1.0", 0, 1), 1, "expected ',' or ']'"},
        {ONLY("a", "U8", "1,", 0, 1), 1, "expected a size"},
        {ONLY("\xff", "U8", "", 0, 1), 1, "expected UTF-8, but found byte 0xff"},
        {ONLY("\xc0\x80", "U8", "", 0, 1), 1, "expected UTF-8"},
        {ONLY("\\ud800", "U8", "", 0, 1), 1, "surrogates"},
        {ONLY("\\udc00\\udc00", "U8", "", 0, 1), 1, "surrogates"},
        {ONLY("\\u12g4", "U8", "", 0, 1), 1, "hexadecimal"},
        {ONLY("\\x41", "U8", "", 0, 1), 1, "escapes"},
        {ONLY("\n", "U8", "", 0, 1), 1, "the rest of a string"},
        {"{\"a\":{\"dtype\":\"U8\",\"shape\":[]}}", 0, "tensor \"a\" lacks \"data_offsets\""},
        {"{\"a\":{\"shape\":[],\"shape\":[]}}", 0, "duplicate \"shape\""},
        {"{\"a\":{\"data_offsets\":[0,1,2]}}", 0, "[begin, end]"},
        {"{\"a\":{\"later\":1e}}", 0, "expected a digit"},
        {"{\"a\":3}", 0, "expected '{'"},
        {"{\"__metadata__\":{\"a\":1}}", 0, "expected a JSON string"},
        {"{\"__metadata__\":{\"a\":\"\",\"a\":\"\"}}", 0, "duplicate metadata key"},
        {"{\"__metadata__\":null,\"__metadata__\":{}}", 0, "duplicate __metadata__"},
        {"{}{}", 0, "only padding"},
        {"{\"a\\", 0, "found its end"},
    };
    enter_scratch_folder();
    for (int i = 0; i < COUNT(table); i++) {
        note("%s", table[i].header);
        write_safetensors(table[i].header, NULL, table[i].data_size);
        check_refused(table[i].words);
    }
}

TEST(ONCE, npy_headers_may_be_written_in_many_ways) {
    static const char *const headers[] = {
        NPY("'<i4'", "(1, 2)"),
        NPY("'=i4'", "(1L, 2L)"),
        NPY("u'i4'", "(1,2,)"),
        "{\"shape\":(1,2),\"fortran_order\":True,\"descr\":\"|i4\"}",
    };
    enter_scratch_folder();
    for (int i = 0; i < 3 * COUNT(headers); i++) {
        write_npy(1 + i % 3, headers[i / 3], (int32_t[]){5, -6, 7}, 12); /* one too many */
        HOLDS(loaded("file", NULL), SHAPE(1, 2), 5, -6);
    }
}

TEST(ONCE, a_bad_npy_header_says_what_is_wrong) {
    static const bad_header table[] = {
        {NPY("'<f4'", "(3,)"), 11, "is truncated: it has 11 bytes of data"},
        {NPY("'<f4'", "(1099511627776,)"), 0, "is truncated"},
        {NPY("'<f4'", "(4294967296, 4294967296)"), 0, "size overflows"},
        {NPY("'<f4'", "(99999999999999999999,)"), 0, "does not overflow"},
        {NPY("'<f4'", "(-1,)"), 0, "not negative"},
        {NPY("'<f4'", "3"), 12, "expected '('"},
        {NPY("'|O'", "(3,)"), 40, "is a pickled object array"},
        {NPY("[('a', '<f4', (2,)), ('b', [('c', '|O')])]", "()"), 40, "pickled object array"},
        {NPY("print('hello')", "()"), 4, "expected a string"},
        {"{'descr': '<f4', 'shape': ()}", 4, "lacks \"fortran_order\""},
        {"{'fortran_order': 0}", 4, "True or False"},
        {"{'shape': (), 'shape': ()}", 4, "duplicate"},
        {"{'strides': ()}", 4, "\"strides\" is unknown"},
        {"{'descr\\", 0, "found its end"},
    };
    enter_scratch_folder();
    for (int i = 0; i < COUNT(table); i++) {
        note("%s", table[i].header);
        write_npy(1, table[i].header, NULL, table[i].data_size);
        check_refused(table[i].words);
    }
    write_npy(4, NPY("'<f4'", "()"), NULL, 4);
    check_refused("version 4.0");
}

/* A field that is passed over, with this many brackets within the header's own two. */
static void write_nested(size_t depth) {
    char *brackets = scratch(2 * depth + 1), *header = scratch(2 * depth + 100);
    memset(brackets, '[', depth);
    memset(brackets + depth, ']', depth);
    sprintf(header, "{\"a\":{\"dtype\":\"U8\",\"shape\":[],\"data_offsets\":[0,1],\"b\":%s}}",
            brackets);
    write_safetensors(header, "\1", 1);
}

TEST(ONCE, headers_have_limits) {
    enter_scratch_folder();
    write_nested(62);
    HOLDS(loaded("file", "a"), SCALAR, 1);
    write_nested(63);
    check_refused("nested too deeply: the limit is 64");
    char *header = scratch(1 << 19);
    memset(stpcpy(header, "{'descr': "), '[', 1 << 18);
    write_npy(2, header, NULL, 0);
    check_refused("nested too deeply");

    write_bytes(BYTES("\x01\xe1\xf5\x05\0\0\0\0{}"));
    check_refused("it claims 100000001 bytes, and the limit is 100000000");
    write_bytes(BYTES("\xff\xff\xff\xff\xff\xff\xff\xff{}"));
    check_refused("too large a header");
    write_bytes(BYTES("\x93NUMPY\2\0\1\0\x10\0{}"));
    check_refused("the limit is 1048576");
    host_watch(0);
    REFUSED(mt_file_open("file", &(mt_file *){NULL}), MT_ERR_IO, "the limit is");
    const int64_t without_a_header = host_requests();
    write_bytes(BYTES("\x00\xe1\xf5\x05\0\0\0\0{}"));
    host_watch(0);
    REFUSED(mt_file_open("file", &(mt_file *){NULL}), MT_ERR_IO, "is truncated");
    EQUAL(host_requests(), without_a_header);
}

TEST(ONCE, a_file_cut_anywhere_is_truncated) {
    size_t sizes[2];
    const char *files[] = {read_bytes("tests/data/version1.safetensors", &sizes[0]),
                           read_bytes("tests/data/version1.npy", &sizes[1])};
    enter_scratch_folder();
    for (int i = 0; i < COUNT(files); i++) {
        for (size_t size = 0; size < sizes[i]; size++) {
            note("file %d at %zu bytes", i, size);
            write_bytes(files[i], size);
            check_refused("truncated");
        }
    }
}

TEST(ONCE, files_of_other_kinds_are_named) {
    static const struct {
        const char *bytes;
        size_t size;
        const char *words;
    } table[] = {
        {BYTES(""), "is empty"},
        {BYTES("version https://git-lfs.github.com/spec/v1\noid sha256:4d7a\nsize 9\n"), "Git LFS"},
        {BYTES("PK\3\4\0\0\10\10\0\0 model/data.pkl"), "PyTorch .pt file"},
        {BYTES("PK\3\4\x2d\0\0\0\0\0 arr_0.npy"), "NumPy .npz file"},
        {BYTES("PK\3\4\x14\0\0\0\10\0 config.json"), "a zip archive"},
        {BYTES("\x80\2\x8a\nl\xfc\x9c\x46\xf9 j\xa8P\x19."), "a pickle"},
        {BYTES("\xef\xbb\xbf\r\n<!DOCTYPE html>"), "HTML"},
        {BYTES("{\"error\":\"Invalid username or password.\"}"), "JSON text"},
        {BYTES("GGUF\3\0\0\0\0\0"), "GGUF"},
        {BYTES("\x89HDF\r\n\x1a\n\0\0"), "HDF5"},
        {BYTES("\x08\x07\x12\x07pytorch"), "ONNX model; load it with mt_onnx_load"},
        {BYTES("\x1f\x8b\x08\0\0\0\0\0\0\3"), "gzip"},
        {BYTES("\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0"), "unfinished download"},
        {BYTES("Entry not found\n"), "begins \"Entry not found.\""},
    };
    enter_scratch_folder();
    for (int i = 0; i < COUNT(table); i++) {
        write_bytes(table[i].bytes, table[i].size);
        check_refused(table[i].words);
    }
}

TEST(ONCE, only_regular_files_are_opened) {
    enter_scratch_folder();
    mt_file *file;
    REFUSED(mt_file_open("absent\n", &file), MT_ERR_IO, "cannot open \"absent\\x0a\"");
    REFUSED(mt_file_open("absent", &file), MT_ERR_IO, "No such file");
    EQUAL(mt_last_errno(), ENOENT);
    REFUSED(mt_file_open(".", &file), MT_ERR_IO, "it is a directory");
    EQUAL(mt_last_errno(), EISDIR);
}
