// SPDX-License-Identifier: GPL-2.0-only
/* Registered files, and READ and WRITE. */
#include "system.h"

#include <ftw.h>
#include <linux/fs.h>
#include <sys/inotify.h>
#include <sys/socket.h>
#include <sys/syscall.h>

static __s64 result_of(struct ferry_op op)
{
	struct queue queue = new_queue(dev);

	op.flags = RECORD;
	SUBMIT(queue, op);
	return next_record(queue).result;
}

static bool file_has_pattern(int file, off_t offset, size_t length, unsigned int seed)
{
	__u8 *bytes = map_memory(length, MAP_PRIVATE);

	return pread(file, bytes, length, offset) == (ssize_t)length &&
	       has_pattern(bytes, length, seed);
}

static struct stat status_of(int file)
{
	struct stat status;

	MUST(fstat(file, &status));
	return status;
}

static bool is_cached(int file)
{
	void *view = mapped(mmap(NULL, PAGE, PROT_READ, MAP_SHARED, file, 0));
	unsigned char resident;

	MUST(mincore(view, PAGE, &resident));
	munmap(view, PAGE);
	return resident & 1;
}

TEST_F(ferry, only_files_with_storage_are_registered)
{
	const char *const others[] = { "/dev/null", device_path, "/", "/proc/self/status",
				       "/sys/kernel/uevent_seqnum" };
	int pair[2], file = new_scratch_file(1, 0);

	for (size_t i = 0; i < ARRAY_SIZE(others); i++)
		check_errno(HERE, others[i], EMEDIUMTYPE,
			    TRY(dev, file_register, .fd = MUST(open(others[i], O_RDONLY))));
	REFUSED(EMEDIUMTYPE, dev, file_register, .fd = dev);
	REFUSED(EMEDIUMTYPE, dev, file_register,
		.fd = CALL(dev, buffer_export, .handle = new_unmapped(dev, 1)).out_fd);
	MUST(socketpair(AF_UNIX, SOCK_STREAM, 0, pair));
	REFUSED(EMEDIUMTYPE, dev, file_register, .fd = pair[0]);
	MUST(pipe(pair));
	REFUSED(EMEDIUMTYPE, dev, file_register, .fd = pair[0]);
	REFUSED(EBADF, dev, file_register, .fd = -1);
	REFUSED(EBADF, dev, file_register, .fd = 1000);
	REFUSED(EBADF, dev, file_register, .fd = reopen(file, O_PATH));
	register_file(dev, MUST(memfd_create("memory", 0)));
}

static int pseudo_files;

static int refuse_pseudo_file(const char *path, const struct stat *status, int kind)
{
	int fd = S_ISREG(status->st_mode) ? open(path, O_RDONLY | O_NONBLOCK) : -1;

	if (fd < 0)
		return 0;
	check_errno(HERE, path, EMEDIUMTYPE, TRY(dev, file_register, .fd = fd));
	close(fd);
	return ++pseudo_files == 8;
}

TEST_F(ferry, files_of_pseudo_file_systems_are_refused)
{
	static const char *const folders[] = {
		"/sys/kernel/config",
		"/sys/kernel/debug/block",
		"/sys/kernel/tracing/options",
		"/sys/fs/cgroup",
		"/proc/sys/vm",
	};

	/* Without this, configfs has no files. */
	ASSERT_EQ(0, system("modprobe null_blk nr_devices=0"));
	for (size_t i = 0; i < ARRAY_SIZE(folders); i++) {
		pseudo_files = 0;
		MUST(ftw(folders[i], refuse_pseudo_file, 8));
		EXPECT_GT(pseudo_files, 0) TH_LOG("%s has no files", folders[i]);
	}
	/* So that the next test to load it can choose its parameters. */
	syscall(SYS_delete_module, "null_blk", O_NONBLOCK);
}

TEST_F(ferry, write_and_read_back_in_each_mode)
{
	const __u64 length = 2 * MIB + PAGE;
	struct buffer from = new_pattern(dev, length + PAGE, 0);

	for (int mode = 0; mode <= (FERRY_IO_DIRECT | FERRY_IO_SYNC); mode++) {
		struct buffer to = pin(dev, map_memory(length, MAP_PRIVATE), length);
		int file = new_scratch_file(0, 0);
		__u32 handle = register_file(dev, file);

		EXPECT_EQ(length, result_of(WRITE(handle, from.handle, length, .mode = mode,
						  .src_offset = PAGE, .dst_offset = 4 * GIB)));
		EXPECT_TRUE(file_has_pattern(file, 4 * GIB, length, PAGE));
		EXPECT_EQ(0, lseek(file, 0, SEEK_CUR));
		close(file);
		EXPECT_EQ(length, result_of(READ(to.handle, handle, length, .src_offset = 4 * GIB,
						 .mode = mode & FERRY_IO_DIRECT)));
		EXPECT_TRUE(has_pattern(to.bytes, length, PAGE));
	}
}

