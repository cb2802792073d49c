/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "keygen/store.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tss/keyfile.h"

static int fill(int fd, const struct uet_tss_config *config,
		const struct stat *like)
{
	char text[UET_KEYFILE_TEXT_LEN];
	size_t len = uet_keyfile_format(config, text);
	ssize_t written = 0;

	for (size_t at = 0; at < len && written >= 0; at += written)
		written = write(fd, text + at, len - at);
	uet_tss_wipe(text, sizeof(text));
	if (written < 0 || (like && fchown(fd, like->st_uid, like->st_gid)) ||
	    fchmod(fd,
		   like ? like->st_mode & ACCESSPERMS : S_IRUSR | S_IWUSR) ||
	    fsync(fd))
		return -errno;
	return 0;
}

static int write_beside(const char *path, const struct uet_tss_config *config,
			const struct stat *like, bool replace)
{
	char draft[PATH_MAX];
	int fd, ret;

	if (snprintf(draft, sizeof(draft), "%s.XXXXXX", path) >= PATH_MAX)
		return -ENAMETOOLONG;
	fd = mkstemp(draft);
	if (fd < 0)
		return -errno;
	ret = fill(fd, config, like);
	if (close(fd) && !ret)
		ret = -errno;
	/* Unlike rename(), link() refuses a name that is taken. */
	if (!ret && (replace ? rename(draft, path) : link(draft, path)))
		ret = -errno;
	if (ret || !replace)
		unlink(draft);
	return ret;
}

int uet_store_keys(const char *path, const struct uet_tss_config *config,
		   enum uet_store_how how)
{
	char target[PATH_MAX];
	struct stat status;

	if (lstat(path, &status))
		return errno == ENOENT && how != UET_STORE_UPDATE
			       ? write_beside(path, config, NULL, false)
			       : -errno;
	if (how == UET_STORE_NEW)
		return -EEXIST;
	/* A link stays, and the file that it names is replaced. */
	if (!realpath(path, target) || stat(target, &status))
		return -errno;
	if (!S_ISREG(status.st_mode))
		return -EINVAL;
	return write_beside(target, config,
			    how == UET_STORE_UPDATE ? &status : NULL, true);
}
