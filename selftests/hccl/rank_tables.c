// SPDX-License-Identifier: GPL-2.0-only
/* Communicators from rank tables. The tables here have ' for ", to be readable. */
#include <limits.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <signal.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <harness.h>

#include "capture.h"
#include "ranks.h"

#define HEAD "{'version':'1.0','status':'completed','server_count':'1',"
#define DEVICE(id, rank) "{'device_id':'" #id "','rank_id':'" #rank "'}"
#define SERVER(name, devices) "{'server_id':'" name "','device':[" devices "]}"
#define ONE_SERVER(devices) "'server_list':[" SERVER("node", devices) "]}"
#define PAIR ONE_SERVER(DEVICE(0, 0) "," DEVICE(1, 1))
#define INSTANCE(server, id, rank) \
	"{'server_id':'" server "','rank_id':'" #rank "','devices':[{'device_id':'" #id "'}]}"
#define GROUP(instances) "{'status':'completed','group_list':[{'instance_list':[" instances "]}]}"
#define NOBODY 65534

static char path[PATH_MAX];

static FILE *create_table(void)
{
	const char *folder = getenv("FERRY_SCRATCH");
	FILE *file;

	snprintf(path, sizeof(path), "%s/rank table %d.json", folder ?: "/tmp", getpid());
	file = fopen(path, "w");
	MUST(file);
	return file;
}

static void save(const char *text, bool utf16)
{
	FILE *file = create_table();

	if (utf16)
		fputs("\xff\xfe", file);
	for (; *text; text++) {
		fputc(*text == '\'' ? '"' : *text, file);
		if (utf16)
			fputc(0, file);
	}
	OK(fclose(file));
}

static HcclResult join(struct rank *rank, uint32_t id)
{
	HcclResult result = HcclCommInitClusterInfo(path, id, &rank->comm);

	unlink(path);
	return result;
}

static void join_and_check(struct rank *rank, const char *text, bool utf16)
{
	uint32_t size;

	save(text, utf16);
	OK(join(rank, rank->id));
	OK(HcclGetRankSize(rank->comm, &size));
	MUST_EQ(rank->size, size);
	check_ring(rank->comm, rank->stream);
	OK(HcclCommDestroy(rank->comm));
	rank->comm = NULL;
}

/* Rank 0 always reads the plain table, so the two meet only if both tables mean the same. */
TEST_RANKS(tables_as_people_save_them, .size = 2, .no_comm = true)
{
	static const char *const forms[] = {
		HEAD PAIR,
		"\xef\xbb\xbf" HEAD PAIR,
		"\r\n" HEAD "\r\n\t" PAIR "\r\n",
		"\r" HEAD "\r" PAIR "\n \n\n",
		"{'version':'1.0','status':'Completed','server_count':' 1'," PAIR,
		HEAD ONE_SERVER(DEVICE(1, 1) "," DEVICE(0, 0)),
		HEAD ONE_SERVER(DEVICE(00, 0) "," DEVICE(1, 01)),
		"{'server_count':1,'status':'completed','version':1.0," ONE_SERVER(
			"{'rank_id':0,'device_id':0},{'rank_id':1,'device_id':1.0}"),
		HEAD "'serial':123456789012345678901234567890,'note':{'by':'\xc3\xa9'}," ONE_SERVER(
			DEVICE(0, 0) ",{'device_id':'1','rank_id':'1','device_ip':'','x':null}"),
		"{'version':'1.2','status':'completed','super_pod_list':[{'super_pod_id':'0',"
		"'server_list':[{'server_id':'node'}]}]," PAIR,
		"{'board_id':'0x002f','status':'completed','group_count':'1','group_list':[{"
		"'group_name':'','device_num':'2','server_num':'1','instance_count':'2',"
		"'instance_list':[" INSTANCE("node", 1, 1) "," INSTANCE("node", 0, 0) "]}]}",
		GROUP("{'server_id':'node','devices':[{'device_id':0},{'device_id':1}]}"),
	};

	for (size_t i = 0; i < COUNT_OF(forms); i++)
		join_and_check(rank, forms[rank->id ? i : 0], false);
	join_and_check(rank, HEAD PAIR, rank->id);
}