/* Each part is a run of adjacent frames, and the import starts and ends inside one. */
TEST_F(ferry, read_follows_the_runs_behind_an_import)
{
	const __u64 total = 79 * PAGE, start = 5 * PAGE + 512, length = 70 * PAGE + 1024;
	__u32 file = register_file(dev, new_scratch_file(length, 7));
	struct ferry_share_create share;
	__u32 parts[5], joined, import;
	__u8 *bytes;

	parts[4] = new_unmapped(dev, 4 * PAGE);
	parts[3] = new_unmapped(dev, PAGE);
	parts[2] = new_unmapped(dev, 64 * PAGE);
	parts[1] = new_unmapped(dev, 8 * PAGE);
	parts[0] = new_unmapped(dev, 2 * PAGE);
	joined = CALL(dev, buffer_join, .parts = POINTER(parts), .count = 5).out_handle;
	bytes = map_buffer(dev, joined, total);
	share = CALL(dev, share_create, .handle = joined, .offset = start, .length = length,
		     .flags = FERRY_SHARE_ANY_PROCESS);
	import = IMPORT(dev, share, 0, 0).out_handle;

	for (int mode = 0; mode <= FERRY_IO_DIRECT; mode += FERRY_IO_DIRECT) {
		memset(bytes, 0, total);
		EXPECT_EQ(length, result_of(READ(import, file, length, .mode = mode)));
		EXPECT_TRUE(is_filled(bytes, start, 0));
		EXPECT_TRUE(has_pattern(bytes + start, length, 7));
		EXPECT_TRUE(is_filled(bytes + start + length, total - start - length, 0));
	}
}

/* There are more runs than one piece takes, and the first piece ends inside a page. */
TEST_F(ferry, read_fills_memory_that_is_scattered_page_by_page)
{
	const __u64 pages = 1500, length = (pages - 1) * PAGE;
	__u32 file = register_file(dev, new_scratch_file(length, 3)), to;
	__u8 *bytes = map_memory(pages * PAGE, MAP_PRIVATE);
	int memory = MUST(memfd_create("memory", 0));

	MUST(fallocate(memory, 0, 0, pages * PAGE));
	for (__u64 i = 0; i < pages; i++)
		mapped(mmap(bytes + i * PAGE, PAGE, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED,
			    memory, i * 7 % pages * PAGE));
	to = pin(dev, bytes, pages * PAGE).handle;

	for (int mode = 0; mode <= FERRY_IO_DIRECT; mode += FERRY_IO_DIRECT) {
		memset(bytes, 0, pages * PAGE);
		EXPECT_EQ(length,
			  result_of(READ(to, file, length, .dst_offset = 512, .mode = mode)));
		EXPECT_TRUE(is_filled(bytes, 512, 0));
		EXPECT_TRUE(has_pattern(bytes + 512, length, 3));
		EXPECT_TRUE(is_filled(bytes + 512 + length, PAGE - 512, 0));
	}
}

TEST_F(ferry, read_stops_at_the_end_of_the_file)
{
	__u32 file = register_file(dev, new_scratch_file(PAGE + 100, 0));
	struct buffer to = new_buffer(dev, 4 * PAGE);

	EXPECT_EQ(PAGE + 97,
		  result_of(READ(to.handle, file, 2 * PAGE, .src_offset = 3, .dst_offset = 7)));
	EXPECT_TRUE(has_pattern(to.bytes + 7, PAGE + 97, 3));
	EXPECT_EQ(0, to.bytes[PAGE + 104]);
	EXPECT_EQ(PAGE + 100, result_of(READ(to.handle, file, 4 * PAGE, .mode = FERRY_IO_DIRECT)));
	EXPECT_EQ(0, result_of(READ(to.handle, file, PAGE, .src_offset = 2 * PAGE)));
	EXPECT_EQ(0, result_of(READ(to.handle, file, 0)));
}

