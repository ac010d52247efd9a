#include "output.h"

#include "options.h"

#include "base/file.h"
#include "base/number.h"
#include "base/process.h"

#include <inttypes.h>
#include <math.h>
#include <stdarg.h>
#include <string.h>

static void print_formatted(const char *ending, const char *format, va_list arguments)
{
    clear_progress();
    (void)fputs("opencl-bench: ", stderr);
    (void)vfprintf(stderr, format, arguments);
    (void)fputs(ending, stderr);
}

void print_message(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    print_formatted("\n", format, arguments);
    va_end(arguments);
}

int usage_error(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    print_formatted("; see opencl-bench --help\n", format, arguments);
    va_end(arguments);
    return EXIT_BAD_INPUT;
}

int exit_status_of(clf_status status)
{
    if (status == CLF_OK)
        return EXIT_PASSED;
    return status == CLF_INVALID || status == CLF_FILE_ERROR ? EXIT_BAD_INPUT : EXIT_DEVICE;
}

int report_failure(const clf_error *error)
{
    print_message("%s", error->message);
    return exit_status_of(error->status);
}

static bool progress_shown;

void show_progress(const char *subject, const char *task, int64_t done, int64_t total)
{
    enum { MOST_UPDATES = 200, LONGEST_SUBJECT = 40 };
    if (done % (total / MOST_UPDATES + 1) || !clf_os_is_terminal(2))
        return;
    const size_t length = strlen(subject); /* A line that wraps could not be erased. */
    (void)fprintf(stderr, "\r\033[K%s: %s",
                  length > LONGEST_SUBJECT ? subject + length - LONGEST_SUBJECT : subject, task);
    if (total > 1)
        (void)fprintf(stderr, " %" PRId64 "/%" PRId64, done + 1, total);
    progress_shown = true;
}

void clear_progress(void)
{
    if (progress_shown)
        (void)fputs("\r\033[K", stderr);
    progress_shown = false;
}

/* The length of the character at `bytes`, or 0 if it is malformed. */
static size_t character_length(const unsigned char *bytes)
{
    static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
    if (bytes[0] < 0xC0 || bytes[0] >= 0xF8)
        return bytes[0] < 0x80;
    const size_t length = 2U + (bytes[0] >= 0xE0) + (bytes[0] >= 0xF0);
    uint32_t code = bytes[0] & 0x7FU >> length;
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xC0) != 0x80)
            return 0;
        code = code << 6 | (bytes[i] & 0x3FU);
    }
    const bool is_character = code <= 0x10FFFF && code >> 11 != 0x1B && code >> 1 != 0x7FFF;
    return code >= smallest[length] && is_character ? length : 0;
}

void add_valid_utf8(text *out, const char *string)
{
    while (*string) {
        const size_t length = character_length((const unsigned char *)string);
        clf_text_append(out, length ? string : "?", length + !length);
        string += length + !length;
    }
}

void json_set_text(cJSON *object, const char *key, const char *string)
{
    text valid = {0};
    add_valid_utf8(&valid, string);
    cJSON_AddStringToObject(object, key, clf_text_string(&valid));
    clf_text_free(&valid);
}

void json_set_number(cJSON *object, const char *key, double number)
{
    if (isfinite(number))
        cJSON_AddNumberToObject(object, key, number);
    else
        cJSON_AddStringToObject(object, key, clf_number_name(number).text);
}

cJSON *json_append_object(cJSON *list)
{
    cJSON *object = list ? cJSON_CreateObject() : NULL;
    cJSON_AddItemToArray(list, object);
    return object;
}

void json_print_line(const cJSON *object)
{
    char *line = cJSON_PrintUnformatted(object);
    puts(line ? line : "{\"ok\":false,\"error\":\"out of host memory\"}");
    cJSON_free(line);
}

clf_status json_save(const char *path, const cJSON *document, clf_error *error)
{
    char *contents = cJSON_Print(document);
    if (!contents)
        return OUT_OF_MEMORY(error);
    const size_t length = strlen(contents);
    contents[length] = '\n';
    const clf_status status = clf_file_replace(path, contents, length + 1, error);
    cJSON_free(contents);
    return status;
}

void json_set_device(cJSON *line, const clf_device_info *device)
{
    json_set_text(line, "name", device->name);
    json_set_text(line, "platform", device->platform);
    json_set_text(line, "driver", device->driver);
    cJSON_AddBoolToObject(line, "gpu", device->is_gpu);
    json_set_number(line, "compute_units", device->compute_units);
    json_set_number(line, "memory_bytes", (double)device->memory_bytes);
    json_set_number(line, "max_alloc", (double)device->max_alloc);
    json_set_number(line, "max_image_width", (double)device->max_image_width);
    json_set_number(line, "max_image_height", (double)device->max_image_height);
    json_set_number(line, "max_work_group", (double)device->max_work_group);
}