TEST_RANKS(version_2, .size = 2, .no_comm = true)
{
	join_and_check(rank,
		       "{'version':'2.0','status':'completed','rank_count':2,'rank_list':["
		       "{'rank_id':1,'device_id':1,'local_id':1,'level_list':[{'net_layer':0}]},"
		       "{'rank_id':0,'device_id':0,'local_id':0,'level_list':[]}]}",
		       false);
}

TEST_RANKS(instances_of_two_servers_talk_over_roce, .size = 2, .no_comm = true)
{
	uint64_t before = link_bytes(FERRY_LINK_ROCE);

	join_and_check(rank, GROUP(INSTANCE("left", 0, 0) "," INSTANCE("right", 1, 1)), false);
	meet(rank);
	MUST_EQ(2 * RING_BYTES, link_bytes(FERRY_LINK_ROCE) - before);
}

TEST_RANKS(ranks_of_two_servers_talk_over_roce, .size = 2, .no_comm = true)
{
	uint64_t before = link_bytes(FERRY_LINK_ROCE);

	join_and_check(rank,
		       "{'version':'1.0','status':'completed','server_count':'2','server_list':"
		       "[" SERVER("left", DEVICE(0, 0)) "," SERVER("right", DEVICE(1, 1)) "]}",
		       false);
	meet(rank);
	MUST_EQ(2 * RING_BYTES, link_bytes(FERRY_LINK_ROCE) - before);
}

/* From here on, making a socket kills the process, in whichever thread. */
static void forbid_sockets(void)
{
	struct sock_filter filter[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_socket, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};
	const struct sock_fprog program = { COUNT_OF(filter), filter };

	OK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
	OK(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_TSYNC, &program));
}

TEST_RANKS(no_listed_address_is_contacted, .size = 2, .no_comm = true)
{
	forbid_sockets();
	join_and_check(rank,
		       "{'version':'1.2','status':'completed','server_list':["
		       "{'server_id':'127.0.0.1','host_ip':'127.0.0.1','device':[{'device_id':0,"
		       "'rank_id':0,'device_ip':'127.0.0.2','device_port':16667}]},"
		       "{'server_id':'localhost','host_ip':'127.0.0.3','device':[{'device_id':1,"
		       "'rank_id':1,'device_ip':'127.0.0.4','host_port':16666}]}]}",
		       false);
}

TEST_RANKS(a_bad_table_is_told_by_line_or_key, .size = 1, .no_comm = true)
{
	static const char *const cases[][3] = {
		{ "", "EI0004", "line 1" },
		{ HEAD "\n\n'server_list':[,]}", "EI0004", "line 3" },
		{ HEAD "\n'status':'completed'," PAIR, "EI0004", "line 2" },
		{ "// two ranks\n" HEAD PAIR, "EI0004", "line 1" },
		{ "{'version':'2.0','rank_count':\nNaN}", "EI0004", "line 2" },
		{ "[]", "EI0014", "not an object" },
		{ "{'version':'1.0','status':'initializing'}", "EI0014",
		  "status is \"initializing\"" },
		{ "{'version':'3.0','status':'completed'}", "EI0014", "version is \"3.0\"" },
		{ "{'status':'completed'}", "EI0014", "version is missing" },
		{ "{'version':'1.0','status':'completed'," PAIR, "EI0014",
		  "server_count is missing" },
		{ "{'version':'1.2','status':'completed','server_count':2," PAIR, "EI0014",
		  "server_count is 2" },
		{ HEAD "'server_list':[]}", "EI0014", "server_list is []" },
		{ HEAD "'server_list':[7]}", "EI0014", "server_list[0].server_id is missing" },
		{ HEAD ONE_SERVER(""), "EI0014", "server_list[0].device is []" },
		{ HEAD ONE_SERVER("{'rank_id':0}"), "EI0014", "device[0].device_id is missing" },
		{ HEAD ONE_SERVER(DEVICE(0, 0) "," DEVICE(1, 0)), "EI0014",
		  "device[1].rank_id is 0" },
		{ HEAD ONE_SERVER(DEVICE(0, 0) "," DEVICE(1, 2)), "EI0014",
		  "device[1].rank_id is 2" },
		{ HEAD ONE_SERVER(DEVICE(0, -1)), "EI0014", "rank_id is \"-1\"" },
		{ HEAD ONE_SERVER(DEVICE(0, 0.5)), "EI0014", "rank_id is \"0.5\"" },
		{ HEAD ONE_SERVER(DEVICE(0, 4294967296)), "EI0014", "rank_id is \"4294967296\"" },
		{ HEAD ONE_SERVER(DEVICE(first, 0)), "EI0014", "device_id is \"first\"" },
		{ "{'version':'2.0','status':'completed','rank_count':2,'rank_list':[{}]}",
		  "EI0014", "rank_count is 2" },
		{ GROUP(""), "EI0014", "group_list[0].instance_list is []" },
		{ "{'status':'completed','group_count':2,'group_list':[{}]}", "EI0014",
		  "group_count is 2" },
		{ "{'status':'completed','group_list':[{'instance_count':2,'instance_list':[{}]}]}",
		  "EI0014", "group_list[0].instance_count is 2" },
		{ GROUP(INSTANCE("a", 0, 0) "," INSTANCE("a", 1, 0)), "EI0014",
		  "instance_list[1].rank_id is 0" },
		{ GROUP(INSTANCE("a", 0, 0) ",{'server_id':'a','devices':[{}]}"), "EI0014",
		  "instance_list[1].rank_id is missing" },
		{ GROUP("{'server_id':'a','rank_id':0,'devices':[{},{}]}"), "EI0014",
		  "devices has 2 entries" },
		{ GROUP(INSTANCE("a", x, 0)), "EI0014", "instance_list[0].devices[0].device_id" },
	};

	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		save(cases[i][0], false);
		MUST_EQ(HCCL_E_PARA, join(rank, 0));
		SAID(path, cases[i][1], cases[i][2]);
	}
	save(HEAD PAIR, false);
	MUST_EQ(HCCL_E_PARA, join(rank, 2));
	SAID("EI0014", "rank_id is 2");
}

