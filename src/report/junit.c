/* A result as JUnit XML, which CI servers show. */
#include "report/report.h"

/* XML has no way to write most control codes. */
static void print_escaped(FILE *out, const char *text)
{
	json_t *valid = rk_json_text(text);

	for (const char *at = valid ? json_string_value(valid) : ""; *at; at++) {
		if (strchr("<>&\"", *at))
			fprintf(out, "&#%d;", *at);
		else
			fputc((unsigned char)*at < ' ' && *at != '\n' && *at != '\t' ? '?' : *at,
			      out);
	}
	json_decref(valid);
}

void rk_report_junit(FILE *out, const struct rk_junit_case *result)
{
	bool fails = result->problem && rk_streq(result->problem, "failure");

	fprintf(out,
		"<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
		"<testsuite name=\"rekern\" tests=\"1\" failures=\"%d\" errors=\"%d\">\n"
		"<testcase classname=\"rekern.%s\" name=\"",
		fails, result->problem && !fails, result->verb);
	print_escaped(out, result->name);
	fprintf(out, "\">\n<%s", result->problem ? result->problem : "system-out");
	if (result->problem) {
		fprintf(out, " message=\"");
		print_escaped(out, result->summary);
		fprintf(out, "\"");
	}
	fprintf(out, ">");
	print_escaped(out, result->text);
	fprintf(out, "</%s>\n</testcase>\n</testsuite>\n",
		result->problem ? result->problem : "system-out");
}
