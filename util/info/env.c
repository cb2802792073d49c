/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* uet_info --env: shell commands that select the provider. */
#include <limits.h>
#include <link.h>
#include <stdlib.h>
#include <unistd.h>

#include "info/host.h"
#include "info/selection.h"

#define PLUGIN "/libuet-fi.so"

static void put_quoted(const char *text)
{
	for (; *text; text++) {
		if (*text == '\'')
			fputs("'\\''", stdout);
		else
			putchar(*text);
	}
}

static int note_plugin(struct dl_phdr_info *object, size_t size, void *folder)
{
	const char *name = strrchr(object->dlpi_name, '/');

	if (!name || strcmp(name, PLUGIN) != 0 ||
	    !realpath(object->dlpi_name, folder))
		return 0;
	*strrchr(folder, '/') = '\0';
	return 1;
}

/*
 * The folder is named even if our libfabric looks there by itself, because an
 * MPI may bring another libfabric. False if the plugin is nowhere.
 */
static bool print_plugin_path(void)
{
	const char *path = getenv("FI_PROVIDER_PATH");
	char folder[PATH_MAX] = UET_PLUGIN_DIR;
	bool found;

	setenv("FI_PROVIDER", "uet", 1);
	found = (uet_host_has_plugin() &&
		 dl_iterate_phdr(note_plugin, folder)) ||
		!access(UET_PLUGIN_DIR PLUGIN, R_OK);
	fputs("export FI_PROVIDER_PATH='", stdout);
	put_quoted(folder);
	for (const char *at = path; at && *at; at += *at == ':') {
		char other[PATH_MAX];

		snprintf(other, sizeof(other), "%.*s", (int) strcspn(at, ":"),
			 at);
		at += strcspn(at, ":");
		if (*other && strcmp(other, folder) != 0) {
			putchar(':');
			put_quoted(other);
		}
	}
	puts("'");
	return found;
}

int uet_info_env(void)
{
	for (size_t i = 0; i < UET_COUNT_OF(uet_selection); i++) {
		bool forwards =
			!strcmp(uet_selection[i][0], UET_FORWARDED_LIST);

		printf("export %s='%s", uet_selection[i][0],
		       uet_selection[i][1]);
		for (size_t k = 0; forwards && k < uet_param_count; k++)
			if (getenv(uet_param_table[k].variable))
				printf(";%s", uet_param_table[k].variable);
		puts("'");
	}
	if (print_plugin_path())
		return UET_EXIT_OK;
	uet_tool_error(&uet_info_tool,
		       "the plugin is neither in " UET_PLUGIN_DIR
		       " nor where libfabric looks; set FI_PROVIDER_PATH to "
		       "its folder");
	return UET_EXIT_FAILURE;
}