#define WITH_ADDRESS(address) "{'device_id':1,'rank_id':1,'device_ip':" address "}"

/* Rank 0 is on device 0, and rank 1 on device 1. A table whose warning is "" draws none. */
static const struct doubtful_table {
	const char *text;
	const char *warning;
	HcclResult strict;
} doubtful_tables[] = {
	{ HEAD ONE_SERVER(DEVICE(0, 0) "," WITH_ADDRESS("'192.168.1.8'")), "", HCCL_SUCCESS },
	{ HEAD ONE_SERVER(DEVICE(0, 0) "," WITH_ADDRESS("'fe80::1'")), "", HCCL_SUCCESS },
	{ GROUP(INSTANCE("a", 0, 0) "," INSTANCE("a", 1, 1)), "", HCCL_SUCCESS },
	{ HEAD ONE_SERVER(DEVICE(0, 0) "," DEVICE(0, 1)),
	  "device[1].device_id is 0, which an earlier", HCCL_E_PARA },
	{ GROUP(INSTANCE("a", 0, 0) "," INSTANCE("a", 0, 1)),
	  "instance_list[1].devices[0].device_id is 0, which", HCCL_E_PARA },
	{ "{'version':'1.2','status':'completed','server_list':[" SERVER(
		  "a", DEVICE(0, 0)) "," SERVER("a", DEVICE(1, 1)) "]}",
	  "server_list[1].server_id is that of", HCCL_E_PARA },
	{ HEAD ONE_SERVER(DEVICE(0, 0) "," WITH_ADDRESS("'192.168.1.256'")),
	  "device[1].device_ip is \"192.168.1.256\"", HCCL_E_PARA },
	{ HEAD ONE_SERVER(DEVICE(0, 0) "," WITH_ADDRESS("7")), "device[1].device_ip is 7",
	  HCCL_E_PARA },
	{ HEAD "'server_list':[{'server_id':'a','host_ip':'x.x.x.x','device':[" DEVICE(
		  0, 0) "," DEVICE(1, 1) "]}]}",
	  "server_list[0].host_ip", HCCL_E_PARA },
	{ HEAD ONE_SERVER(DEVICE(1, 0) "," DEVICE(0, 1)), "is on device", HCCL_E_UNAVAIL },
};

static void join_doubtful_tables(struct rank *rank)
{
	bool strict = *getenv("FERRY_STRICT") == '1';
	struct capture capture;

	for (size_t i = 0; i < COUNT_OF(doubtful_tables); i++) {
		const struct doubtful_table *table = &doubtful_tables[i];
		HcclResult result;

		save(table->text, false);
		capture_begin(&capture);
		result = join(rank, rank->id);
		capture_end(&capture);
		MUST_EQ(strict ? table->strict : HCCL_SUCCESS, result);
		MUST(*table->warning ? !!strstr(capture.text, table->warning) : !*capture.text);
		if (!result)
			OK(HcclCommDestroy(rank->comm));
		rank->comm = NULL;
		meet(rank);
	}
}

