// SPDX-License-Identifier: GPL-2.0-only
/* What fanotify and the security hooks see of READ and WRITE, and what their refusal does. */
#include "system.h"

#include <stdatomic.h>
#include <sys/fanotify.h>
#include <sys/syscall.h>

#define FILES 3
#define FILE_PAGES 16
/* Each file has its data in a zone of its own, so an offset says which file is meant. */
#define ZONE GIB

#define TRACING "/sys/kernel/tracing"
#define INSTANCE TRACING "/instances/ferry"

static const struct entry {
	int file;
	bool writes;
	int page;
} entries[] = {
	{ 0, false, 5 }, { 0, false, 1 }, { 0, false, 9 },  { 1, false, 2 }, { 1, false, 3 },
	{ 1, true, 12 }, { 1, true, 7 },  { 1, false, 4 },  { 2, true, 6 },  { 2, false, 0 },
	{ 0, true, 14 }, { 1, false, 8 }, { 2, false, 15 }, { 1, false, 0 }, { 0, true, 10 },
};

#define ENTRIES ARRAY_SIZE(entries)

static int files[FILES];
static __u32 handles[FILES];
static atomic_int questions;
static atomic_int forbidden = -1;

static __u64 offset_of(int file, int page)
{
	return (file + 1) * ZONE + page * PAGE;
}

static void make_files(void)
{
	__u8 *bytes = map_memory(PAGE, MAP_PRIVATE);

	for (int i = 0; i < FILES; i++) {
		files[i] = new_scratch_file(0, 0);
		for (int page = 0; page < FILE_PAGES; page++) {
			write_pattern(bytes, PAGE, i * FILE_PAGES + page);
			ASSERT_EQ(PAGE, pwrite(files[i], bytes, PAGE, offset_of(i, page)));
		}
		MUST(fsync(files[i]));
	}
}

/* Some kernels decide at the open whether a file has permission events, so this opens anew. */
static void register_files(void)
{
	for (int i = 0; i < FILES; i++)
		handles[i] = register_file(dev, reopen(files[i], O_RDWR));
}

static int index_of(int fd)
{
	struct stat wanted, status;

	MUST(fstat(fd, &wanted));
	for (int i = 0;; i++) {
		ASSERT_LT(i, FILES);
		MUST(fstat(files[i], &status));
		if (status.st_ino == wanted.st_ino)
			return i;
	}
}

static void *answer_questions(void *group)
{
	struct fanotify_event_metadata event;

	while (read(*(int *)group, &event, sizeof(event)) == sizeof(event)) {
		int file = index_of(event.fd);
		struct fanotify_response answer = { event.fd,
						    file == forbidden ? FAN_DENY : FAN_ALLOW };

		questions++;
		MUST(write(*(int *)group, &answer, sizeof(answer)));
		close(event.fd);
	}
	return NULL;
}

static void make_guarded_files(void)
{
	static int group;

	make_files();
	group = MUST(fanotify_init(FAN_CLASS_CONTENT, O_RDONLY));
	for (int i = 0; i < FILES; i++)
		MUST(fanotify_mark(group, FAN_MARK_ADD, FAN_ACCESS_PERM, files[i], NULL));
	start_thread(answer_questions, &group);
	register_files();
}

/* Run all entries in one step. Each has its own page of @buffer. */
static void run_entries(struct queue queue, __u32 buffer, __u8 mode, __s64 *results)
{
	struct ferry_op ops[ENTRIES];

	for (size_t i = 0; i < ENTRIES; i++) {
		__u64 offset = offset_of(entries[i].file, entries[i].page);
		__u32 file = handles[entries[i].file];

		if (entries[i].writes)
			ops[i] = WRITE(file, buffer, PAGE, .dst_offset = offset,
				       .src_offset = i * PAGE);
		else
			ops[i] = READ(buffer, file, PAGE, .src_offset = offset,
				      .dst_offset = i * PAGE);
		ops[i].mode = mode;
		ops[i].flags = RECORD;
		ops[i].cookie = i;
	}
	SUBMIT_ARRAY(queue, ops, ENTRIES);
	collect_results(queue, results, ENTRIES);
}

/* Fanotify asks only about reads, so the writes to the forbidden file succeed. */
static void check_entry(const struct entry *entry, __s64 result, const __u8 *page)
{
	bool refused = !entry->writes && entry->file == forbidden;

	EXPECT_EQ(refused ? -EPERM : (__s64)PAGE, result);
	if (refused || entry->writes) {
		EXPECT_TRUE(is_filled(page, PAGE, 0));
	} else {
		EXPECT_TRUE(has_pattern(page, PAGE, entry->file * FILE_PAGES + entry->page));
	}
}

/*
 * The submitter issues most of the first two modes, and leaves the last to workers. Direct I/O
 * comes first, because cached pages would make older kernels leave that to workers too.
 */
static const __u8 modes[] = { FERRY_IO_DIRECT, 0, FERRY_IO_SYNC };

TEST_F(ferry, fanotify_refuses_the_reads_of_one_file_among_several)
{
	struct buffer buffer = new_buffer(dev, ENTRIES * PAGE);
	struct queue queue = new_queue(dev);
	__s64 results[ENTRIES];

	make_guarded_files();
	for (size_t mode = 0; mode < ARRAY_SIZE(modes); mode++) {
		for (forbidden = -1; forbidden < FILES; forbidden++) {
			memset(buffer.bytes, 0, ENTRIES * PAGE);
			run_entries(queue, buffer.handle, modes[mode], results);
			for (size_t i = 0; i < ENTRIES; i++)
				check_entry(&entries[i], results[i], buffer.bytes + i * PAGE);
		}
	}
}

