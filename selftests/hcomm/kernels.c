// SPDX-License-Identifier: GPL-2.0-only
/* AI CPU kernels. */
#include <libgen.h>
#include <limits.h>
#include <sys/stat.h>

#include "helpers.h"
#include "party.h"
#include "test_kernels.h"

#define BYTES 4096
#define KERNEL(name, function, library)                                    \
	"\"" name "\": { \"opInfo\": { \"opKernelLib\": \"AICPUKernel\", " \
	"\"kernelSo\": \"" library "\", \"functionName\": \"" function "\" } }"

static const char description[] = "{" KERNEL("Swap", "swap_kernel", "libop.so") "," KERNEL(
	"Digit", "digit_kernel",
	"libop.so") "," KERNEL("Fault", "fault_kernel",
			       "libop.so") "," KERNEL("NoSymbol", "absent_kernel",
						      "libop.so") "," KERNEL("NoLibrary",
									     "digit_kernel",
									     "libabsent_op.so") "}";

static const char *path_in(const char *folder, const char *name)
{
	static __thread char path[PATH_MAX];

	MUST(sprintf_s(path, sizeof(path), "%s/%s", folder, name) > 0);
	return path;
}

/* Lays out an installed operator, and loads its config/op.json. */
static aclError load(const char *text, int32_t mode, const char *library, aclrtBinHandle *binary)
{
	aclrtBinaryLoadOption option = { ACL_RT_BINARY_LOAD_OPT_CPU_KERNEL_MODE,
					 .value.cpuKernelMode = mode };
	char folder[PATH_MAX], program[PATH_MAX], built[PATH_MAX];
	FILE *file;

	OK(strcpy_s(folder, sizeof(folder),
		    path_in(getenv("FERRY_SCRATCH") ?: "/tmp", "opXXXXXX")));
	MUST(mkdtemp(folder) && realpath("/proc/self/exe", program));
	OK(strcpy_s(built, sizeof(built), path_in(dirname(program), "libtest_kernels.so")));
	OK(mkdir(path_in(folder, "config"), 0700));
	OK(mkdir(path_in(folder, "kernel"), 0700));
	OK(symlink(built, path_in(folder, library)));
	if (text) {
		file = fopen(path_in(folder, "config/op.json"), "w");
		MUST(file && fputs(text, file) >= 0 && !fclose(file));
	}
	return aclrtBinaryLoadFromFile(path_in(folder, "config/op.json"),
				       &(aclrtBinaryLoadOptions){ &option, 1 }, binary);
}

static aclrtFuncHandle get_kernel(const char *name)
{
	aclrtFuncHandle kernel;
	aclrtBinHandle binary;

	OK(load(description, 0, "kernel/libop.so", &binary));
	OK(aclrtBinaryGetFunction(binary, name, &kernel));
	return kernel;
}

static void launch(const struct party *rank, aclrtFuncHandle kernel, void *arguments, size_t size,
		   aclrtLaunchKernelAttr attribute)
{
	aclrtParamHandle parameter;
	aclrtArgsHandle list;

	OK(aclrtKernelArgsInit(kernel, &list));
	OK(aclrtKernelArgsAppend(list, arguments, size, &parameter));
	OK(aclrtKernelArgsFinalize(list));
	OK(aclrtLaunchKernelWithConfig(kernel, 1, rank->stream,
				       &(aclrtLaunchKernelCfg){ &attribute, 1 }, list, NULL));
}

static const aclrtLaunchKernelAttr patient = { ACL_RT_LAUNCH_KERNEL_ATTR_TIMEOUT,
					       .value.timeout = PATIENCE };

static struct swap_arguments prepare_swap(struct party *rank, uint32_t timeout)
{
	struct swap_arguments arguments = { .bytes = BYTES, .timeout = timeout };
	struct swap_context context = { .staging = rank->staging };
	void *memory;

	connect_ranks(rank);
	context.channel = rank->channels[!rank->id];
	context.remote = rank->remote[!rank->id];
	OK(HcclThreadAcquire(rank->comm, COMM_ENGINE_AICPU_TS, 1, 1, &context.thread));
	OK(HcclThreadExportToCommEngine(rank->comm, 1, &rank->thread, COMM_ENGINE_AICPU_TS,
					&context.stream_thread));
	OK(HcclEngineCtxCreate(rank->comm, "swap", COMM_ENGINE_AICPU, sizeof(context), &memory));
	upload(memory, &context, sizeof(context));
	OK(HcclGetCommName(rank->comm, arguments.comm));
	arguments.context = memory;
	arguments.input = device_memory(BYTES, 0);
	arguments.output = device_memory(BYTES, 0);
	return arguments;
}

static void queue_swap(const struct party *rank, aclrtFuncHandle kernel,
		       struct swap_arguments *arguments)
{
	struct swap_context context;

