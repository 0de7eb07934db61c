// SPDX-License-Identifier: GPL-2.0-only
/* hipFileBatchIOSetUp and hipFileBatchIOSubmit. */
#include <harness.h>

#include "../hip/gate.h"
#include "helpers.h"

#define SLOTS 4

FIXTURE(submit)
{
	struct target target;
	hipFileBatchHandle_t batch;
	hipFileIOEvents_t events[MAX_BATCH];
};

FIXTURE_SETUP(submit)
{
	self->target =
		open_target(pattern_file(MAX_BATCH * BLOCK, O_RDWR | O_DIRECT), MAX_BATCH * BLOCK);
	self->batch = new_batch(SLOTS);
}

FIXTURE_TEARDOWN(submit)
{
	hipFileBatchIODestroy(self->batch);
}

#define READ_BLOCKS(batch, first, count) \
	submit_blocks(batch, &self->target, hipFileBatchRead, first, count)

TEST(set_up_takes_1_to_128_slots)
{
	hipFileBatchHandle_t batch = &batch;

	EXPECT_CODE(hipFileInvalidValue, hipFileBatchIOSetUp(&batch, 0));
	EXPECT_CODE(hipFileInvalidValue, hipFileBatchIOSetUp(&batch, MAX_BATCH + 1));
	EXPECT_EQ(&batch, batch);
	EXPECT_CODE(hipFileInvalidValue, hipFileBatchIOSetUp(NULL, 1));
	EXPECT_NE(new_batch(1), new_batch(MAX_BATCH));
}

TEST(a_batch_does_not_open_the_driver)
{
	hipFileBatchHandle_t batch = new_batch(1);
	struct target target = {};

	EXPECT_EQ(0, hipFileUseCount());
	EXPECT_CODE(hipFileDriverNotInitialized,
		    submit_blocks(batch, &target, hipFileBatchRead, 0, 1));
	target = open_target(pattern_file(BLOCK, O_RDONLY), BLOCK);
	ASSERT_OK(submit_blocks(batch, &target, hipFileBatchRead, 0, 1));
	EXPECT_TRUE(blocks_complete(batch, 1));
}

TEST(faults_are_reported_in_a_fixed_order)
{
	hipFileBatchHandle_t batch = new_batch(1);
	hipFileIOParams_t entries[2] = { { .opcode = 2 } };
	char host_memory[BLOCK];

	EXPECT_CODE(hipFileInvalidValue, hipFileBatchIOSubmit(batch, 0, entries, 0));
	EXPECT_CODE(hipFileInvalidValue, hipFileBatchIOSubmit(NULL, 2, entries, 0));
	EXPECT_CODE(hipFileDriverNotInitialized, hipFileBatchIOSubmit(batch, 2, entries, 0));
	ASSERT_OK(hipFileDriverOpen());
	EXPECT_CODE(hipFileHandleNotRegistered, hipFileBatchIOSubmit(batch, 2, entries, 0));
	entries[0].fh = register_file(pattern_file(0, O_RDONLY));
	EXPECT_CODE(hipFileInvalidValue, hipFileBatchIOSubmit(batch, 2, entries, 0));
	entries[0].u.batch.devPtr_base = host_memory;
	EXPECT_CODE(hipFileHipMemoryTypeInvalid, hipFileBatchIOSubmit(batch, 2, entries, 0));
	entries[0].u.batch.devPtr_base = zeroed_device_memory(BLOCK);
	EXPECT_CODE(hipFileInvalidValue, hipFileBatchIOSubmit(batch, 2, entries, 0));
	entries[0].opcode = hipFileBatchRead;
	entries[0].mode = hipFileBatch;
	EXPECT_CODE(hipFileHandleNotRegistered, hipFileBatchIOSubmit(batch, 2, entries, 0));
	entries[1] = entries[0];
	EXPECT_CODE(hipFileBatchFull, hipFileBatchIOSubmit(batch, 2, entries, 0));
}

