// SPDX-License-Identifier: MIT
/*
 * The bounds-checked string and memory calls that programs written for HCOMM rely on. They return
 * the codes of <securec.h> and print nothing. A destination that is NULL or has an impossible size
 * is never written.
 */
#include <stdbool.h>
#include <stdint.h>

#include <securec.h>

#include "core/base/util.h"

static errno_t check_destination(const void *dest, size_t room)
{
	if (!room || room > SECUREC_MEM_MAX_LEN)
		return ERANGE;
	return dest ? EOK : EINVAL;
}

/* Tells whether two ranges of @count bytes overlap. A range may be copied onto itself. */
static bool overlap(const void *a, const void *b, size_t count)
{
	uintptr_t distance = a > b ? (uintptr_t)a - (uintptr_t)b : (uintptr_t)b - (uintptr_t)a;

	return distance && distance < count;
}

errno_t memset_s(void *dest, size_t destMax, int c, size_t count)
{
	errno_t err = check_destination(dest, destMax);

	if (err)
		return err;
	memset(dest, c, count < destMax ? count : destMax);
	return count > destMax ? ERANGE_AND_RESET : EOK;
}

errno_t memmove_s(void *dest, size_t destMax, const void *src, size_t count)
{
	errno_t err = check_destination(dest, destMax);

	if (err)
		return err;
	if (!src || count > destMax) {
		memset(dest, 0, destMax);
		return src ? ERANGE_AND_RESET : EINVAL_AND_RESET;
	}
	memmove(dest, src, count);
	return EOK;
}

errno_t memcpy_s(void *dest, size_t destMax, const void *src, size_t count)
{
	if (!check_destination(dest, destMax) && src && count <= destMax &&
	    overlap(dest, src, count)) {
		memset(dest, 0, destMax);
		return EOVERLAP_AND_RESET;
	}
	return memmove_s(dest, destMax, src, count);
}

/*
 * Writes up to @count characters of @src, and a NUL, at offset @start of a checked destination.
 * A failure leaves an empty string there.
 */
static errno_t put_string(char *dest, size_t room, size_t start, const char *src, size_t count)
{
	size_t length = src ? strnlen(src, count < room ? count : room) : 0;
	errno_t err = EOK;

	if (!src)
		err = EINVAL_AND_RESET;
	else if (length >= room - start)
		err = ERANGE_AND_RESET;
	else if (overlap(dest + start, src, length + 1))
		err = EOVERLAP_AND_RESET;
	if (err) {
		dest[0] = '\0';
		return err;
	}
	memmove(dest + start, src, length);
	dest[start + length] = '\0';
	return EOK;
}

errno_t strncpy_s(char *dest, size_t destMax, const char *src, size_t count)
{
	return check_destination(dest, destMax) ?: put_string(dest, destMax, 0, src, count);
}

errno_t strcpy_s(char *dest, size_t destMax, const char *src)
{
	return strncpy_s(dest, destMax, src, destMax);
}

errno_t strcat_s(char *dest, size_t destMax, const char *src)
{
	return check_destination(dest, destMax) ?:
		       put_string(dest, destMax, strnlen(dest, destMax), src, destMax);
}

int vsnprintf_s(char *dest, size_t destMax, size_t count, const char *format, va_list arguments)
{
	size_t room = count < destMax ? count + 1 : destMax;
	int length;

	if (check_destination(dest, destMax))
		return -1;
	length = format ? vsnprintf(dest, room, format, arguments) : -1;
	if (length >= 0 && (size_t)length < room)
		return length;
	/* Text that @count has cut short is kept, but text that outgrows the destination is not. */
	if (length < 0 || count >= destMax)
		dest[0] = '\0';
	return -1;
}

int snprintf_s(char *dest, size_t destMax, size_t count, const char *format, ...)
{
	va_list arguments;
	int length;

	va_start(arguments, format);
	length = vsnprintf_s(dest, destMax, count, format, arguments);
	va_end(arguments);
	return length;
}

int vsprintf_s(char *dest, size_t destMax, const char *format, va_list arguments)
{
	return vsnprintf_s(dest, destMax, destMax, format, arguments);
}

int sprintf_s(char *dest, size_t destMax, const char *format, ...)
{
	va_list arguments;
	int length;

	va_start(arguments, format);
	length = vsprintf_s(dest, destMax, format, arguments);
	va_end(arguments);
	return length;
}
