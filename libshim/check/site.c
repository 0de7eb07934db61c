// SPDX-License-Identifier: MIT
/*
 * Finds the place from which the program has called the library. Every submit needs it, so this
 * follows the library's own frame pointers, which costs far less than unwinding.
 */
#include <dlfcn.h>
#include <link.h>
#include <string.h>
#include <unwind.h>

#include "check/private.h"
#include "core/base/array.h"
#include "core/base/cookie.h"

struct code {
	uintptr_t start, length;
};

/* This is the same on x86-64 and on arm64. */
struct frame {
	const struct frame *outer;
	const char *return_address;
};

static struct code library, plugin;
/* These have made the work that this thread keeps back, by the item in its cookies. */
static __thread SHIM_ARRAY(struct call) deferred;

SHIM_AFTER_FORK(forget_deferred)
{
	deferred.count = 0;
}

static bool holds(struct code code, const void *address)
{
	return (uintptr_t)address - code.start < code.length;
}

static int find_code(struct dl_phdr_info *object, size_t size SHIM_UNUSED, void *unused SHIM_UNUSED)
{
	for (const ElfW(Phdr) *part = object->dlpi_phdr;
	     part < object->dlpi_phdr + object->dlpi_phnum; part++) {
		struct code code = { object->dlpi_addr + part->p_vaddr, part->p_memsz };

		if (part->p_type == PT_LOAD && holds(code, shim_print))
			library = code;
		if (part->p_type == PT_LOAD && holds(code, find_code))
			plugin = code;
	}
	return 0;
}

__attribute__((noinline)) struct call current_call(void)
{
	const struct frame *frame = __builtin_frame_address(0);
	struct call call = { .cookie = NO_COOKIE };

	for (; holds(library, frame->return_address) || holds(plugin, frame->return_address);
	     frame = frame->outer)
		call.callee = frame->return_address - 1;
	call.caller = frame->return_address - 1;
	return call;
}

static void remember_deferred(uint32_t item)
{
	if (item == SHIM_NO_ITEM) {
		free(deferred.at);
		memset(&deferred, 0, sizeof(deferred));
	} else if (item == deferred.count) {
		*APPEND(&deferred) = current_call();
	}
}

struct call call_of_cookie(struct call current, uint64_t cookie)
{
	if (shim_cookie_api(cookie) == SHIM_API_HCOMM && shim_cookie_item(cookie) < deferred.count)
		current = deferred.at[shim_cookie_item(cookie)];
	current.cookie = cookie;
	return current;
}

/* A fault in memcpy() is that of its caller. */
static bool is_in_runtime(const void *address)
{
	static const char *const runtimes[] = { "libc.so", "libstdc++", "libasan",
						"libtsan", "libshim",	"vgpreload" };
	Dl_info object;

	for (size_t i = 0; dladdr(address, &object) && i < ARRAY_SIZE(runtimes); i++) {
		if (!strncmp(basename(object.dli_fname), runtimes[i], strlen(runtimes[i])))
			return true;
	}
	return false;
}

static _Unwind_Reason_Code visit_frame(struct _Unwind_Context *frame, void *result)
{
	int interrupted;
	const char *address = (const char *)_Unwind_GetIPInfo(frame, &interrupted);
	struct call *call = result;

	if (!address || (!interrupted && !call->caller))
		return _URC_NO_REASON;
	call->caller = interrupted ? address : address - 1;
	return is_in_runtime(call->caller) ? _URC_NO_REASON : _URC_NORMAL_STOP;
}

struct call faulting_call(void)
{
	struct call call = { .cookie = NO_COOKIE };

	_Unwind_Backtrace(visit_frame, &call);
	return call;
}

void sites_attach(void)
{
	dl_iterate_phdr(find_code, NULL);
	shim_observe(work_deferred, remember_deferred);
}