TEST_F(submit, bad_arguments)
{
	hipFileBatchHandle_t destroyed = new_batch(1);

	hipFileBatchIODestroy(destroyed);
	new_batch(1);
	EXPECT_CODE(hipFileInvalidValue, READ_BLOCKS(self->batch, 0, 0));
	EXPECT_CODE(hipFileInvalidValue, hipFileBatchIOSubmit(self->batch, 1, NULL, 0));
	EXPECT_CODE(hipFileInvalidValue, READ_BLOCKS(NULL, 0, 1));
	EXPECT_CODE(hipFileInvalidValue, READ_BLOCKS(self, 0, 1));
	EXPECT_CODE(hipFileInvalidValue, READ_BLOCKS(self->target.file, 0, 1));
	EXPECT_CODE(hipFileInvalidValue, READ_BLOCKS(destroyed, 0, 1));
}

/* Spoils @entry in its @way-th way. Returns the code due, or success after the last way. */
static hipFileOpError_t spoil(hipFileIOParams_t *entry, int way)
{
	static char host_memory[MAX_BATCH * BLOCK];

	switch (way) {
	case 0:
		entry->fh = entry;
		return hipFileHandleNotRegistered;
	case 1:
		entry->u.batch.devPtr_base = host_memory;
		return hipFileHipMemoryTypeInvalid;
	case 2:
		entry->u.batch.devPtr_base = NULL;
		break;
	case 3:
		entry->u.batch.file_offset = -1;
		break;
	case 4:
		entry->u.batch.devPtr_offset = -1;
		break;
	case 5:
		entry->u.batch.devPtr_offset = (MAX_BATCH - 1) * BLOCK + 1;
		break;
	case 6:
		entry->u.batch.devPtr_offset = MAX_BATCH * BLOCK;
		entry->u.batch.size = 0;
		break;
	case 7:
		entry->u.batch.size = SIZE_MAX;
		break;
	case 8:
		entry->opcode = 2;
		break;
	case 9:
		entry->mode = 0;
		break;
	default:
		return hipFileSuccess;
	}
	return hipFileInvalidValue;
}

TEST_F(submit, one_bad_entry_anywhere_refuses_them_all)
{
	hipFileIOParams_t entries[SLOTS];

	ASSERT_OK(hipFileBufRegister(self->target.memory, MAX_BATCH * BLOCK, 0));
	for (int trial = 0;; trial++) {
		hipFileOpError_t code;

		for (int i = 0; i < SLOTS; i++)
			entries[i] = block_entry(&self->target, hipFileBatchRead, i);
		code = spoil(&entries[trial % SLOTS], trial / SLOTS);
		if (!code)
			break;
		EXPECT_CODE(code, hipFileBatchIOSubmit(self->batch, SLOTS, entries, 0));
	}
	EXPECT_EQ(0, wait_for_events(self->batch, 1, self->events));
	EXPECT_TRUE(device_is_zero(self->target.memory, SLOTS * BLOCK));

	/* No refused entry has kept a slot, or a hold on the buffer. */
	EXPECT_CODE(hipFileSuccess, hipFileBufDeregister(self->target.memory));
	ASSERT_OK(READ_BLOCKS(self->batch, 0, SLOTS));
	EXPECT_TRUE(blocks_complete(self->batch, SLOTS));
}