	download(&context, arguments->context, sizeof(context));
	OK(HcommThreadNotifyRecordOnThread(rank->thread, context.thread, 0));
	launch(rank, kernel, arguments, sizeof(*arguments), patient);
	OK(HcommThreadNotifyWaitOnThread(rank->thread, 0, PATIENCE));
}

RANKS_TEST(an_operator_calls_batch_mode_in_its_kernel, "a3", 2)
{
	struct swap_arguments arguments = prepare_swap(rank, PATIENCE);
	char *outputs = device_memory(3 * BYTES, 0);
	aclrtFuncHandle kernel = get_kernel("Swap");

	for (int round = 0; round < 3; round++) {
		OK(aclrtMemsetAsync((void *)arguments.input, BYTES, 10 * round + 1 + (int)rank->id,
				    BYTES, rank->stream));
		arguments.output = outputs + round * BYTES;
		queue_swap(rank, kernel, &arguments);
	}
	finish(rank);
	for (int round = 0; round < 3; round++)
		MUST(holds(outputs + round * BYTES, 10 * round + 1 + !rank->id, BYTES));
}

ONE_TEST(the_stream_tells_why_the_kernels_thread_failed, "a3", PROCESSES, 2)
{
	struct swap_arguments arguments = prepare_swap(rank, 1);

	if (rank->id == 1)
		return;
	queue_swap(rank, get_kernel("Swap"), &arguments);
	SYNC_FAILS(rank, "batch \"swap\": HcommChannelNotifyWaitOnThread item 2: EI0002",
		   "channel to rank 1");
}

ONE_TEST(kernels_run_in_stream_order_on_copied_arguments, "a3", BARE, 1)
{
	uint32_t *word = (uint32_t *)device_memory(sizeof(*word), 0xff), digit = 1, result;
	aclrtParamHandle first, second;
	aclrtFuncHandle kernel, again;
	aclrtBinHandle binary;
	aclrtArgsHandle list;
	struct gate gate;

	OK(load(description, 1, "config/op.so", &binary));
	OK(aclrtBinaryGetFunction(binary, "Digit", &kernel));
	OK(aclrtBinaryGetFunction(binary, "Digit", &again));
	MUST(again == kernel);
	OK(aclrtKernelArgsInit(kernel, &list));
	OK(aclrtKernelArgsAppend(list, &word, sizeof(word), &first));
	OK(aclrtKernelArgsAppend(list, &digit, sizeof(digit), &second));

	OK(gate_close(&gate, rank->stream));
	OK(aclrtMemsetAsync(word, sizeof(*word), 0, sizeof(*word), rank->stream));
	for (digit = 1; digit <= 3; digit++) {
		OK(aclrtKernelArgsParaUpdate(list, second, &digit, sizeof(digit)));
		OK(aclrtKernelArgsFinalize(list));
		OK(aclrtLaunchKernelWithConfig(kernel, digit, rank->stream, NULL, list, NULL));
	}
	/* Queued launches keep their code. */
	OK(aclrtBinaryUnLoad(binary));
	gate_open(&gate);
	finish(rank);
	download(&result, word, sizeof(result));
	GIVES(result, 122333);

	GIVES(aclrtKernelArgsFinalize(list), ACL_ERROR_RT_INVALID_HANDLE);
	GIVES(aclrtKernelArgsInit(kernel, &list), ACL_ERROR_RT_INVALID_HANDLE);
	GIVES(aclrtBinaryUnLoad(binary), ACL_ERROR_RT_INVALID_HANDLE);
}

static aclError run_fault(const struct party *rank, aclrtFuncHandle kernel,
			  struct fault_arguments arguments, aclrtLaunchKernelAttr attribute)
{
	launch(rank, kernel, &arguments, sizeof(arguments), attribute);
	return aclrtSynchronizeStream(rank->stream);
}

SOLO_TEST(a_kernel_that_fails_fails_its_stream_only_once, "a3")
{
	const aclrtLaunchKernelAttr brief = { ACL_RT_LAUNCH_KERNEL_ATTR_TIMEOUT_US,
					      .value.timeoutUs = { 50000, 0 } };
	aclrtFuncHandle kernel = get_kernel("Fault");
	char name[COMM_NAME_MAX_LENGTH];
	static sem_t block;

	OK(HcclGetCommName(rank->comm, name));
	FAILS(run_fault(rank, kernel, (struct fault_arguments){ name, .result = 7 }, patient),
	      ACL_ERROR_RT_AICPU_EXCEPTION, "kernel Fault returned 7");
	FAILS(run_fault(rank, kernel, (struct fault_arguments){ name, .start = "open" }, patient),
	      ACL_ERROR_RT_AICPU_EXCEPTION, "returned 0 while batch \"open\" is still open");
	OK(sem_init(&block, 0, 0));
	FAILS(run_fault(rank, kernel, (struct fault_arguments){ .block = &block }, brief),
	      ACL_ERROR_RT_AICPU_TIMEOUT, "0.05 s");
	OK(sem_post(&block));
	OK(run_fault(rank, kernel, (struct fault_arguments){ 0 }, patient));
}