TEST(what_a_card_refuses_warns_or_fails_if_strict)
{
	setenv("FERRY_STRICT", "0", 1);
	ASSERT_TRUE(RUN(join_doubtful_tables, .size = 2, .no_comm = true));
	setenv("FERRY_STRICT", "1", 1);
	ASSERT_TRUE(RUN(join_doubtful_tables, .size = 2, .no_comm = true));
}

TEST_RANKS(what_is_no_table_is_refused_at_once, .size = 1, .no_comm = true)
{
	FILE *file = create_table();

	for (int depth = 0; depth < 100000; depth++)
		fputc('[', file);
	OK(fclose(file));
	MUST_EQ(HCCL_E_PARA, join(rank, 0));
	SAID("EI0004", "depth");

	save(HEAD PAIR, false);
	OK(truncate(path, (16 << 20) + 1));
	MUST_EQ(HCCL_E_PARA, join(rank, 0));
	SAID("EI0004", "16 MiB");

	OK(mkfifo(path, 0600));
	MUST_EQ(HCCL_E_PARA, join(rank, 0));
	SAID("EI0004", "not a regular file");
	MUST_EQ(HCCL_E_PARA, join(rank, 0));
	SAID("EI0004", "No such file");
	MUST_EQ(HCCL_E_PTR, HcclCommInitClusterInfo(NULL, 0, &rank->comm));
	MUST_EQ(HCCL_E_PTR, HcclCommInitClusterInfo(path, 0, NULL));
	MUST_EQ(HCCL_E_PTR, HcclCommInitClusterInfoConfig(path, 0, NULL, &rank->comm));
}

TEST_RANKS(a_second_use_needs_another_name, .size = 2, .no_comm = true)
{
	HcclCommConfig config;
	HcclComm second;

	save(HEAD PAIR, false);
	OK(HcclCommInitClusterInfo(path, rank->id, &rank->comm));
	MUST_EQ(HCCL_E_PARA, HcclCommInitClusterInfo(path, rank->id, &second));
	SAID("already");
	HcclCommConfigInit(&config);
	strcpy(config.hcclCommName, "second");
	OK(HcclCommInitClusterInfoConfig(path, rank->id, &config, &second));
	OK(unlink(path));
	check_ring(second, rank->stream);
	OK(HcclCommDestroy(second));
}

/* Of two pairs, the first end of one and the second of the other join first. None waits yet. */
static void join_crosswise(struct rank *rank, uint32_t id)
{
	static const uint32_t order[] = { 0, 3, 2, 1 };

	for (uint32_t turn = 0; turn < 4; turn++) {
		if (order[turn] == rank->id) {
			OK(HcclGroupStart());
			OK(HcclCommInitClusterInfo(path, id, &rank->comm));
		}
		meet(rank);
	}
	OK(HcclGroupEnd());
}

/* A change of user clears the signal that ends a rank with its test. */
static void act_as(uid_t user)
{
	OK(seteuid(user));
	OK(prctl(PR_SET_PDEATHSIG, SIGKILL));
}

/* Ranks 0 and 1 of the job are root's pair, and 2 and 3 another user's. */
TEST_RANKS(two_users_never_meet, .size = 4, .no_comm = true)
{
	char *buffer;

	OK(aclrtSetDevice(rank->id % 2));
	OK(aclrtCreateStream(&rank->stream));
	buffer = device_pattern(64, rank->id + 1);
	save(HEAD PAIR, false);
	OK(chmod(path, 0644));
	act_as(rank->id < 2 ? 0 : NOBODY);
	join_crosswise(rank, rank->id % 2);
	act_as(0);
	OK(unlink(path));
	OK(HcclBroadcast(buffer, 64, HCCL_DATA_TYPE_UINT8, 0, rank->comm, rank->stream));
	OK(aclrtSynchronizeStream(rank->stream));
	MUST(holds_pattern(buffer, 64, rank->id < 2 ? 1 : 3));
}

/* In a group the rank has joined, and does not yet wait for the other. */
static void join_and_crash(struct rank *rank)
{
	save(HEAD PAIR, false);
	OK(HcclGroupStart());
	OK(join(rank, 0));
	raise(SIGKILL);
}

