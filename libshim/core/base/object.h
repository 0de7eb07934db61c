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

/*
 * Ends the making of an object, which has gone well unless @err is set. It publishes the object,
 * and stores shim_object_give() at @handle unless that is NULL. On any failure it releases the
 * object instead.
 */
int shim_object_finish(void *object, const struct shim_object_type *type, int err, void **handle);

/* Returns the handle of an object that the program has asked for, and must destroy. */
void *shim_object_give(void *object);

/* Returns the object with a new reference, or NULL with a cause. */
void *shim_object_get(const void *handle, const struct shim_object_type *type);

/* Tells whether that would succeed now. It sets no cause, and is cheaper. */
bool shim_object_is_live(const void *handle, const struct shim_object_type *type);

/* Takes another reference to an object that the caller keeps alive, and returns @object. */
void *shim_object_ref(void *object);

/* Drops a reference. NULL is ignored. */
void shim_object_put(void *object);

/*
 * Invalidates the handle and drops its reference. The caller must have one of its own. Of several
 * callers, only the first gets true.
 */
bool shim_object_retire(void *object);

/* Looks a handle up and retires it. Fails with -EBADF. */
int shim_object_destroy(const void *handle, const struct shim_object_type *type);

/* Drops the reference to @previous, and returns the type's next live object with one, or NULL. */
void *shim_object_after(void *previous, const struct shim_object_type *type);

/* Visits every live object of a type, which is a struct @tag. The loop may be left in any way. */
#define shim_for_each_object(tag, object, type)                                    \
	for (SHIM_AUTO struct tag *object = shim_object_after(NULL, type); object; \
	     object = shim_object_after(object, type))

/* This serves only SHIM_AUTO. */
static inline void shim_object_put_variable(void *variable)
{
	void *object;

	__builtin_memcpy(&object, variable, sizeof(object));
	shim_object_put(object);
}

/* Drops the variable's reference at the end of the block. */
#define SHIM_AUTO __attribute__((cleanup(shim_object_put_variable)))

#endif