ONE_TEST(bad_descriptions_name_their_fault, "a3", BARE, 1)
{
	aclrtFuncHandle kernel;
	aclrtBinHandle binary;

	FAILS(load(NULL, 0, "libop.so", &binary), ACL_ERROR_INVALID_FILE, "op.json",
	      "No such file");
	FAILS(load("{\n\"a\": ", 0, "libop.so", &binary), ACL_ERROR_PARSE_FILE, "op.json:2");
	FAILS(load("[]", 0, "libop.so", &binary), ACL_ERROR_PARSE_FILE, "describes no kernel");
	FAILS(load("{\"a\": 1}", 0, "libop.so", &binary), ACL_ERROR_PARSE_FILE, "functionName");
	GIVES(load(description, 2, "libop.so", &binary), ACL_ERROR_RT_PARAM_INVALID);
	FAILS(aclrtBinaryLoadFromFile("kernel.o", NULL, &binary), ACL_ERROR_RT_FEATURE_NOT_SUPPORT,
	      "device binaries");

	OK(load("\xef\xbb\xbf{\"a\": {\"opInfo\": {\"functionName\": \"f\", \"kernelSo\": \"libop.so\"}}}",
		0, "libop.so", &binary));
	OK(load(description, 0, "config/libop.so", &binary));
	FAILS(aclrtBinaryGetFunction(binary, "Other", &kernel), ACL_ERROR_RT_PARAM_INVALID,
	      "Other");
	FAILS(aclrtBinaryGetFunction(binary, "NoSymbol", &kernel), ACL_ERROR_INVALID_FILE,
	      "absent_kernel");
	FAILS(aclrtBinaryGetFunction(binary, "NoLibrary", &kernel), ACL_ERROR_INVALID_FILE,
	      "libabsent_op.so");
	GIVES(aclrtBinaryGetFunction(NULL, "Digit", &kernel), ACL_ERROR_INVALID_PARAM);
}

ONE_TEST(bad_launches_are_refused, "a3", BARE, 1)
{
	aclrtFuncHandle kernel = get_kernel("Fault"), other = get_kernel("Digit");
	aclrtLaunchKernelAttr attributes[] = { patient, patient };
	const aclError invalid = ACL_ERROR_RT_PARAM_INVALID;
	struct fault_arguments arguments = { 0 };
	aclrtArgsHandle list, newer;
	aclrtParamHandle parameter;

	FAILS(aclrtKernelArgsFinalize(NULL), ACL_ERROR_INVALID_PARAM, "argsHandle is NULL");
	OK(aclrtKernelArgsInit(kernel, &list));
	GIVES(aclrtKernelArgsAppend(list, &arguments, 0, &parameter), invalid);
	GIVES(aclrtKernelArgsAppend(list, &arguments, SIZE_MAX, &parameter), invalid);
	OK(aclrtKernelArgsAppend(list, &arguments, sizeof(arguments), &parameter));
	GIVES(aclrtKernelArgsParaUpdate(list, parameter, &arguments, 1), invalid);
	GIVES(aclrtKernelArgsParaUpdate(list, list, &arguments, sizeof(arguments)), invalid);
	FAILS(aclrtLaunchKernelWithConfig(kernel, 1, NULL, NULL, list, NULL), invalid, "Finalize");
	OK(aclrtKernelArgsFinalize(list));
	GIVES(aclrtKernelArgsAppend(list, &arguments, 1, &parameter), invalid);
	GIVES(aclrtLaunchKernelWithConfig(kernel, 0, NULL, NULL, list, NULL), invalid);
	FAILS(aclrtLaunchKernelWithConfig(other, 1, NULL, NULL, list, NULL), invalid, "not Digit");
	FAILS(aclrtLaunchKernelWithConfig(kernel, 1, NULL, &(aclrtLaunchKernelCfg){ attributes, 2 },
					  list, NULL),
	      invalid, "second timeout");

	for (int i = 1; i < 1024; i++)
		OK(aclrtKernelArgsInit(kernel, &newer));
	OK(aclrtLaunchKernelWithConfig(kernel, 1, rank->stream, NULL, list, NULL));
	OK(aclrtKernelArgsInit(kernel, &newer));
	FAILS(aclrtKernelArgsFinalize(list), ACL_ERROR_RT_INVALID_HANDLE, "latest 1024");
}

TEST_HARNESS_MAIN