TEST_F(submit, a_slot_is_held_until_its_event_is_collected)
{
	EXPECT_CODE(hipFileBatchFull, READ_BLOCKS(self->batch, 0, SLOTS + 1));
	ASSERT_OK(READ_BLOCKS(self->batch, 0, SLOTS));
	while (!device_has_pattern(self->target.memory, SLOTS * BLOCK, 0))
		usleep(1000);
	EXPECT_CODE(hipFileBatchFull, READ_BLOCKS(self->batch, SLOTS, 1));
	/* A bad entry is reported before a full queue. */
	EXPECT_CODE(hipFileInvalidValue, READ_BLOCKS(self->batch, MAX_BATCH, 1));

	ASSERT_EQ(1, wait_for_events(self->batch, 1, self->events));
	EXPECT_CODE(hipFileBatchFull, READ_BLOCKS(self->batch, SLOTS, 2));
	ASSERT_OK(READ_BLOCKS(self->batch, SLOTS, 1));
	ASSERT_EQ(SLOTS, wait_for_events(self->batch, SLOTS, self->events + 1));
	EXPECT_TRUE(one_event_each(self->events, SLOTS + 1));
}

TEST_F(submit, more_entries_than_any_batch_holds)
{
	hipFileBatchHandle_t batch = new_batch(MAX_BATCH);
	struct target larger = open_target(pattern_file(0, O_RDONLY), (MAX_BATCH + 1) * BLOCK);

	EXPECT_CODE(hipFileBatchFull, submit_blocks(batch, &larger, hipFileBatchRead, 0, 129));
	ASSERT_OK(READ_BLOCKS(batch, 0, MAX_BATCH));
	EXPECT_TRUE(blocks_complete(batch, MAX_BATCH));
	EXPECT_TRUE(device_has_pattern(self->target.memory, MAX_BATCH * BLOCK, 0));
}

TEST_F(submit, a_batch_can_be_refilled_while_it_runs)
{
	ASSERT_OK(READ_BLOCKS(self->batch, 0, SLOTS));
	for (int done = 0; done < MAX_BATCH; done++) {
		ASSERT_EQ(1, wait_for_events(self->batch, 1, &self->events[done]));
		if (done + SLOTS < MAX_BATCH)
			ASSERT_OK(READ_BLOCKS(self->batch, done + SLOTS, 1));
	}
	EXPECT_TRUE(one_event_each(self->events, MAX_BATCH));
	EXPECT_TRUE(device_has_pattern(self->target.memory, MAX_BATCH * BLOCK, 0));
}

TEST_F(submit, entries_are_copied_and_flags_ignored)
{
	hipFileIOParams_t entry = block_entry(&self->target, hipFileBatchRead, 0);

	ASSERT_OK(hipFileBatchIOSubmit(self->batch, 1, &entry, ~0U));
	explicit_bzero(&entry, sizeof(entry));
	EXPECT_TRUE(blocks_complete(self->batch, 1));
	EXPECT_TRUE(device_has_pattern(self->target.memory, BLOCK, 0));
}

TEST_F(submit, each_entry_has_its_own_file_buffer_and_direction)
{
	struct target other = open_target(pattern_file(0, O_WRONLY), SLOTS * BLOCK);
	hipFileIOParams_t entries[SLOTS] = {
		block_entry(&self->target, hipFileBatchRead, 0),
		block_entry(&other, hipFileBatchWrite, 1),
		block_entry(&self->target, hipFileBatchRead, 2),
		block_entry(&other, hipFileBatchWrite, 3),
	};

	put_pattern_in_device(other.memory, SLOTS * BLOCK, GIB);
	ASSERT_OK(hipFileBufRegister(other.memory, SLOTS * BLOCK, 0));
	ASSERT_OK(hipFileBatchIOSubmit(self->batch, SLOTS, entries, 0));
	EXPECT_TRUE(blocks_complete(self->batch, SLOTS));
	for (long at = 0; at < SLOTS * BLOCK; at += 2 * BLOCK) {
		EXPECT_TRUE(device_has_pattern(self->target.memory + at, BLOCK, at));
		EXPECT_TRUE(device_is_zero(self->target.memory + at + BLOCK, BLOCK));
		EXPECT_TRUE(file_has_pattern(other.fd, at + BLOCK, BLOCK, GIB + at + BLOCK));
	}
}

