/* `check --markdown`, in GitHub's and GitLab's dialect. What passed is folded away when anything did not. */
#include "analyzer/check/formats.h"

#include <string.h>

static void print_prose(const char *text, FILE *out) {
    for (; *text; text++)
        fprintf(out, "%s%c", strchr("\\`*_[]<>|~&#$@", *text) ? "\\" : "", *text);
}

/* In a code span a name is neither markup nor a link nor a mention. Only a table's bar needs an escape there. */
static void print_name(const char *name, bool in_table, FILE *out) {
    size_t longest = 0;
    for (const char *at = name; *at; at += MAX(strspn(at, "`"), 1))
        longest = MAX(longest, strspn(at, "`"));
    g_autofree char *fence = g_strnfill(longest + 1, '`');
    const char *padding = longest ? " " : "";
    fprintf(out, "%s%s", fence, padding);
    for (; *name; name++)
        fprintf(out, "%s%c", in_table && *name == '|' ? "\\" : "", *name);
    fprintf(out, "%s%s", padding, fence);
}

static void print_row(struct check_row row, unsigned name_column, FILE *out) {
    for (unsigned i = 0; row.cells[i]; i++) {
        fputs("| ", out);
        if (i == name_column)
            print_name(row.cells[i], true, out);
        else
            fputs(row.cells[i], out);
        fputc(' ', out);
    }
    fputs("|\n", out);
}

static void print_results(const struct verdict *verdict, bool passed, FILE *out) {
    fputc('\n', out);
    print_row(check_result_row(NULL), CHECK_COLUMNS, out);
    fputs("|---|---|--:|--:|--:|--:|\n", out);
    RESULTS_EACH (verdict, result)
        if ((result->outcome == OUTCOME_PASSED) == passed)
            print_row(check_result_row(result), 1, out);
}

static void print_failure(const struct result *result, FILE *out) {
    fputs("\n#### ", out);
    print_name(check_title(result), false, out);
    fprintf(out, "\n\n%s\n", check_figures(result));
    if (!result->culprits->len)
        return;
    bool compared = result->kind == RESULT_BASELINE;
    fputc('\n', out);
    print_row(check_culprit_row(result, NULL), CHECK_COLUMNS, out);
    fputs(compared ? "|--:|--:|--:|---|\n" : "|--:|---|\n", out);
    CULPRITS_EACH (result, culprit) {
        print_row(check_culprit_row(result, culprit), compared ? 3 : 1, out);
        for (unsigned i = 0; i < culprit->path_count; i++)
            print_row(check_path_row(result, culprit, i), compared ? 3 : 1, out);
    }
    if (result->more_culprits)
        fprintf(out, "\nand %s more\n", COUNT_TEXT(result->more_culprits));
    fputs(result->cycle_lines->len ? "\n" : "", out);
    ARRAY_EACH (const struct cycle_line, result->cycle_lines, line) {
        fprintf(out, "%*s- ", 2 * (int)line->depth, "");
        print_name(line->text, false, out);
        fputc('\n', out);
    }
}

/* The label keeps a name from starting the item, where it could start a list. */
static void print_sentences(const char *label, const GPtrArray *sentences, FILE *out) {
    for (unsigned i = 0; i < sentences->len; i++) {
        fprintf(out, "%s- **%s:** ", i ? "" : "\n", label);
        print_prose(sentences->pdata[i], out);
        fputc('\n', out);
    }
}

void check_render_markdown(const struct verdict *verdict, FILE *out) {
    fprintf(out, "### %s\n", check_headline(verdict));
    g_autoptr(GPtrArray) reasons = check_reasons(verdict);
    print_sentences("Not judged", reasons, out);
    unsigned passed = verdict_count(verdict, OUTCOME_PASSED);
    if (passed < verdict->results->len)
        print_results(verdict, false, out);
    RESULTS_EACH (verdict, result)
        if (result->outcome == OUTCOME_FAILED)
            print_failure(result, out);
    bool folded = passed && verdict_outcome(verdict) != OUTCOME_PASSED;
    if (folded)
        fprintf(out, "\n<details><summary>%u passed</summary>\n", passed);
    if (passed)
        print_results(verdict, true, out);
    if (folded)
        fputs("\n</details>\n", out);
    print_sentences("Warning", verdict->warnings, out);
}
