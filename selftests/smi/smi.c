// SPDX-License-Identifier: GPL-2.0-only
/* ferry-smi, run as a user would run it. */

#include <errno.h>
#include <grp.h>
#include <jansson.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stdarg.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <ferry/ferry.h>

#include <harness.h>

#define MIB (1 << 20)
#define NOBODY 65534

static char output[1 << 16];

/* Runs a shell command in the scratch folder. Both of its streams end up in output. */
static int __attribute__((format(printf, 1, 2))) run(const char *format, ...)
{
	char command[1024];
	int length = snprintf(command, sizeof(command),
			      "exec 2>&1; PATH=$FERRY_SDK/bin:$PATH; cd \"$FERRY_SCRATCH\" && ");
	va_list arguments;
	FILE *pipe;

	va_start(arguments, format);
	vsnprintf(command + length, sizeof(command) - length, format, arguments);
	va_end(arguments);
	pipe = popen(command, "r");
	if (!pipe)
		return -1;
	output[fread(output, 1, sizeof(output) - 1, pipe)] = '\0';
	return WEXITSTATUS(pclose(pipe));
}

static json_t *snapshot(void)
{
	return run("ferry-smi --json") ? NULL : json_loads(output, 0, NULL);
}

/* Follows a path such as "links.sio.bytes" or "devices.3.bytes". */
static json_t *at(json_t *value, const char *path)
{
	char copy[64], *rest = copy, *key;

	snprintf(copy, sizeof(copy), "%s", path);
	while ((key = strsep(&rest, ".")))
		value = json_is_array(value) ? json_array_get(value, strtoul(key, NULL, 10)) :
					       json_object_get(value, key);
	return value;
}

static long long number(json_t *value, const char *path)
{
	return json_is_integer(at(value, path)) ? json_integer_value(at(value, path)) : -1;
}

static const char *text(json_t *value, const char *path)
{
	return json_string_value(at(value, path)) ?: "(no string)";
}

static json_t *entry_of(json_t *state, const char *list, pid_t pid)
{
	json_t *entry;
	size_t i;

	json_array_foreach(at(state, list), i, entry)
		if (number(entry, "pid") == pid)
			return entry;
	return NULL;
}

TEST(memory_and_objects_are_counted)
{
	json_t *before = snapshot(), *during, *after, *own;
	void *device, *host;

	ASSERT_NE(NULL, before);
	ASSERT_EQ(0, ferry_alloc(3, 3 * MIB + 1, &device));
	ASSERT_EQ(0, ferry_alloc(FERRY_DEVICE_HOST, 100, &host));
	during = snapshot();
	EXPECT_EQ(number(before, "objects") + 2, number(during, "objects"));
	EXPECT_EQ(number(before, "devices.3.bytes") + 3 * MIB + 1,
		  number(during, "devices.3.bytes"));
	own = entry_of(during, "processes", getpid());
	EXPECT_STREQ("smi", text(own, "name"));
	EXPECT_EQ(3, number(own, "memory.0.device"));
	EXPECT_STREQ("host", text(own, "memory.1.device"));
	EXPECT_EQ(100, number(own, "memory.1.bytes"));

	ASSERT_EQ(0, run("ferry-smi"));
	EXPECT_NE(NULL, strstr(output, "3.0 MiB on 3, 100 B on host"));

	ASSERT_EQ(0, ferry_free(device));
	ASSERT_EQ(0, ferry_free(host));
	after = snapshot();
	EXPECT_EQ(number(before, "objects"), number(after, "objects"));
}