TEST_F(ferry, mode_decides_on_the_cache_however_the_file_was_opened)
{
	int file = new_scratch_file(PAGE, 0);
	__u32 cached = register_file(dev, file), to = new_unmapped(dev, PAGE);
	__u32 direct = register_file(dev, reopen(file, O_RDWR | O_DIRECT));

	MUST(fsync(file));
	ASSERT_EQ(0, posix_fadvise(file, 0, 0, POSIX_FADV_DONTNEED));
	EXPECT_EQ(PAGE, result_of(READ(to, cached, PAGE, .mode = FERRY_IO_DIRECT)));
	EXPECT_FALSE(is_cached(file));
	EXPECT_EQ(-EINVAL,
		  result_of(READ(to, cached, 5, .src_offset = 1, .mode = FERRY_IO_DIRECT)));
	EXPECT_EQ(5, result_of(READ(to, direct, 5, .src_offset = 1)));
	EXPECT_TRUE(is_cached(file));
}

TEST_F(ferry, access_mode_is_enforced_and_append_ignored)
{
	int file = new_scratch_file(100, 0);
	__u32 reader = register_file(dev, reopen(file, O_RDONLY));
	__u32 appender = register_file(dev, reopen(file, O_WRONLY | O_APPEND));
	__u32 buffer = new_pattern(dev, 100, 1).handle;

	EXPECT_EQ(-EBADF, result_of(WRITE(reader, buffer, 100)));
	EXPECT_EQ(-EBADF, result_of(READ(buffer, appender, 100)));
	EXPECT_EQ(100, result_of(WRITE(appender, buffer, 100)));
	EXPECT_EQ(100, status_of(file).st_size);
	EXPECT_TRUE(file_has_pattern(file, 0, 100, 1));
}

TEST_F(ferry, the_append_mode_honours_o_append)
{
	int file = new_scratch_file(100, 0);
	__u32 appender = register_file(dev, reopen(file, O_RDWR | O_APPEND));
	__u32 plain = register_file(dev, file), buffer = new_pattern(dev, PAGE, 1).handle;
	__u8 mode = FERRY_IO_APPEND | FERRY_IO_DIRECT;

	EXPECT_EQ(PAGE, result_of(WRITE(appender, buffer, PAGE, .mode = mode)));
	EXPECT_TRUE(file_has_pattern(file, 0, 100, 0));
	EXPECT_TRUE(file_has_pattern(file, 100, PAGE, 1));
	EXPECT_EQ(50, result_of(WRITE(plain, buffer, 50, .mode = FERRY_IO_APPEND)));
	EXPECT_TRUE(file_has_pattern(file, 0, 50, 1));
	EXPECT_EQ(PAGE + 100, status_of(file).st_size);
	EXPECT_EQ(50, result_of(READ(buffer, appender, 50, .mode = FERRY_IO_APPEND)));
}

TEST_F(ferry, append_only_file_is_not_overwritten)
{
	int file = new_scratch_file(100, 0), appender = reopen(file, O_WRONLY | O_APPEND);
	__u32 handle = register_file(dev, appender), buffer = new_pattern(dev, 100, 1).handle;

	MUST(ioctl(file, FS_IOC_SETFLAGS, &(int){ FS_APPEND_FL | FS_EXTENT_FL }));
	EXPECT_EQ(-EPERM, result_of(WRITE(handle, buffer, 100)));
	EXPECT_EQ(100, result_of(WRITE(handle, buffer, 100, .mode = FERRY_IO_APPEND)));
	MUST(ioctl(file, FS_IOC_SETFLAGS, &(int){ FS_EXTENT_FL }));
	EXPECT_TRUE(file_has_pattern(file, 0, 100, 0));
	EXPECT_TRUE(file_has_pattern(file, 100, 100, 1));
}

TEST_F(ferry, file_offset_must_not_wrap)
{
	__u32 file = register_file(dev, new_scratch_file(1, 0)), buffer = new_unmapped(dev, PAGE);
	struct queue queue = new_queue(dev);

	SUBMIT_REFUSED(EOVERFLOW, queue, READ(buffer, file, PAGE, .src_offset = -1));
	SUBMIT_REFUSED(EOVERFLOW, queue, WRITE(file, buffer, PAGE, .dst_offset = INT64_MAX));
}

TEST_F(ferry, many_reads_of_one_step)
{
	__u32 file = register_file(dev, new_scratch_file(64 * PAGE, 0));
	struct buffer to = new_buffer(dev, 64 * PAGE);
	struct queue queue = new_queue(dev);
	struct ferry_op reads[64];
	__s64 results[64];

	for (int i = 0; i < 64; i++)
		reads[i] = READ(to.handle, file, PAGE, .src_offset = i * PAGE,
				.dst_offset = i * PAGE, .mode = i % 4 ? FERRY_IO_DIRECT : 0,
				.flags = RECORD, .cookie = i);
	SUBMIT_ARRAY(queue, reads, 64);
	DESTROY(dev, file);
	collect_results(queue, results, 64);
	for (int i = 0; i < 64; i++) {
		EXPECT_EQ(PAGE, results[i]);
	}
	EXPECT_TRUE(has_pattern(to.bytes, 64 * PAGE, 0));
}