TEST_F(ferry, permission_does_not_outlast_its_step_or_its_batch)
{
	__u32 to = new_unmapped(dev, PAGE);
	struct queue queue = new_queue(dev);
	struct ferry_op op;

	make_guarded_files();
	op = READ(to, handles[0], PAGE, .src_offset = offset_of(0, 0), .flags = STEP);
	RUN(queue, op, op, op);
	EXPECT_GE((int)questions, 3);
	forbidden = 0;
	RUN_FAILS(EPERM, queue, op, op, op);
}

TEST_F(ferry, refusal_is_final)
{
	__u32 to = new_unmapped(dev, PAGE);
	struct queue queue = new_queue(dev);

	make_guarded_files();
	forbidden = 0;
	for (size_t mode = 0; mode < ARRAY_SIZE(modes); mode++) {
		RUN_FAILS(EPERM, queue,
			  READ(to, handles[0], PAGE, .src_offset = offset_of(0, 0),
			       .mode = modes[mode]));
		EXPECT_EQ(mode + 1, (size_t)questions);
	}
}

/* Opening this file to truncate it would remove everybody's probes. */
static void define_probe(const char *text)
{
	int file = MUST(open(TRACING "/kprobe_events", O_WRONLY | O_APPEND));

	MUST(write(file, text, strlen(text)));
	close(file);
}

/*
 * The security modules, fanotify and mandatory locks all hang on rw_verify_area(). A probe there
 * sees writes, ranges and block devices, unlike fanotify.
 */
static void start_probe(void)
{
	define_probe("p:ferry_test/verify rw_verify_area writes=$arg1:s32 start=+0($arg3):u64 "
		     "length=$arg4:u64");
	MUST(mkdir(INSTANCE, 0700));
	write_text(INSTANCE "/events/ferry_test/verify/enable", "1");
}

static void remove_probe(void)
{
	MUST(rmdir(INSTANCE));
	define_probe("-:ferry_test/verify");
}

static __u64 field_of(const char *line, const char *name)
{
	const char *field = strstr(line, name);

	return field ? strtoull(field + strlen(name), NULL, 10) : 0;
}

/* Mark the entries that a traced call covers without leaving their file's zone. */
static void mark_covered(const char *line, bool *covered)
{
	__u64 start = field_of(line, " start="), end = start + field_of(line, " length=");

	for (size_t i = 0; i < ENTRIES; i++) {
		__u64 offset = offset_of(entries[i].file, entries[i].page);

		covered[i] |= field_of(line, " writes=") == entries[i].writes && start <= offset &&
			      offset + PAGE <= end && start / ZONE == end / ZONE;
	}
}

static void trace_entries(void)
{
	__u32 buffer = new_unmapped(dev, ENTRIES * PAGE);
	struct queue queue = new_queue(dev);
	__s64 results[ENTRIES];
	char line[256];

	for (size_t mode = 0; mode < ARRAY_SIZE(modes); mode++) {
		bool covered[ENTRIES] = {};
		FILE *trace;

		close(MUST(open(INSTANCE "/trace", O_WRONLY | O_TRUNC)));
		write_text(INSTANCE "/tracing_on", "1");
		run_entries(queue, buffer, modes[mode], results);
		write_text(INSTANCE "/tracing_on", "0");
		trace = fopen(INSTANCE "/trace", "r");
		ASSERT_NE(NULL, trace);
		while (fgets(line, sizeof(line), trace))
			mark_covered(line, covered);
		fclose(trace);
		for (size_t i = 0; i < ENTRIES; i++) {
			ASSERT_EQ(PAGE, results[i]);
			ASSERT_TRUE(covered[i]) TH_LOG("entry %zu in mode %d", i, modes[mode]);
		}
	}
}

static int status_of_tracing(void)
{
	pid_t child;
	int status;

	start_probe();
	/* The probe must go whatever becomes of the test. */
	child = spawn();
	if (!child) {
		trace_entries();
		_exit(0);
	}
	status = exit_status(child);
	remove_probe();
	return status;
}

TEST_F(ferry, hooks_see_a_range_that_covers_each_entry_in_its_direction)
{
	make_files();
	register_files();
	EXPECT_EQ(0, status_of_tracing());
}

/* A direct read of a block device can become a bio without going through the device's file. */
TEST_F(ferry, hooks_see_the_transfers_of_a_block_device)
{
	int disk;

	ASSERT_EQ(0, system("modprobe null_blk nr_devices=1"));
	disk = MUST(open("/dev/nullb0", O_RDWR));
	for (int i = 0; i < FILES; i++)
		handles[i] = register_file(dev, disk);
	close(disk);
	EXPECT_EQ(0, status_of_tracing());
	for (int i = 0; i < FILES; i++)
		DESTROY(dev, handles[i]);
	/* So that the next test to load it can choose its parameters. */
	EVENTUALLY(!syscall(SYS_delete_module, "null_blk", O_NONBLOCK));
}

TEST_HARNESS_MAIN
