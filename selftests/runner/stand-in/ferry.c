// SPDX-License-Identifier: GPL-2.0-only
/* Takes the driver's place in tests of the runner. A letter written to it picks a fault. */
#include <linux/fs.h>
#include <linux/miscdevice.h>
#include <linux/module.h>
#include <linux/sched.h>
#include <linux/slab.h>
#include <linux/uaccess.h>

static void *nowhere;

static void write_after_free(void)
{
	char *object = kmalloc(64, GFP_KERNEL | __GFP_NOFAIL), *stale = object;

	OPTIMIZER_HIDE_VAR(stale);
	kfree(object);
	WRITE_ONCE(*stale, 0);
}

static void write_to_free_page(void)
{
	unsigned long page = __get_free_page(GFP_KERNEL | __GFP_NOFAIL);

	/* This CPU hands out next the page that it freed last. */
	preempt_disable();
	free_page(page);
	WRITE_ONCE(*(long *)page, 0);
	free_page(__get_free_page(GFP_ATOMIC));
	preempt_enable();
}

static ssize_t misbehave(struct file *file, const char __user *text, size_t size, loff_t *offset)
{
	char letter;

	if (get_user(letter, text))
		return -EFAULT;
	WARN(letter == 'w', "a warning on request\n");
	if (letter == 'o')
		WRITE_ONCE(*(int *)READ_ONCE(nowhere), 0);
	if (letter == 'f')
		write_after_free();
	if (letter == 'p')
		write_to_free_page();
	if (letter == 'h')
		schedule_timeout_uninterruptible(MAX_SCHEDULE_TIMEOUT);
	return size;
}

static const struct file_operations operations = {
	.owner = THIS_MODULE,
	.write = misbehave,
};

static struct miscdevice device = {
	.minor = MISC_DYNAMIC_MINOR,
	.name = "ferry",
	.fops = &operations,
};

module_misc_device(device);
MODULE_DESCRIPTION("Stand-in for Ferry's driver");
MODULE_VERSION("first");
MODULE_LICENSE("GPL");
