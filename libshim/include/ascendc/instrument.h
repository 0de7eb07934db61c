/* SPDX-License-Identifier: MIT */
/*
 * "ferry-c++ --check" includes this, and has g++ call a function for each load and store, as it
 * does for ThreadSanitizer. These are those functions. They are hidden in the file that is linked,
 * so that it needs no sanitizer's library, and disturbs none that another part of the program has.
 */
#ifndef FERRY_ASCENDC_INSTRUMENT_H
#define FERRY_ASCENDC_INSTRUMENT_H

/* Under its own name, each would be the compiler's built-in function, which cannot be hidden. */
#define FERRY_HOOK(type, name, ...)                                        \
	__attribute__((weak, visibility("hidden"), no_sanitize("thread"))) \
	type ferry_hook_##name(__VA_ARGS__) __asm__("__tsan_" #name);      \
	type ferry_hook_##name(__VA_ARGS__)

/* builtin.h's rule holds here too: the C library must not come in, so core_abi.h cannot. */
void ferry_check_pointer(const void *address, __SIZE_TYPE__ bytes, bool write,
			 const void *instruction) __asm__("ferry_ascendc_check_pointer");

#define FERRY_CHECK_POINTER(address, bytes, write) \
	ferry_check_pointer(address, bytes, write, (char *)__builtin_return_address(0) - 1)

#define FERRY_ACCESS_HOOKS(suffix, bytes, ...)                     \
	FERRY_HOOK(void, read##suffix, void *address __VA_ARGS__)  \
	{                                                          \
		FERRY_CHECK_POINTER(address, bytes, false);        \
	}                                                          \
	FERRY_HOOK(void, write##suffix, void *address __VA_ARGS__) \
	{                                                          \
		FERRY_CHECK_POINTER(address, bytes, true);         \
	}

FERRY_ACCESS_HOOKS(1, 1, )
FERRY_ACCESS_HOOKS(2, 2, )
FERRY_ACCESS_HOOKS(4, 4, )
FERRY_ACCESS_HOOKS(8, 8, )
FERRY_ACCESS_HOOKS(16, 16, )
FERRY_ACCESS_HOOKS(_range, bytes, , __PTRDIFF_TYPE__ bytes)

/* The compiler also replaces the host code's atomic operations, which must still happen. */
#define FERRY_UPDATE_HOOK(bits, T, name, builtin)                                            \
	FERRY_HOOK(T, atomic##bits##_##name, volatile void *address, T value, int)           \
	{                                                                                    \
		return builtin(static_cast<volatile T *>(address), value, __ATOMIC_SEQ_CST); \
	}

#define FERRY_EXCHANGE_HOOK(bits, T, strength)                                               \
	FERRY_HOOK(bool, atomic##bits##_compare_exchange_##strength, volatile void *address, \
		   void *expected, T value, int, int)                                        \
	{                                                                                    \
		return __atomic_compare_exchange_n(static_cast<volatile T *>(address),       \
						   static_cast<T *>(expected), value, false, \
						   __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST);      \
	}

#define FERRY_ATOMIC_HOOKS(bits, T)                                                            \
	FERRY_HOOK(T, atomic##bits##_load, const volatile void *address, int)                  \
	{                                                                                      \
		return __atomic_load_n(static_cast<const volatile T *>(address),               \
				       __ATOMIC_SEQ_CST);                                      \
	}                                                                                      \
	FERRY_HOOK(void, atomic##bits##_store, volatile void *address, T value, int)           \
	{                                                                                      \
		__atomic_store_n(static_cast<volatile T *>(address), value, __ATOMIC_SEQ_CST); \
	}                                                                                      \
	FERRY_UPDATE_HOOK(bits, T, exchange, __atomic_exchange_n)                              \
	FERRY_UPDATE_HOOK(bits, T, fetch_add, __atomic_fetch_add)                              \
	FERRY_UPDATE_HOOK(bits, T, fetch_sub, __atomic_fetch_sub)                              \
	FERRY_UPDATE_HOOK(bits, T, fetch_and, __atomic_fetch_and)                              \
	FERRY_UPDATE_HOOK(bits, T, fetch_or, __atomic_fetch_or)                                \
	FERRY_UPDATE_HOOK(bits, T, fetch_xor, __atomic_fetch_xor)                              \
	FERRY_UPDATE_HOOK(bits, T, fetch_nand, __atomic_fetch_nand)                            \
	FERRY_EXCHANGE_HOOK(bits, T, strong)                                                   \
	FERRY_EXCHANGE_HOOK(bits, T, weak)

FERRY_ATOMIC_HOOKS(8, __UINT8_TYPE__)
FERRY_ATOMIC_HOOKS(16, __UINT16_TYPE__)
FERRY_ATOMIC_HOOKS(32, __UINT32_TYPE__)
FERRY_ATOMIC_HOOKS(64, __UINT64_TYPE__)

FERRY_HOOK(void, atomic_thread_fence, int)
{
	__atomic_thread_fence(__ATOMIC_SEQ_CST);
}

FERRY_HOOK(void, atomic_signal_fence, int)
{
}

FERRY_HOOK(void, vptr_update, void *, void *)
{
}

FERRY_HOOK(void, init, void)
{
}

#undef FERRY_HOOK
#undef FERRY_CHECK_POINTER
#undef FERRY_ACCESS_HOOKS
#undef FERRY_UPDATE_HOOK
#undef FERRY_EXCHANGE_HOOK
#undef FERRY_ATOMIC_HOOKS

#endif /* FERRY_ASCENDC_INSTRUMENT_H */