/* Behind a timeout, with nobody waiting, only a kernel thread can start the operation. */
static __s64 result_from_a_worker(struct ferry_op op)
{
	struct queue queue = new_queue(dev);

	op.flags = STEP | RECORD;
	SUBMIT(queue, WAIT(new_counter(dev), 1, .timeout_ns = MOMENT));
	SUBMIT(queue, op);
	EVENTUALLY(queue.status->completed == 2);
	return next_record(queue).result;
}

TEST_F(ferry, write_of_a_user_clears_setuid)
{
	int file = new_scratch_file(PAGE, 0);

	MUST(fchmod(file, 04777));
	become(USER);
	EXPECT_EQ(8,
		  result_from_a_worker(WRITE(register_file(dev, file), new_unmapped(dev, 8), 8)));
	EXPECT_EQ(0777, status_of(file).st_mode & 07777);
}

#define IO_CGROUP "/sys/fs/cgroup/ferry-io"

TEST_F(ferry, workers_io_is_charged_to_the_submitters_cgroup)
{
	int file = new_scratch_file(MIB, 0);
	__u32 handle = register_file(dev, file), to = new_unmapped(dev, MIB);
	char counts[256] = "";
	pid_t child;

	if (system("grep -qw io /sys/fs/cgroup/cgroup.controllers"))
		SKIP(return, "this kernel has no I/O controller");
	MUST(fsync(file));
	write_text("/sys/fs/cgroup/cgroup.subtree_control", "+io");
	MUST(mkdir(IO_CGROUP, 0755));
	child = spawn();
	if (!child) {
		write_text(IO_CGROUP "/cgroup.procs", "0");
		_exit(result_from_a_worker(READ(to, handle, MIB, .mode = FERRY_IO_DIRECT)) != MIB);
	}
	EXPECT_EQ(0, exit_status(child));
	EXPECT_LE(0, read(open(IO_CGROUP "/io.stat", O_RDONLY), counts, sizeof(counts) - 1));
	EXPECT_NE(NULL, strstr(counts, " rbytes=1048576 ")) TH_LOG("%s", counts);
	EVENTUALLY(!rmdir(IO_CGROUP));
}

TEST_F(ferry, write_obeys_the_file_size_limit)
{
	int file = new_scratch_file(0, 0);
	__u32 handle = register_file(dev, file), from = new_unmapped(dev, 2 * PAGE);
	struct rlimit limit = { PAGE, RLIM_INFINITY };
	__s64 beyond, across;

	signal(SIGXFSZ, SIG_IGN);
	MUST(setrlimit(RLIMIT_FSIZE, &limit));
	beyond = result_from_a_worker(WRITE(handle, from, 1, .dst_offset = PAGE));
	across = result_from_a_worker(WRITE(handle, from, 2 * PAGE));
	/* The log may be a file too. */
	set_limit(RLIMIT_FSIZE, RLIM_INFINITY);
	EXPECT_EQ(-EFBIG, beyond);
	EXPECT_EQ(-EFBIG, across);
	EXPECT_EQ(PAGE, status_of(file).st_size);
}

static __u32 events_on(int watcher)
{
	struct inotify_event event;
	__u32 mask = 0;

	while (read(watcher, &event, sizeof(event)) > 0)
		mask |= event.mask;
	return mask;
}

TEST_F(ferry, inotify_tells_of_direct_transfers)
{
	int file = new_scratch_file(MIB, 0), watcher = MUST(inotify_init1(IN_NONBLOCK));
	__u32 handle = register_file(dev, file), buffer = new_unmapped(dev, MIB);
	struct queue queue = new_queue(dev);
	char path[32];

	MUST(fsync(file));
	snprintf(path, sizeof(path), "/proc/self/fd/%d", file);
	MUST(inotify_add_watch(watcher, path, IN_ACCESS | IN_MODIFY));
	RUN(queue, READ(buffer, handle, MIB, .mode = FERRY_IO_DIRECT));
	EXPECT_EQ(IN_ACCESS, events_on(watcher));
	RUN(queue, WRITE(handle, buffer, MIB, .mode = FERRY_IO_DIRECT));
	EXPECT_EQ(IN_MODIFY, events_on(watcher));
}

TEST_HARNESS_MAIN
