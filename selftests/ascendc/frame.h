/* SPDX-License-Identifier: GPL-2.0-only */
/* Cases for C++, which the kernel's harness does not serve. Each runs in a process of its own. */
#ifndef ASCENDC_FRAME_H
#define ASCENDC_FRAME_H

#include <algorithm>
#include <atomic>
#include <functional>
#include <initializer_list>
#include <string>
#include <vector>

#include <acl/acl.h>
#include <ferry/ferry.h>
#include <tikicpulib.h>

#include "waits.h"

#define CHECK(...) check(__VA_ARGS__, #__VA_ARGS__, __FILE__, __LINE__)
#define CHECK_OK(...) CHECK((__VA_ARGS__) == 0)

/* The body has an ACL context and a stream, and runs with @settings, such as "FERRY_STRICT=1". */
#define CASE_WITH(product, settings, name)                                         \
	static void name();                                                        \
	static const bool name##_added = add_case(#name, product, name, settings); \
	static void name()
#define CASE_ON(product, name) CASE_WITH(product, "", name)
#define CASE(name) CASE_ON("a3", name)
#define CHECKED_CASE(name) CASE_WITH("a3", "FERRY_CHECK=1", name)
#define UNCHECKED_CASE(name) CASE_WITH("a3", "FERRY_CHECK=0", name)

#define KERNEL static __global__ __aicore__ void

/* It is NULL if the program was run with --no-driver. Only ICPU_RUN_KF works then. */
extern aclrtStream stream;

bool add_case(const char *name, const char *product, void (*body)(), const char *settings = "");
void check(bool holds, const char *text, const char *file, int line);

/* The last error message must have all these parts. */
void expect_message(std::initializer_list<std::string> parts);
/* The stream must fail with such a message, and then run another kernel. */
void expect_failure(std::initializer_list<std::string> parts);

/* Kernels are threads, so tests order them with flags. False if @flag stays below @value. */
bool await(const std::atomic<int> &flag, int value = 1);
/* For what must not happen: false once every other thread sleeps, with @flag still at zero. */
bool happens(const std::atomic<int> &flag);

/* What @body prints on stdout, and on stderr. */
std::string output_of(const std::function<void()> &body);
std::string errors_of(const std::function<void()> &body);

/* @text must have all these parts. */
void expect_parts(const std::string &text, std::initializer_list<std::string> parts);

/* Runs @body as the kernel "run", and waits for it. Returns 0 or an aclError. */
int run_blocks(int blocks, const std::function<void()> &body);

/* The kernel must pass and print nothing, or must fail and print all these parts. */
void expect_silence(int blocks, const std::function<void()> &body);
void expect_report(int blocks, const std::function<void()> &body,
		   std::initializer_list<std::string> parts);

/* Returns the end of the place that a report gives for @line of the calling file. */
inline std::string place(int line, const char *file = __builtin_FILE())
{
	return std::string(file) + ":" + std::to_string(line);
}

/* Global memory that the host reads and writes directly. */
template <typename T>
struct shared_array {
	explicit shared_array(size_t elements)
		: data((T *)AscendC::GmAlloc(elements * sizeof(T))), count(elements)
	{
		CHECK(data);
	}

	explicit shared_array(const std::vector<T> &values) : shared_array(values.size())
	{
		std::copy(values.begin(), values.end(), data);
	}

	shared_array(const shared_array &) = delete;

	~shared_array()
	{
		AscendC::GmFree(data);
	}

	/* Each core needs a tensor of its own. */
	AscendC::GlobalTensor<T> operator[](size_t offset) const
	{
		AscendC::GlobalTensor<T> tensor;

		tensor.SetGlobalBuffer(data, count);
		return tensor[offset];
	}

	std::vector<T> read() const
	{
		return { data, data + count };
	}

	T *data;
	size_t count;
};

template <typename T>
struct device_array {
	explicit device_array(const std::vector<T> &values) : count(values.size())
	{
		CHECK_OK(aclrtMalloc((void **)&address, bytes(), ACL_MEM_MALLOC_NORMAL_ONLY));
		CHECK_OK(aclrtMemcpy(address, bytes(), values.data(), bytes(),
				     ACL_MEMCPY_HOST_TO_DEVICE));
	}

	explicit device_array(size_t zeros) : device_array(std::vector<T>(zeros))
	{
	}

	device_array(const device_array &) = delete;

	~device_array()
	{
		CHECK_OK(aclrtFree(address));
	}

	operator GM_ADDR() const
	{
		return address;
	}

	size_t bytes() const
	{
		return count * sizeof(T);
	}

	/* After a synchronise, which must succeed. */
	std::vector<T> read() const
	{
		std::vector<T> values(count);

		CHECK_OK(aclrtSynchronizeStream(stream));
		CHECK_OK(aclrtMemcpy(values.data(), bytes(), address, bytes(),
				     ACL_MEMCPY_DEVICE_TO_HOST));
		return values;
	}

	size_t count;
	GM_ADDR address;
};

using ints = std::vector<int32_t>;

template <typename T>
std::vector<T> counting(size_t count, int first = 0)
{
	std::vector<T> values;

	for (size_t i = 0; i < count; i++)
		values.push_back(T(first + int(i)));
	return values;
}

template <typename T = int32_t>
AscendC::GlobalTensor<T> global(GM_ADDR address)
{
	AscendC::GlobalTensor<T> tensor;

	tensor.SetGlobalBuffer((__gm__ T *)address);
	return tensor;
}

/* A card loses scalars that several cores store to one cache line, so each slot has its own. */
constexpr size_t SLOT_STRIDE = 64 / sizeof(int32_t);

struct slot_array : device_array<int32_t> {
	explicit slot_array(const ints &values) : device_array(spread(values))
	{
	}

	explicit slot_array(size_t zeros) : device_array(zeros * SLOT_STRIDE)
	{
	}

	ints read() const
	{
		const ints lines = device_array::read();
		ints values;

		for (size_t i = 0; i < count; i += SLOT_STRIDE)
			values.push_back(lines[i]);
		return values;
	}

private:
	static ints spread(const ints &values)
	{
		ints lines(values.size() * SLOT_STRIDE);

		for (size_t i = 0; i < values.size(); i++)
			lines[i * SLOT_STRIDE] = values[i];
		return lines;
	}
};

inline int32_t get_slot(GM_ADDR slots, size_t slot)
{
	return global(slots).GetValue(slot * SLOT_STRIDE);
}

inline void set_slot(GM_ADDR slots, size_t slot, int32_t value)
{
	global(slots).SetValue(slot * SLOT_STRIDE, value);
}

template <typename Launches>
void fuse(Launches launches)
{
	CHECK_OK(ferry_superkernel_begin(stream));
	launches();
	CHECK_OK(ferry_superkernel_end(stream));
}

#endif
