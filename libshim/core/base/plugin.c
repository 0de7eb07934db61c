// SPDX-License-Identifier: MIT
/* Finds and loads a plug-in. */
#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>

#include "core/base/error.h"
#include "core/base/plugin.h"

int shim_load_plugin(const char *name, const void **entry)
{
	char folder[PATH_MAX], path[2 * PATH_MAX], symbol[NAME_MAX];
	void *library, *plugin;
	Dl_info info;

	/* "$ORIGIN" would not do, as a sanitizer's dlopen() makes its own library the caller. */
	if (!dladdr1(shim_load_plugin, &info, &library, RTLD_DL_LINKMAP) ||
	    dlinfo(library, RTLD_DI_ORIGIN, folder))
		return shim_fail(-EINVAL, "the library cannot tell which folder it is in");
	snprintf(path, sizeof(path), "%s/ferry/libferry-%s.so", folder, name);
	snprintf(symbol, sizeof(symbol), "ferry_%s", name);
	plugin = dlopen(path, RTLD_NOW | RTLD_LOCAL);
	*entry = plugin ? dlsym(plugin, symbol) : NULL;
	return *entry ? 0 : shim_fail(-EINVAL, "%s", dlerror());
}
