/* `check --junit`: a test case for each limit. A broken limit is a failure, and what was not judged is an error. */
#include "analyzer/check/formats.h"

#include <stdlib.h>

/* Escapes the arguments. */
static G_GNUC_PRINTF(2, 3) void print_xml(FILE *out, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_markup_vprintf_escaped(format, arguments);
    va_end(arguments);
    fputs(text, out);
}

static void print_failure(const struct result *result, FILE *out) {
    g_autofree char *details = NULL;
    size_t size;
    FILE *stream = open_memstream(&details, &size);
    struct printer printer = printer_open(stream);
    printer.keeps_names = true;
    check_print_failure(result, &printer);
    fclose(stream);
    print_xml(out, "      <failure type=\"limit\" message=\"%s\">%s</failure>\n", check_figures(result), details);
}

/* Without a result, the case stands for a reason that concerns the whole run. */
static void print_case(const char *name, const struct result *result, const char *reason, FILE *out) {
    const char *group = !result ? "run" : result->kind == RESULT_LIMIT ? "limits" : "baseline";
    print_xml(out, "    <testcase classname=\"libprof.%s\" name=\"%s\" time=\"0\">\n", group, name);
    if (reason)
        print_xml(out, "      <error type=\"cannot-judge\" message=\"%s\">%s</error>\n", reason, reason);
    else if (result && result->outcome == OUTCOME_FAILED)
        print_failure(result, out);
    else if (result)
        print_xml(out, "      <system-out>%s</system-out>\n", check_figures(result));
    fputs("    </testcase>\n", out);
}

void check_render_junit(const struct verdict *verdict, FILE *out) {
    unsigned reasons = verdict->reasons->len;
    g_autofree char *counts = g_strdup_printf("name=\"libprof\" tests=\"%u\" failures=\"%u\" errors=\"%u\" time=\"0\"",
                                              verdict->results->len + reasons, verdict_count(verdict, OUTCOME_FAILED),
                                              verdict_count(verdict, OUTCOME_UNJUDGED) + reasons);
    fprintf(out, "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites %s>\n  <testsuite %s skipped=\"0\">\n",
            counts, counts);
    for (unsigned i = 0; i < reasons; i++) {
        g_autofree char *name = g_strdup_printf("cannot judge (%u)", i + 1);
        print_case(name, NULL, verdict->reasons->pdata[i], out);
    }
    RESULTS_EACH (verdict, result)
        print_case(check_title(result), result, result->reason, out);
    fputs("    <system-err>", out);
    for (unsigned i = 0; i < verdict->warnings->len; i++)
        print_xml(out, "%s\n", (const char *)verdict->warnings->pdata[i]);
    fputs("</system-err>\n  </testsuite>\n</testsuites>\n", out);
}