TEST(bytes_are_counted_on_their_link)
{
	static const char *const untouched[] = { "links.pcie.bytes", "links.roce.bytes" };
	json_t *before = snapshot(), *after;
	void *memory[3];

	for (int device = 0; device < 3; device++)
		ASSERT_EQ(0, ferry_alloc(device, MIB, &memory[device]));
	ASSERT_EQ(0, ferry_copy(memory[1], memory[0], 1000));
	ASSERT_EQ(0, ferry_copy(memory[2], memory[0], MIB));
	after = snapshot();
	EXPECT_EQ(number(before, "links.sio.bytes") + 1000, number(after, "links.sio.bytes"));
	EXPECT_EQ(number(before, "links.hccs.bytes") + MIB, number(after, "links.hccs.bytes"));
	for (size_t i = 0; i < ARRAY_SIZE(untouched); i++) {
		EXPECT_LE(0, number(after, untouched[i]));
		EXPECT_EQ(number(before, untouched[i]), number(after, untouched[i]));
	}
}

TEST(shares_show_links_and_importers_but_no_key)
{
	char key[FERRY_KEY_TEXT_BYTES], piece[9] = "";
	void *memory, *import;
	json_t *share;

	ASSERT_EQ(0, ferry_alloc(0, MIB, &memory));
	ASSERT_EQ(0, ferry_export(memory, MIB, FERRY_SHARE_ANY_PROCESS, key));
	ASSERT_EQ(0, ferry_import(key, 1, 0, &import, NULL));
	ASSERT_EQ(0, ferry_share_set_link(key, FERRY_LINK_HCCS));

	share = entry_of(snapshot(), "shares", getpid());
	EXPECT_EQ(MIB, number(share, "bytes"));
	EXPECT_STREQ("hccs", text(share, "link"));
	EXPECT_EQ(getpid(), number(share, "importers.0.pid"));
	EXPECT_EQ(1, number(share, "importers.0.device"));
	EXPECT_STREQ("sio", text(share, "importers.0.link"));

	ASSERT_EQ(0, run("ferry-smi; ferry-smi --json"));
	EXPECT_NE(NULL, strstr(output, "on 1 (link SIO)"));
	for (int i = 0; i < 64; i += 8)
		EXPECT_EQ(NULL, strstr(output, memcpy(piece, key + i, 8)));
}

TEST(an_ordinary_user_sees_only_their_own)
{
	char key[FERRY_KEY_TEXT_BYTES];
	struct stat node;
	void *memory;
	json_t *state;

	ASSERT_EQ(0, ferry_alloc(0, MIB, &memory));
	ASSERT_EQ(0, ferry_export(memory, MIB, 0, key));
	ASSERT_NE(NULL, entry_of(snapshot(), "processes", getpid()));

	/* The checkout may be closed to that user. */
	ASSERT_EQ(0, stat("/dev/ferry", &node));
	ASSERT_EQ(0, chmod("/dev/ferry", 0666));
	EXPECT_EQ(0, run("cp \"$FERRY_SDK/bin/ferry-smi\" . && "
			 "setpriv --reuid %d --regid %d --clear-groups ./ferry-smi --json",
			 NOBODY, NOBODY));
	ASSERT_EQ(0, chmod("/dev/ferry", node.st_mode));
	state = json_loads(output, 0, NULL);
	ASSERT_TRUE(json_is_array(at(state, "processes")));
	EXPECT_EQ(NULL, entry_of(state, "processes", getpid()));
	EXPECT_EQ(NULL, entry_of(state, "shares", getpid()));
	EXPECT_EQ(0, number(state, "devices.0.bytes"));
}

TEST(the_topology_is_the_products)
{
	json_t *matrix;

	ASSERT_EQ(0, run("FERRY_DEVICES=3 ferry-smi topo"));
	EXPECT_STREQ("Device    0    1    2\n"
		     "0         X  SIO HCCS\n"
		     "1       SIO    X HCCS\n"
		     "2      HCCS HCCS    X\n",
		     output);

	ASSERT_EQ(0, run("FERRY_PRODUCT=A2-Box16 ferry-smi topo --json"));
	matrix = json_loads(output, 0, NULL);
	EXPECT_EQ(16, json_array_size(matrix));
	EXPECT_STREQ("hccs", text(matrix, "0.1"));
	EXPECT_STREQ("pcie", text(matrix, "1.9"));
	EXPECT_STREQ("roce", text(matrix, "1.8"));
}

