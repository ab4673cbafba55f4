/* The report as one HTML file. page.js draws the charts, from data that it only sets as text. */
#include "report/dossier.h"

extern const char rk_page_css[], rk_page_js[];

/* The policy lets the page load nothing, and send nothing. */
static const char head[] =
	"<!DOCTYPE html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n"
	"<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
	"<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; "
	"style-src 'unsafe-inline'; script-src 'unsafe-inline'; img-src data:\">\n"
	"<link rel=\"icon\" href=\"data:,\">\n<title>rekern report</title>\n";

static int gather_charts(struct rk_dossier *d, struct rk_error *err)
{
	struct rk_journal outputs[RK_SIDES] = {0};
	json_t *picture = json_null();
	int rc = d->omits_data ? 0 : rk_chart_picture(&picture, &d->subject, err);

	RK_EACH_SIDE(side)
		if (rc == 0)
			rc = rk_trace_journal(&outputs[side], d->subject.traces[side],
					      RK_ENTRY_OUTPUT, err);
	d->charts = json_pack("{sb sb so so so}", "is_replay", rk_is_of_a_replay(d), "omits_data",
			      d->omits_data, "steps", rk_chart_steps(d->subject.verdict), "losses",
			      rk_chart_losses(outputs), "picture", picture);
	rk_redact_json(d->privacy, d->charts);
	RK_EACH_SIDE(side)
		rk_journal_free(&outputs[side]);
	return rc == 0 && !d->charts ? rk_no_memory(err) : rc;
}

/* Only a string can have a "<", and there an escape keeps it from ending the element. */
static int add_json(const char *text, size_t size, void *out)
{
	for (size_t i = 0; i < size; i++) {
		if (text[i] == '<')
			rk_buf_printf(out, "\\u003c");
		else
			rk_buf_add(out, &text[i], 1);
	}
	return 0;
}

void rk_start_page(struct rk_buf *out)
{
	rk_buf_printf(out, "%s<style>\n%s</style>\n</head>\n<body>\n<main>\n", head, rk_page_css);
}

void rk_add_charts(struct rk_buf *out)
{
	rk_buf_printf(out, "<div id=\"charts\"></div>\n"
			   "<noscript><p>The charts need JavaScript.</p></noscript>\n");
}

void rk_end_page(struct rk_buf *out, const json_t *data)
{
	rk_buf_printf(out, "<div id=\"steps\"></div>\n</main>\n"
			   "<script id=\"data\" type=\"application/json\">");
	json_dump_callback(data, add_json, out,
			   JSON_COMPACT | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(9));
	rk_buf_printf(out, "</script>\n<script>\n%s</script>\n</body>\n</html>\n", rk_page_js);
}

int rk_write_page(struct rk_buf *out, struct rk_dossier *d, struct rk_error *err)
{
	struct rk_document doc = {&rk_html, d->privacy};
	int rc = d->charts ? 0 : gather_charts(d, err);

	if (rc < 0)
		return rc;
	rk_start_page(&doc.out);
	rk_write_finding(&doc, d);
	rk_add_charts(&doc.out);
	rk_write_circumstances(&doc, d);
	rk_end_page(&doc.out, d->charts);
	*out = doc.out;
	return out->failed || d->privacy->arena.failed ? rk_no_memory(err) : 0;
}
