/* SPDX-License-Identifier: MIT */
/*
 * Plug-ins have what few jobs need. They lie in the folder "ferry" beside the library, and call it
 * through the symbols of its version node SHIM_PRIVATE, so the two must come from one build.
 */
#ifndef SHIM_CORE_BASE_PLUGIN_H
#define SHIM_CORE_BASE_PLUGIN_H

/* Loads libferry-@name.so for good, and gives its symbol ferry_@name. Fails with -EINVAL. */
int shim_load_plugin(const char *name, const void **entry);

#endif