TEST(waits_are_shown_from_outside)
{
	struct ferry_message message = { FERRY_RECEIVE, 0, NULL, 48 };
	ferry_stream_t stream;
	ferry_group_t group;
	char expected[32];

	ASSERT_EQ(0, run("ferry-smi waits"));
	EXPECT_STREQ("Nothing waits\n", output);

	ASSERT_EQ(0, ferry_alloc(0, 48, &message.address));
	ASSERT_EQ(0, ferry_stream_create(0, &stream));
	ASSERT_EQ(0, ferry_group_open("smi", 1, 0, -1, &group));
	ASSERT_EQ(0, ferry_group_exchange(group, &message, 1, stream));
	ASSERT_EQ(-ETIME, ferry_stream_synchronize(stream, 1));

	ASSERT_EQ(0, run("ferry-smi waits"));
	snprintf(expected, sizeof(expected), "pid %d,", getpid());
	EXPECT_NE(NULL, strstr(output, expected));
	EXPECT_NE(NULL, strstr(output, "ferry_group_exchange"));
	EXPECT_NE(NULL, strstr(output, "48 bytes"));
}

TEST(traces_are_merged)
{
	json_t *merged;

	ASSERT_EQ(0, run("echo '{\"traceEvents\":[{\"pid\":1,\"ts\":123456789012.345}]}' >a.json; "
			 "echo '[{\"pid\":2},{\"pid\":3}]' >b.json; "
			 "ferry-smi trace merge -o all.json a.json b.json && cat all.json"));
	merged = json_loads(output, 0, NULL);
	EXPECT_EQ(3, json_array_size(at(merged, "traceEvents")));
	EXPECT_EQ(3, number(merged, "traceEvents.2.pid"));
	EXPECT_TRUE(json_real_value(at(merged, "traceEvents.0.ts")) == 123456789012.345);

	EXPECT_EQ(0, run("iconv -t UTF-16 b.json | ferry-smi trace merge /dev/stdin"));
	EXPECT_NE(NULL, strstr(output, "{\"pid\":3}"));

	/* A bad input is named, and the output keeps what it had. */
	EXPECT_EQ(1,
		  run("printf '[\\n{' >c.json; ferry-smi trace merge -o all.json a.json c.json"));
	EXPECT_NE(NULL, strstr(output, "c.json, line 2"));
	EXPECT_EQ(1, run("echo {} >c.json; ferry-smi trace merge -o all.json c.json"));
	EXPECT_NE(NULL, strstr(output, "c.json is not a trace"));
	EXPECT_EQ(1, run("ferry-smi trace merge -o all.json absent.json"));
	EXPECT_NE(NULL, strstr(output, "absent.json: No such file"));
	ASSERT_EQ(0, run("cat all.json"));
	EXPECT_TRUE(json_equal(merged, json_loads(output, 0, NULL)));
}

TEST(mistakes_are_named)
{
	EXPECT_EQ(2, run("ferry-smi wait"));
	EXPECT_NE(NULL, strstr(output, "unknown command: wait"));
	EXPECT_EQ(2, run("ferry-smi trace merge"));
	EXPECT_EQ(2, run("ferry-smi --jsno"));
	EXPECT_EQ(1, run("FERRY_PRODUCT=a4 ferry-smi"));
	EXPECT_NE(NULL, strstr(output, "a2-box16"));
	EXPECT_EQ(1, run("ferry-smi >/dev/full"));
	EXPECT_NE(NULL, strstr(output, "No space left"));
}

TEST(a_jobs_trace_is_left_alone)
{
	ASSERT_EQ(0, run("echo kept >job.json; export FERRY_TRACE=$PWD/job.json; "
			 "ferry-smi waits >/dev/null && ferry-smi >/dev/null && cat job.json"));
	EXPECT_STREQ("kept\n", output);
}

