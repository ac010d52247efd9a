/* .npy and .safetensors files. They need no device. */
#include "spec/spec.h"
#include "support/specs.h"

#include <stdio.h>
#include <string.h>

#define BYTES(literal) (literal), (sizeof(literal) - 1)
#define LITERAL(literal) literal, sizeof(literal) - 1
#define HEADER(type, order, shape) \
    "{'descr': '" type "', 'fortran_order': " order ", 'shape': " shape ", }\n"

typedef struct file_image {
    char bytes[512];
    size_t length;
} file_image;

/* `start`, the header's length in `length_bytes`, the header, and the data. */
static file_image lay_out(const char *start, size_t start_bytes, size_t length_bytes,
                          const char *header, const char *data, size_t data_bytes)
{
    const size_t header_bytes = strlen(header), header_at = start_bytes + length_bytes;
    file_image file = {.length = header_at + header_bytes + data_bytes};
    memcpy(file.bytes, start, start_bytes);
    file.bytes[start_bytes] = (char)header_bytes;
    file.bytes[start_bytes + 1] = (char)(header_bytes >> 8);
    memcpy(file.bytes + header_at, header, header_bytes + 1);
    memcpy(file.bytes + header_at + header_bytes, data, data_bytes);
    return file;
}

static file_image npy(int version, const char *header, const char *data, size_t data_bytes)
{
    const char start[] = {'\x93', 'N', 'U', 'M', 'P', 'Y', (char)version, 0};
    return lay_out(start, sizeof start, version == 1 ? 2 : 4, header, data, data_bytes);
}

static file_image tensors(const char *header, const char *data, size_t data_bytes)
{
    return lay_out("", 0, 8, requote(header).text, data, data_bytes);
}

/* Loads a spec whose tensor has the file, and `members`. */
static clf_status load(const char *folder, file_image file, const char *members, clf_spec **spec,
                       clf_error *error)
{
    char source[256];
    (void)snprintf(
        source, sizeof source,
        "{'version': 1, 'tensors': {'x': {'file': 'x.bin'%s}}, 'ops': [], 'outputs': ['x']}",
        members);
    write_bytes(folder, "x.bin", file.bytes, file.length);
    return clf_spec_load(
        CLF_SPEC(.path = scratch_join(folder, "spec.json").text, .text = requote(source).text),
        spec, error);
}

#define ASSERT_LOADS(file, members, ...)                           \
    do {                                                           \
        clf_spec *spec;                                            \
        ASSERT_OK(load(*state, (file), (members), &spec, &error)); \
        ASSERT_INPUT(spec, 0, __VA_ARGS__);                        \
        clf_spec_release(spec);                                    \
    } while (0)
#define ASSERT_REFUSED(file, members, message)                                              \
    ASSERT_FAILS(load(*state, (file), (members), &(clf_spec *){NULL}, &error), CLF_INVALID, \
                 (message))

static void npy_files_of_each_version_type_and_order_load(void **state)
{
    for (int version = 1; version <= 3; version++)
        ASSERT_LOADS(npy(version, HEADER("<f4", "False", "(2,)"), BYTES("\0\0\xC0\x3F\0\0\0\xC0")),
                     "", 1.5, -2);
    ASSERT_LOADS(npy(1, HEADER(">f4", "False", "()"), BYTES("\x3F\xC0\0\0")), "", 1.5);
    ASSERT_LOADS(npy(1, HEADER("<f2", "False", "(2,)"), BYTES("\0\x3E\1\0")), "", 1.5, 0x1p-24);
    ASSERT_LOADS(npy(1, HEADER(">f8", "False", "(1,)"), BYTES("\x3F\xB9\x99\x99\x99\x99\x99\x9A")),
                 "", 0.1F);
    ASSERT_LOADS(npy(1, HEADER("|i1", "False", "(2,)"), BYTES("\x80\x7F")), "", -128, 127);
    ASSERT_LOADS(npy(1, HEADER(">u2", "False", "(1L,)"), BYTES("\xFF\xFE")), "", 65534);
    ASSERT_LOADS(npy(1, HEADER("<i4", "False", "(1,)"), BYTES("\xFF\xFF\xFF\x7F")),
                 ", 'dtype': 'i32'", 2147483647);
    ASSERT_LOADS(npy(1, HEADER("<i8", "False", "(1,)"), BYTES("\xFD\xFF\xFF\xFF\xFF\xFF\xFF\xFF")),
                 "", -3);
    ASSERT_LOADS(npy(1, HEADER("<u8", "False", "(1,)"), BYTES("\0\0\0\0\0\0\0\x80")), "", 0x1p63);
    ASSERT_LOADS(npy(1, HEADER("|b1", "False", "(2,)"), BYTES("\0\1")), "", 0, 1);
    ASSERT_LOADS(npy(1, HEADER("|u1", "True", "(2, 1, 3)"), BYTES("\1\2\3\4\5\6")),
                 ", 'shape': [2, 1, 3]", 1, 3, 5, 2, 4, 6);
    ASSERT_LOADS(npy(1, "{\"shape\":(1,),\"fortran_order\":False,\"descr\":\"u1\"}", BYTES("\7")),
                 "", 7);
}