TEST_F(submit, an_entry_lets_go_of_its_registrations_when_it_ends)
{
	hipFileHandle_t again;

	ASSERT_OK(hipFileBufRegister(self->target.memory, SLOTS * BLOCK, 0));
	ASSERT_OK(READ_BLOCKS(self->batch, 0, SLOTS));
	while (hipFileBufDeregister(self->target.memory).err == hipFileInternalError)
		usleep(20000);
	EXPECT_CODE(hipFileMemoryNotRegistered, hipFileBufDeregister(self->target.memory));
	EXPECT_TRUE(device_has_pattern(self->target.memory, SLOTS * BLOCK, 0));
	hipFileHandleDeregister(self->target.file);
	ASSERT_OK(try_register(self->target.fd, &again));

	/* Each entry keeps its slot, and its event still comes once. */
	self->target.file = again;
	EXPECT_CODE(hipFileBatchFull, READ_BLOCKS(self->batch, 0, 1));
	ASSERT_EQ(1, wait_for_events(self->batch, 1, self->events));
	ASSERT_OK(READ_BLOCKS(self->batch, (long)self->events[0].cookie, 1));
	EXPECT_TRUE(blocks_complete(self->batch, SLOTS));

	ASSERT_OK(hipFileBufRegister(self->target.memory, BLOCK, 0));
	ASSERT_OK(READ_BLOCKS(self->batch, 0, 1));
	hipFileBatchIODestroy(self->batch);
	EXPECT_CODE(hipFileSuccess, hipFileBufDeregister(self->target.memory));
}

TEST_F(submit, neighbours_may_share_only_a_file_or_only_a_buffer)
{
	struct target other = open_target(pattern_file(0, O_RDWR), SLOTS * BLOCK);
	const struct target targets[SLOTS] = {
		self->target,
		{ .file = self->target.file, .memory = other.memory },
		other,
		{ .file = other.file, .memory = self->target.memory },
	};
	hipFileIOParams_t entries[SLOTS];
	hipFileHandle_t again;

	put_pattern_in_device(other.memory, SLOTS * BLOCK, GIB);
	ASSERT_EQ(SLOTS * BLOCK, hipFileWrite(other.file, other.memory, SLOTS * BLOCK, 0, 0));
	ASSERT_EQ(hipSuccess, hipMemset(other.memory, 0, SLOTS * BLOCK));
	ASSERT_OK(hipFileBufRegister(self->target.memory, SLOTS * BLOCK, 0));
	ASSERT_OK(hipFileBufRegister(other.memory, SLOTS * BLOCK, 0));
	for (int i = 0; i < SLOTS; i++)
		entries[i] = block_entry(&targets[i], hipFileBatchRead, i);
	ASSERT_OK(hipFileBatchIOSubmit(self->batch, SLOTS, entries, 0));
	EXPECT_TRUE(blocks_complete(self->batch, SLOTS));
	for (long i = 0; i < SLOTS; i++)
		EXPECT_TRUE(device_has_pattern(targets[i].memory + i * BLOCK, BLOCK,
					       i * BLOCK + (i < 2 ? 0 : GIB)));

	EXPECT_CODE(hipFileSuccess, hipFileBufDeregister(self->target.memory));
	EXPECT_CODE(hipFileSuccess, hipFileBufDeregister(other.memory));
	hipFileHandleDeregister(other.file);
	EXPECT_CODE(hipFileSuccess, try_register(other.fd, &again));
}

TEST_F(submit, a_batch_waits_for_no_stream)
{
	struct gate gate;

	ASSERT_EQ(hipSuccess, gate_close(&gate, NULL));
	EXPECT_CODE(hipFileSuccess, READ_BLOCKS(self->batch, 0, SLOTS));
	EXPECT_TRUE(blocks_complete(self->batch, SLOTS));
	gate_open(&gate);
	EXPECT_TRUE(device_has_pattern(self->target.memory, SLOTS * BLOCK, 0));
}

TEST_HARNESS_MAIN
