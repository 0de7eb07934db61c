// SPDX-License-Identifier: MIT
/*
 * Keeps an emulated guest alive while its kernel patches itself.
 *
 * To switch a static key or a tracepoint, the kernel puts a breakpoint on the
 * instruction, rewrites the rest of it, and replaces the breakpoint. If another
 * CPU is translating that code just then, QEMU can miss the last write and keep
 * the breakpoint. The kernel no longer expects it, and dies with "Oops: int3".
 */
#include <linux/ftrace.h>
#include <linux/kdebug.h>
#include <linux/module.h>
#include <linux/notifier.h>
#include <asm/special_insns.h>
#include <asm/text-patching.h>

/* QEMU drops its translation of a byte that is written to, even with the same value. */
static void touch_code(u8 *code)
{
	unsigned long cr0 = read_cr0();

	/* Interrupts are off. The lock keeps this from undoing another CPU's next patch. */
	asm volatile("mov %[writable], %%cr0; lock orb $0, %[code]; mov %[cr0], %%cr0"
		     : [code] "+m" (*code)
		     : [writable] "r" (cr0 & ~X86_CR0_WP), [cr0] "r" (cr0)
		     : "cc", "memory");
}

/* Whether the trap came from a breakpoint that is gone. If so, it will not come again. */
static bool drop_stale_breakpoint(struct pt_regs *regs)
{
	u8 *code = (u8 *)regs->ip - INT3_INSN_SIZE;

	if (user_mode(regs) || READ_ONCE(*code) == INT3_INSN_OPCODE)
		return false;
	touch_code(code);
	return true;
}

static int on_trap(struct notifier_block *block, unsigned long kind, void *data)
{
	struct pt_regs *regs = ((struct die_args *)data)->regs;

	if (kind != DIE_INT3 || !drop_stale_breakpoint(regs))
		return NOTIFY_DONE;
	regs->ip -= INT3_INSN_SIZE;
	return NOTIFY_STOP;
}

static struct notifier_block notifier = { .notifier_call = on_trap };

/* Up to Linux 6.1, kprobes takes such a trap first and runs the instruction again, for ever. */
#if defined(CONFIG_KPROBES) && defined(CONFIG_DYNAMIC_FTRACE_WITH_REGS)
#ifndef CONFIG_HAVE_DYNAMIC_FTRACE_WITH_ARGS
#define ftrace_regs pt_regs
#define ftrace_get_regs(call) (call)
#endif

static void notrace before_kprobes(unsigned long ip, unsigned long parent_ip,
				   struct ftrace_ops *ops, struct ftrace_regs *call)
{
	drop_stale_breakpoint((struct pt_regs *)regs_get_kernel_argument(ftrace_get_regs(call), 0));
}

static int __init watch_kprobes(void)
{
	static struct ftrace_ops ops = { .func = before_kprobes, .flags = FTRACE_OPS_FL_SAVE_REGS };
	char name[] = "kprobe_int3_handler";

	return ftrace_set_filter(&ops, name, strlen(name), 1) ?: register_ftrace_function(&ops);
}
#else
static int __init watch_kprobes(void)
{
	return 0;
}
#endif

static int __init retranslate_init(void)
{
	if (!strstr(boot_cpu_data.x86_model_id, "QEMU TCG"))
		return -ENODEV;
	if (watch_kprobes())
		pr_warn("retranslate: cannot trace kprobes, so patching code may hang this guest\n");
	return register_die_notifier(&notifier);
}
module_init(retranslate_init);

MODULE_DESCRIPTION("Recovery from QEMU's stale translations of patched code");
MODULE_LICENSE("Dual MIT/GPL");
