// SPDX-License-Identifier: GPL-2.0-only
/* Races of hipFile's plain, stream and batch calls. */
#include "scene.h"

static hipFileBatchHandle_t batch;
static hipFileHandle_t file;
static hipStream_t stream;
static char *memory;

static void set_up_file(void)
{
	file = new_file(2 * PAGE);
	stream = hip_stream(hipStreamDefault);
	memory = hip_memory(2 * PAGE);
	OK(hipFileBatchIOSetUp(&batch, 4).err);
}

FINDS(write_of_a_buffer_that_a_stream_fills, "hipFileWrite reads memory that hipMemsetAsync writes",
      "this file I/O waits for no stream")
{
	set_up_file();
	ACCEPTED(hipMemsetAsync(memory, 1, PAGE, stream));
	if (cured)
		OK(hipStreamSynchronize(stream));
	REFUSED(hipFileWrite(file, memory, PAGE, 0, 0) - PAGE);
}

FINDS(batch_into_a_buffer_that_a_stream_reads,
      "hipFileBatchIOSubmit writes memory that hipMemcpyAsync reads")
{
	hipFileIOParams_t entry;

	set_up_file();
	entry = file_read(file, memory, PAGE);
	ACCEPTED(hipMemcpyAsync(memory + PAGE, memory, PAGE, hipMemcpyDefault, stream));
	if (cured)
		OK(hipStreamSynchronize(stream));
	REFUSED(hipFileBatchIOSubmit(batch, 1, &entry, 0).err);
}

FINDS(stream_reads_what_a_batch_has_yet_to_bring,
      "hipMemcpyAsync reads memory that hipFileBatchIOSubmit writes", "cure: collect the result")
{
	hipFileIOParams_t entry;

	set_up_file();
	entry = file_read(file, memory, PAGE);
	ACCEPTED(hipFileBatchIOSubmit(batch, 1, &entry, 0).err);
	if (cured)
		collect(batch, 1);
	else
		OK(hipDeviceSynchronize());
	REFUSED(hipMemcpyAsync(memory + PAGE, memory, PAGE, hipMemcpyDefault, stream));
}

FINDS(two_entries_on_the_same_bytes, "the items of a batch run in no order",
      "write: hipFileBatchIOSubmit item 1")
{
	hipFileIOParams_t entries[2];

	set_up_file();
	entries[0] = entries[1] = file_read(file, memory, PAGE);
	entries[1].u.batch.devPtr_offset = cured ? PAGE : PAGE - 1;
	REFUSED(hipFileBatchIOSubmit(batch, 2, entries, 0).err);
}

/* Each event frees only its own entry's bytes. */
FINDS(entry_that_was_not_collected, "hipMemsetAsync writes memory that hipFileBatchIOSubmit writes")
{
	hipFileIOParams_t entries[2];
	hipFileIOEvents_t event;
	unsigned int count = 1;

	set_up_file();
	for (size_t i = 0; i < 2; i++) {
		entries[i] = file_read(file, memory + i * PAGE, PAGE);
		entries[i].cookie = memory + (cured ? i : !i) * PAGE;
	}
	ACCEPTED(hipFileBatchIOSubmit(batch, 2, entries, 0).err);
	OK(hipFileBatchIOGetStatus(batch, 1, &count, &event, NULL).err);
	REFUSED(hipMemsetAsync(event.cookie, 0, PAGE, stream));
}

ACCEPTS(destroying_a_batch_waits_for_it)
{
	hipFileIOParams_t entry;

	set_up_file();
	entry = file_read(file, memory, PAGE);
	OK(hipFileBatchIOSubmit(batch, 1, &entry, 0).err);
	hipFileBatchIODestroy(batch);
	OK(hipFree(memory));
}

FINDS(queued_read_and_another_stream, "hipMemsetAsync writes memory that hipFileReadAsync writes")
{
	size_t size = PAGE;
	hoff_t offset = 0;
	ssize_t result;

	set_up_file();
	ACCEPTED(hipFileReadAsync(file, memory, &size, &offset, &offset, &result, stream).err);
	REFUSED(hipMemsetAsync(memory, 0, PAGE, cured ? stream : hip_stream(hipStreamDefault)));
	OK(hipDeviceSynchronize());
	MUST_EQ(PAGE, result);
}

FINDS(argument_changed_before_the_synchronise,
      "the host has changed an argument that hipFileReadAsync reads")
{
	hoff_t offset = 0, zero = 0;
	size_t size = PAGE;
	ssize_t result;

	set_up_file();
	ACCEPTED(hipFileReadAsync(file, memory, &size, &offset, &zero, &result, stream).err);
	if (cured)
		OK(hipStreamSynchronize(stream));
	offset = PAGE;
	REFUSED(hipStreamSynchronize(stream));
}

ACCEPTS(arguments_that_are_declared_fixed)
{
	hoff_t offset = 0;
	size_t size = PAGE;
	ssize_t results[2];

	set_up_file();
	OK(hipFileStreamRegister(stream, 7).err);
	for (size_t i = 0; i < 2; i++, offset += PAGE)
		OK(hipFileReadAsync(file, memory, &size, &offset, &offset, &results[i], stream)
			   .err);
	OK(hipStreamSynchronize(stream));
}

static void shrink(void *size)
{
	*(size_t *)size /= 2;
}

ACCEPTS(argument_that_an_earlier_callback_sets)
{
	size_t size = PAGE;
	hoff_t offset = 0;
	struct gate gate;
	ssize_t result;

	set_up_file();
	OK(gate_close(&gate, stream) || hipLaunchHostFunc(stream, shrink, &size));
	OK(hipFileReadAsync(file, memory, &size, &offset, &offset, &result, stream).err);
	gate_open(&gate);
	OK(hipStreamSynchronize(stream));
	MUST_EQ(PAGE / 2, result);
}

TEST_HARNESS_MAIN
