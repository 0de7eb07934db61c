/* SPDX-License-Identifier: MIT */
/*
 * The handles that programs get for streams, events, communicators and the like.
 *
 * A handle is a slot number and a generation, dressed as a pointer, and is never dereferenced. So
 * junk, NULL, a destroyed handle, one of another type and one from before a fork all fail the
 * lookup, which takes no lock. An object has a struct shim_object as its *first* member, and is
 * used so:
 *
 *	SHIM_AUTO struct group *group = shim_object_get(handle, &group_type);
 *
 *	if (!group)
 *		return -EBADF;
 */
#ifndef SHIM_CORE_BASE_OBJECT_H
#define SHIM_CORE_BASE_OBJECT_H

#include "core/base/util.h"

struct shim_object_type {
	const char *name; /* Messages use it: "communicator". */
	void (*release)(void *object); /* Frees a retired object after its last reference. */
};

struct shim_object {
	void *handle; /* This is what the program gets. */
};

/* Gives a finished object its handle, which counts as one reference. Fails with -ENOMEM. */
int shim_object_publish(void *object, const struct shim_object_type *type);

/* Returns the object with a new reference, or NULL with a cause. */
void *shim_object_get(const void *handle, const struct shim_object_type *type);

/* Takes another reference to an object that the caller keeps alive, and returns @object. */
void *shim_object_ref(void *object);

/* Drops a reference. NULL is ignored. */
void shim_object_put(void *object);

/*
 * Invalidates the handle and drops its reference. The caller must have one of its own. Of several
 * callers, only the first gets true.
 */
bool shim_object_retire(void *object);

/* Returns the next live object of a type, with a reference, or NULL. *cursor starts at zero. */
void *shim_object_next(const struct shim_object_type *type, uint32_t *cursor);

static inline void shim_object_put_variable(void *variable)
{
	void *object;

	__builtin_memcpy(&object, variable, sizeof(object));
	shim_object_put(object);
}

/* Drops the variable's reference at the end of the block. */
#define SHIM_AUTO __attribute__((cleanup(shim_object_put_variable)))

#endif