static void run_pair(struct rank *rank)
{
	join_and_check(rank, HEAD PAIR, false);
}

TEST(a_table_works_again_after_a_crash)
{
	ASSERT_TRUE(RUN(join_and_crash, .size = 1, .no_comm = true, .one_is_killed = true));
	ASSERT_TRUE(RUN(run_pair, .size = 2, .no_comm = true));
}

/* Ranks 0 and 2 are one job, and 1 and 3 another. Each message says whose it is. */
static void run_two_jobs(struct rank *rank)
{
	uint32_t job = rank->id % 2, id = rank->id / 2;
	HcclSendRecvItem items[2];
	char *in;

	OK(aclrtSetDevice((int)id));
	OK(aclrtCreateStream(&rank->stream));
	in = device_pattern(RING_BYTES, 0);
	items[0] = send_item(device_pattern(RING_BYTES, 1 + job), RING_BYTES, !id);
	items[1] = receive_item(in, RING_BYTES, !id);
	save(HEAD PAIR, false);
	join_crosswise(rank, id);
	OK(unlink(path));
	OK(HcclBatchSendRecv(items, 2, rank->comm, rank->stream));
	OK(aclrtSynchronizeStream(rank->stream));
	MUST(holds_pattern(in, RING_BYTES, 1 + job));
}

/* The library reads its variables once, and anew in a child. */
static void in_child_of_job(struct rank *rank, const char *job, void (*body)(struct rank *rank))
{
	pid_t child = fork();
	int status;

	if (!child) {
		OK(setenv("FERRY_JOB", job, 1));
		body(rank);
		_exit(0);
	}
	MUST(waitpid(child, &status, 0) == child && !status);
}

static int networks[2];

static void run_in_containers(struct rank *rank)
{
	OK(setns(networks[rank->id % 2], CLONE_NEWNET));
	run_two_jobs(rank);
}

static void run_under_names(struct rank *rank)
{
	OK(unshare(CLONE_NEWNET));
	in_child_of_job(rank, rank->id % 2 ? "odd" : "even", run_two_jobs);
}

TEST(two_containers_with_one_table_never_meet)
{
	for (int i = 0; i < 2; i++) {
		ASSERT_EQ(0, unshare(CLONE_NEWNET));
		networks[i] = open("/proc/self/ns/net", O_RDONLY);
	}
	ASSERT_TRUE(RUN(run_in_containers, .size = 4, .no_comm = true));
}

TEST(a_jobs_name_joins_containers_and_parts_jobs)
{
	ASSERT_TRUE(RUN(run_under_names, .size = 4, .no_comm = true));
}

TEST_RANKS(root_info_reaches_across_containers, .size = 2, .no_comm = true)
{
	OK(unshare(CLONE_NEWNET));
	OK(HcclCommInitRootInfo(2, rank->root_info, rank->id, &rank->comm));
	check_ring(rank->comm, rank->stream);
}

/* LXC and systemd-nspawn give each container a boot id of its own. */
TEST_RANKS(a_boot_id_of_its_own_makes_no_container_another_host, .size = 2, .no_comm = true)
{
	if (rank->id) {
		OK(unshare(CLONE_NEWNS));
		OK(mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL));
		OK(mount("/proc/sys/kernel/random/uuid", "/proc/sys/kernel/random/boot_id", NULL,
			 MS_BIND, NULL));
	}
	OK(HcclCommInitRootInfo(2, rank->root_info, rank->id, &rank->comm));
	check_ring(rank->comm, rank->stream);
}

static void wait_in_vain(struct rank *rank)
{
	struct capture capture;

	OK(unshare(CLONE_NEWNET));
	save(HEAD PAIR, false);
	capture_begin(&capture);
	MUST_EQ(HCCL_E_TIMEOUT, join(rank, rank->id));
	capture_end(&capture);
	SAID("did not join", "another container", "FERRY_JOB=name");
	MUST(strstr(capture.text, "\n  ranks in another container"));
}

TEST(a_rank_that_waits_for_another_container_is_told_what_to_set)
{
	setenv("HCCL_CONNECT_TIMEOUT", "1", 1);
	setenv("FERRY_STALL", "0.1", 1);
	ASSERT_TRUE(RUN(wait_in_vain, .size = 2, .no_comm = true));
}

TEST_HARNESS_MAIN
