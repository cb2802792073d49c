/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* A comparison as SVG: the figure against message size, both logarithmic. */
#include <inttypes.h>
#include <math.h>

#include "perf/perf.h"

#define WIDTH 800
#define HEIGHT 440
#define LEFT 80
#define RIGHT 640
#define TOP 50
#define BOTTOM 380
#define MAX_SIZE_LABELS 9

/* Okabe and Ito's, which colour-blind readers can tell apart. */
static const char *const colours[PERF_MAX_PROVIDERS] = {
	"#0072b2", "#d55e00", "#009e73", "#cc79a7",
	"#e69f00", "#56b4e9", "#000000", "#999999",
};

/* Whole powers of `base` that enclose the values, and their places. */
struct axis {
	double base;
	int low;
	int high;
	double from;
	double to;
};

static double exponent(const struct axis *axis, double value)
{
	return axis->base == 2 ? log2(value) : log10(value);
}

static void axis_cover(struct axis *axis, double value)
{
	bool empty = axis->low == axis->high;
	int low;

	if (value <= 0)
		return;
	low = (int) floor(exponent(axis, value));
	if (empty || low < axis->low)
		axis->low = low;
	if (empty || exponent(axis, value) > axis->high)
		axis->high = (int) ceil(exponent(axis, value));
	if (axis->high == axis->low)
		axis->high++;
}

static double axis_place(const struct axis *axis, double power)
{
	return axis->from + (axis->to - axis->from) * (power - axis->low) /
				    (axis->high - axis->low);
}

static void put_xml_text(FILE *out, const char *text)
{
	for (; *text; text++) {
		if (*text == '<' || *text == '>' || *text == '&')
			fprintf(out, "&#%d;", *text);
		else
			fputc(*text >= ' ' && *text <= '~' ? *text : '?', out);
	}
}

static void draw_grid(FILE *out, const struct axis *x, const struct axis *y)
{
	static const char *const units[] = {"B", "KiB", "MiB", "GiB"};
	int step = (x->high - x->low) / MAX_SIZE_LABELS + 1;

	for (int power = x->low; power <= x->high; power += step) {
		double at = axis_place(x, power);

		fprintf(out,
			"<path d='M%.1f %dV%d' stroke='#ddd'/>\n<text x='%.1f' "
			"y='%d' text-anchor='middle'>%d %s</text>\n",
			at, TOP, BOTTOM, at, BOTTOM + 20, 1 << power % 10,
			units[power / 10]);
	}
	for (int power = y->low; power <= y->high; power++) {
		double at = axis_place(y, power);

		fprintf(out,
			"<path d='M%d %.1fH%d' stroke='#ddd'/>\n<text x='%d' "
			"y='%.1f' text-anchor='end'>%.9g</text>\n",
			LEFT, at, RIGHT, LEFT - 8, at + 4, pow(10, power));
	}
}

static void draw_curve(FILE *out, const struct perf_options *options,
		       size_t provider, const double *values,
		       const struct axis *x, const struct axis *y)
{
	double last_x = NAN;
	double last_y = NAN;

	fprintf(out, "<g fill='%s' stroke='%s' stroke-width='2'>\n",
		colours[provider], colours[provider]);
	for (size_t i = 0; i < options->size_count; i++) {
		double at_x;
		double at_y;

		if (!options->sizes[i] || values[i] <= 0)
			continue;
		at_x = axis_place(x, exponent(x, (double) options->sizes[i]));
		at_y = axis_place(y, exponent(y, values[i]));
		fprintf(out, "<circle cx='%.1f' cy='%.1f' r='2'/>\n", at_x,
			at_y);
		if (!isnan(last_x))
			fprintf(out, "<path d='M%.1f %.1fL%.1f %.1f'/>\n",
				last_x, last_y, at_x, at_y);
		last_x = at_x;
		last_y = at_y;
	}
	fprintf(out, "<text x='%d' y='%zu' stroke='none'>", RIGHT + 20,
		TOP + 10 + 20 * provider);
	put_xml_text(out, options->providers[provider]);
	fputs("</text>\n</g>\n", out);
}

void perf_plot(FILE *out, const struct perf_options *options,
	       const struct perf_medians *medians)
{
	const struct perf_test *test = options->spec.test;
	struct axis x = {.base = 2, .from = LEFT, .to = RIGHT};
	struct axis y = {.base = 10, .from = BOTTOM, .to = TOP};

	for (size_t size = 0; size < options->size_count; size++) {
		axis_cover(&x, (double) options->sizes[size]);
		for (size_t i = 0; i < options->provider_count; i++)
			axis_cover(&y, medians->at[i][size]);
	}
	fprintf(out,
		"<svg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 %d %d' "
		"font-family='sans-serif' font-size='13'>\n"
		"<rect width='100%%' height='100%%' fill='white'/>\n"
		"<text x='%d' y='%d' font-size='16'>%s, %s (median of %" PRIu64
		")</text>\n"
		"<text x='%d' y='%d' text-anchor='middle'>message "
		"size</text>\n",
		WIDTH, HEIGHT, LEFT, TOP - 20, test->name, test->unit,
		options->repeats, (LEFT + RIGHT) / 2, BOTTOM + 45);
	if (x.low < x.high && y.low < y.high)
		draw_grid(out, &x, &y);
	for (size_t i = 0; i < options->provider_count; i++)
		draw_curve(out, options, i, medians->at[i], &x, &y);
	fputs("</svg>\n", out);
}