static void bad_npy_files_are_refused(void **state)
{
    const file_image whole = npy(2, HEADER("<f4", "False", "(2,)"), BYTES("12345678"));
    for (file_image cut = whole; cut.length--;)
        ASSERT_REFUSED(cut, "",
                       cut.length < 6 ? "x.bin: not a .npy file" : "x.bin: the file is cut short");
    ASSERT_REFUSED(whole, ", 'shape': [1, 2]", "has shape [2], but must have shape [1, 2]");
    ASSERT_REFUSED(whole, ", 'key': 'a'", "takes no \"key\"");
    ASSERT_REFUSED(npy(4, "{}", BYTES("")), "", "version is 4");
    ASSERT_REFUSED(npy(1, "{'shape': ()}", BYTES("")), "", "must have descr");
    ASSERT_REFUSED(npy(1, HEADER("<c8", "False", "()"), BYTES("")), "", "element type is <c8");
    ASSERT_REFUSED(npy(1, "{'descr': [('a', '<f4')]}", BYTES("")), "", "element type is a record");
    ASSERT_REFUSED(npy(1, HEADER("<f4", "0", "()"), BYTES("")), "", "malformed");
    ASSERT_REFUSED(npy(1, HEADER("<f4", "False", "(-1,)"), BYTES("")), "", "malformed at `-1");
    ASSERT_REFUSED(npy(1, HEADER("<f4", "False", "(1,1,1,1,1,1,1)"), BYTES("")), "",
                   "rank is over");
    ASSERT_REFUSED(npy(1, HEADER("<f4", "False", "(99999999999999999999, 2)"), BYTES("")), "",
                   "x.bin: ");
    ASSERT_REFUSED(npy(1, HEADER("<f4", "False", "(1000000, 1000000)"), BYTES("")), "",
                   "cut short");
}

static void written_npy_files_read_back(void **state)
{
    const scratch_path path = scratch_join(*state, "out.npy");
    for (clf_dtype dtype = CLF_F32; dtype <= CLF_BOOL; dtype++) {
        for (int rank = 0; rank <= 2; rank++) {
            const shape dims = {.rank = rank, .dims = {3, 1500}};
            host_tensor written, read;
            data_source file = {.kind = DATA_FILE};
            ASSERT_OK(clf_data_host(
                &(data_source){DATA_RANDOM, .random = {-99, dtype == CLF_BOOL ? 1 : 99, 1}}, &dims,
                dtype, &written, &error));
            ASSERT_OK(clf_npy_write(path.text, &written, &error));
            ASSERT_OK(clf_npy_find(path.text, &file.file, &error));
            assert_true(clf_shape_equal(&file.file.shape, &dims));
            assert_int_equal(file.file.offset % 64, 0);
            assert_int_equal(file.file.element_bytes, dtype == CLF_BF16 ? 4 : dtype_bytes(dtype));
            assert_int_equal(clf_stored_is_native(&file.file, dtype),
                             dtype != CLF_BF16 && dtype != CLF_BOOL);
            ASSERT_OK(clf_data_host(&file, &dims, dtype, &read, &error));
            assert_memory_equal(read.data, written.data, host_bytes(&read));
            clf_host_free(&written);
            clf_host_free(&read);
        }
    }
}

static file_image three_tensors(void)
{
    return tensors("{'__metadata__': {'format': 'pt'},"
                   "'a.b': {'dtype': 'BF16', 'shape': [2], 'data_offsets': [0, 4]},"
                   "'f8': {'dtype': 'F8_E4M3', 'shape': [1], 'data_offsets': [4, 5]},"
                   "'deep': {'dtype': 'U8', 'shape': [1,1,1,1,1,1,1], 'data_offsets': [4, 5]},"
                   "'c': {'dtype': 'I16', 'shape': [], 'data_offsets': [5, 7]}}  ",
                   BYTES("\xC0\x3F\0\xC0?\xFE\xFF"));
}

static void safetensors_files_load(void **state)
{
    ASSERT_LOADS(three_tensors(), ", 'key': 'a.b'", 1.5, -2);
    ASSERT_LOADS(three_tensors(), ", 'key': 'c'", -2);
}

