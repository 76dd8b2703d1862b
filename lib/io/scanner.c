/* White space, numbers, lists, and saying where a header went wrong. */
#include "lib/io/scanner.h"

#include <stdio.h>

void scan_record_fault(const scanner *s, const char *wanted) {
    unsigned char next = *s->at;
    char found[16] = "its end";
    if (s->at != s->end)
        snprintf(found, sizeof found, next >= ' ' && next <= '~' ? "'%c'" : "byte 0x%02x", next);
    error_record(MT_ERR_IO,
                 "%s has a malformed header: expected %s, but found %s at byte %" PRId64 "%s%s",
                 quoted(s->file->path).text, wanted, found, s->file->data_start - (s->end - s->at),
                 s->subject ? ", in " : "", s->subject ? quoted(s->subject).text : "");
}

char scan_peek(scanner *s) {
    while (*s->at == ' ' || *s->at == '\n' || *s->at == '\r' || *s->at == '\t')
        s->at++;
    return *s->at;
}

bool scan_take(scanner *s, const char *word) {
    bool is_next = scan_peek(s) == *word && strncmp(s->at, word, strlen(word)) == 0;
    if (is_next) s->at += strlen(word);
    return is_next;
}

mt_status scan_count(scanner *s, const char *what, int64_t *value) {
    char first = scan_peek(s);
    const char *digits = s->at;
    if (text_read_integer(&digits, value)) {
        s->at += digits - s->at;
        return MT_OK;
    }
    char wanted[96];
    snprintf(wanted, sizeof wanted, "%s%s", what,
             first == '-'                   ? " that is not negative"
             : first >= '0' && first <= '9' ? " that does not overflow 63 bits"
                                            : "");
    return scan_expected(s, wanted);
}

mt_status scan_list(scanner *s, const char *brackets, item_reader *read_item, void *context) {
    char opening = brackets[0], closing = brackets[1];
    if (scan_peek(s) != opening) return scan_expected(s, (char[]){'\'', opening, '\'', '\0'});
    if (++s->depth > NESTING_LIMIT)
        return bad_file(s->file->path, "has a header that is nested too deeply: the limit is %d",
                        NESTING_LIMIT);
    s->at++;
    for (bool has_more = scan_peek(s) != closing; has_more;) {
        TRY(read_item(s, context));
        has_more = scan_take(s, ",") && !(s->allows_trailing_commas && scan_peek(s) == closing);
    }
    if (scan_peek(s) != closing) {
        char wanted[16];
        snprintf(wanted, sizeof wanted, "',' or '%c'", closing);
        return scan_expected(s, wanted);
    }
    s->at++;
    s->depth--;
    return MT_OK;
}

mt_status scan_end(scanner *s) {
    scan_peek(s);
    return s->at == s->end ? MT_OK : scan_expected(s, "only padding");
}