/* The second event has an escape, a number, a word and a character of two bytes to be cut in. */
TEST(whole_events_of_a_cut_trace_are_kept)
{
	static const char first[] = "{\"traceEvents\":[\n{\"pid\":1}";
	static const char rest[] = ",\n{\"a\":\"\\n\xc3\xa9\",\"t\":-1.5,\"b\":true}\n]}";
	size_t whole = strchr(rest, '}') + 1 - rest;
	char path[4096];

	for (size_t length = 0; length < strlen(rest); length++) {
		FILE *file;

		snprintf(path, sizeof(path), "%s/cut%02zu.json", getenv("FERRY_SCRATCH"), length);
		file = fopen(path, "w");
		ASSERT_NE(NULL, file);
		fprintf(file, "%s%.*s", first, (int)length, rest);
		if (length % 2)
			fputc('\0', file);
		fclose(file);
	}
	ASSERT_EQ(0, run("ferry-smi trace merge -o all.json cut*.json")) TH_LOG("%s", output);
	EXPECT_NE(NULL, strstr(output, "cut05.json is cut short; its 1 whole events are kept"));
	ASSERT_EQ(0, run("cat all.json; rm cut*.json"));
	EXPECT_EQ(2 * strlen(rest) - whole,
		  json_array_size(at(json_loads(output, 0, NULL), "traceEvents")));
	/* Damage before the end is no cut. */
	EXPECT_EQ(1, run("echo '[{},x,{}]' | ferry-smi trace merge /dev/stdin"));
}

TEST(a_device_shows_the_size_that_its_job_gave_it)
{
	json_t *state;
	void *memory;

	setenv("FERRY_DEVICE_MEMORY", "16M", 1);
	ASSERT_EQ(0, ferry_alloc(2, MIB, &memory));
	unsetenv("FERRY_DEVICE_MEMORY");
	state = snapshot();
	EXPECT_EQ(16 * MIB, number(state, "devices.2.total_bytes"));
	EXPECT_EQ(MIB, number(state, "devices.2.used_bytes"));
	EXPECT_EQ(15 * MIB, number(state, "devices.2.free_bytes"));
	EXPECT_EQ(64LL << 30, number(state, "devices.0.total_bytes"));
	ASSERT_EQ(0, run("ferry-smi"));
	EXPECT_NE(NULL, strstr(output, "15.0 MiB     16.0 MiB\n"));
}

static void expect_guard(struct __test_metadata *_metadata, bool available)
{
	json_t *state = snapshot();

	EXPECT_EQ(json_boolean(available), at(state, "guard.available"));
	EXPECT_EQ(available, json_is_null(at(state, "guard.warning")));
	EXPECT_EQ(available, !strstr(text(state, "guard.warning"), "crash with a card"));

	ASSERT_EQ(0, run("ferry-smi"));
	EXPECT_EQ(available, !strstr(output, "\nThe guard on device memory is off"));
	EXPECT_EQ(available, !strstr(output, "will work here, and crash with a card.\n"));
}

TEST(the_guard_is_available_where_the_machine_has_keys)
{
	int key = pkey_alloc(0, 0);
	bool has_keys = key >= 0 && !pkey_set(key, 0);

	expect_guard(_metadata, has_keys);
	setenv("FERRY_HOST_ACCESS", "1", 1);
	expect_guard(_metadata, has_keys);
}

/* The filter answers as the kernel does on a CPU without keys, and ferry-smi inherits it. */
TEST(the_guard_is_said_to_be_off_without_keys)
{
	struct sock_filter filter[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_pkey_alloc, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | ENOSPC),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};
	const struct sock_fprog program = { ARRAY_SIZE(filter), filter };

	ASSERT_EQ(0, prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
	ASSERT_EQ(0, prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program));
	expect_guard(_metadata, false);
}

TEST_HARNESS_MAIN