static void bad_safetensors_files_are_refused(void **state)
{
    for (file_image cut = three_tensors(); cut.length--;)
        ASSERT_REFUSED(cut, ", 'key': 'a.b'", "the file is cut short");
    ASSERT_REFUSED(three_tensors(), "", "needs a \"key\"");
    ASSERT_REFUSED(three_tensors(), ", 'key': 'd'", "tensors.x.key: the file has no tensor \"d\"");
    ASSERT_REFUSED(three_tensors(), ", 'key': 'f8'", "\"f8\" is F8_E4M3, but must be");
    ASSERT_REFUSED(three_tensors(), ", 'key': 'deep'", "\"deep\" has rank 7");
    ASSERT_REFUSED(((file_image){"\xFF\xFF\xFF\xFF\xFF\xFF\xFF\xFF{}", 10}), ", 'key': 'a'",
                   "over the limit");
    ASSERT_REFUSED(tensors("{'a': ", BYTES("")), ", 'key': 'a'", "x.bin: line 1");
    ASSERT_REFUSED(
        tensors("{'a': {'dtype': 'F32', 'shape': [2], 'data_offsets': [4, 8]}}", BYTES("12345678")),
        ", 'key': 'a'", "a.data_offsets: span 4 bytes, but F32 [2] takes 8");
}

static void an_index_leads_to_its_shards(void **state)
{
    const file_image shard = three_tensors();
    write_bytes(*state, "1-of-2.safetensors", shard.bytes, shard.length);
    write_json(*state, "model.safetensors.index.json",
               "{'metadata': {'total_size': 7}, 'weight_map': {'a.b': '1-of-2.safetensors',"
               "'d': '1-of-2.safetensors', 'e': '2-of-2.safetensors', 'f': "
               "'model.safetensors.index.json'}}");
    static const char *const cases[][2] = {{"a.b", NULL},
                                           {"d", "the index names"},
                                           {"e", "2-of-2.safetensors"},
                                           {"f", "it is another index"},
                                           {"g", "has no tensor"}};
    for (int i = 0; i < COUNT_OF(cases); i++) {
        char source[256];
        (void)snprintf(source, sizeof source,
                       "{'version': 1, 'ops': [], 'outputs': ['x'], 'tensors': {'x':"
                       "{'file': 'model.safetensors.index.json', 'key': '%s'}}}",
                       cases[i][0]);
        clf_spec *spec;
        clf_error error = {0};
        const clf_status status = clf_spec_load(
            CLF_SPEC(.path = write_json(*state, "spec.json", source).text), &spec, &error);
        assert_int_equal(status == CLF_OK, !cases[i][1]);
        if (cases[i][1])
            assert_holds(error.message, cases[i][1]);
        else
            ASSERT_INPUT(spec, 0, 1.5, -2);
        clf_spec_release(spec);
    }
}

static void what_is_no_array_is_named(void **state)
{
    const file_image pointer = {
        LITERAL("version https://git-lfs.github.com/spec/v1\noid sha256:1\nsize 9\n")};
    const file_image archive = {LITERAL("PK\3\4\24\0\0\0\0\0")};
    for (int keyed = 0; keyed < 2; keyed++) {
        ASSERT_REFUSED(pointer, keyed ? ", 'key': 'a'" : "", "x.bin: it is a Git LFS pointer");
        ASSERT_REFUSED(archive, keyed ? ", 'key': 'a'" : "", "such as an .npz");
    }
}

static void a_files_integers_are_exact_or_refused(void **state)
{
    const file_image file =
        npy(1, HEADER(">i8", "False", "(2,)"), BYTES("\0\0\0\0\0\0\0\1\x7f\0\0\0\0\0\0\1"));
    clf_spec *spec;
    host_tensor read;
    ASSERT_OK(load(*state, file, "", &spec, &error));
    const shape dims = SHAPE(2);
    ASSERT_FAILS(clf_data_host(&spec->inputs->data, &dims, CLF_I32, &read, &error), CLF_INVALID,
                 "x.bin: element 1 is 9151314442816847873, but must be within the range of i32");
    ASSERT_OK(clf_data_host(&spec->inputs->data, &dims, CLF_I64, &read, &error));
    assert_true(host_read(&read, 1).integer == 0x7f00000000000001);
    clf_host_free(&read);
    clf_spec_release(spec);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(npy_files_of_each_version_type_and_order_load),
        SCRATCH_TEST(bad_npy_files_are_refused),
        SCRATCH_TEST(written_npy_files_read_back),
        SCRATCH_TEST(safetensors_files_load),
        SCRATCH_TEST(bad_safetensors_files_are_refused),
        SCRATCH_TEST(an_index_leads_to_its_shards),
        SCRATCH_TEST(what_is_no_array_is_named),
        SCRATCH_TEST(a_files_integers_are_exact_or_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
