// SPDX-License-Identifier: GPL-2.0-only
/* The module and its device node: opening and closing files, and dispatching their calls. */

#include <linux/cred.h>
#include <linux/fs.h>
#include <linux/miscdevice.h>
#include <linux/module.h>
#include <linux/nospec.h>
#include <linux/sched/signal.h>
#include <linux/uaccess.h>

#include "buffer.h"
#include "counter.h"
#include "engine.h"
#include "group.h"
#include "io.h"
#include "mailbox.h"
#include "port.h"

#define CREATE_TRACE_POINTS
#include "trace.h"

struct workqueue_struct *ferry_workqueue;

static DEFINE_SPINLOCK(clients_lock);
static LIST_HEAD(clients);

union ferry_args {
	struct {
		u32 size;
		u32 flags;
	} header;
	struct ferry_info info;
	struct ferry_destroy destroy;
	struct ferry_buffer_alloc buffer_alloc;
	struct ferry_buffer_pin buffer_pin;
	struct ferry_buffer_join buffer_join;
	struct ferry_buffer_copy buffer_copy;
	struct ferry_buffer_export buffer_export;
	struct ferry_counter_create counter_create;
	struct ferry_counter_signal counter_signal;
	struct ferry_counter_wait counter_wait;
	struct ferry_queue_create queue_create;
	struct ferry_queue_submit queue_submit;
	struct ferry_queue_wait queue_wait;
	struct ferry_queue_error queue_error;
	struct ferry_queue_collect queue_collect;
	struct ferry_queue_control queue_control;
	struct ferry_group_join group_join;
	struct ferry_group_wait group_wait;
	struct ferry_file_register file_register;
	struct ferry_share_create share_create;
	struct ferry_share_config share_config;
	struct ferry_share_import share_import;
	struct ferry_peer_access peer_access;
	struct ferry_link_config link_config;
	struct ferry_stats stats;
	struct ferry_list list;
	struct ferry_device_config device_config;
	struct ferry_port_create port_create;
	struct ferry_port_take port_take;
	struct ferry_port_finish port_finish;
	struct ferry_mailbox_open mailbox_open;
	struct ferry_mailbox_withdraw mailbox_withdraw;
};

struct ferry_ioctl {
	int (*handler)(struct ferry_call *call);
	u16 size;
	/* The size of the struct's first version. */
	u16 min_size;
	bool replies;
	u32 flags;
};

#define IOCTL(number, name, last, has_reply, known_flags)			\
	[_IOC_NR(FERRY_IOCTL_##number)] = {					\
		.handler = ferry_ioctl_##name,					\
		.size = sizeof_field(union ferry_args, name),			\
		.min_size = offsetofend(struct ferry_##name, last),		\
		.replies = (has_reply),						\
		.flags = (known_flags),						\
	}

static const struct ferry_ioctl ioctls[] = {
	IOCTL(INFO, info, out_memory_available, true, 0),
	IOCTL(DESTROY, destroy, reserved, false, 0),
	IOCTL(BUFFER_ALLOC, buffer_alloc, out_handle, true, 0),
	IOCTL(BUFFER_PIN, buffer_pin, reserved, true, FERRY_PIN_READ_ONLY),
	IOCTL(BUFFER_JOIN, buffer_join, out_handle, true, 0),
	IOCTL(BUFFER_COPY, buffer_copy, length, false, FERRY_COPY_TO_BUFFER),
	IOCTL(BUFFER_EXPORT, buffer_export, out_fd, true, 0),
	IOCTL(COUNTER_CREATE, counter_create, reserved, true, 0),
	IOCTL(COUNTER_SIGNAL, counter_signal, reserved, false, 0),
	IOCTL(COUNTER_WAIT, counter_wait, reserved, true,
	      FERRY_COUNTER_CONSUME | FERRY_COUNTER_LOCAL),
	IOCTL(QUEUE_CREATE, queue_create, out_handle, true, 0),
	IOCTL(QUEUE_SUBMIT, queue_submit, reserved, true, 0),
	IOCTL(QUEUE_WAIT, queue_wait, deadline_ns, false, 0),
	IOCTL(QUEUE_ERROR, queue_error, out_op, true, 0),
	IOCTL(QUEUE_COLLECT, queue_collect, out_count, true, 0),
	IOCTL(QUEUE_CONTROL, queue_control, action, false, 0),
	IOCTL(GROUP_JOIN, group_join, reserved, true, FERRY_GROUP_PRIVATE),
	IOCTL(GROUP_WAIT, group_wait, deadline_ns, false, 0),
	IOCTL(FILE_REGISTER, file_register, out_handle, true, 0),
	IOCTL(SHARE_CREATE, share_create, reserved, true,
	      FERRY_SHARE_REVOCABLE | FERRY_SHARE_ANY_PROCESS | FERRY_SHARE_PEER_ACCESS |
	      FERRY_SHARE_SHORT_KEY),
	IOCTL(SHARE_CONFIG, share_config, link, false, FERRY_SHARE_IF_UNUSED),
	IOCTL(SHARE_IMPORT, share_import, out_mappable, true,
	      FERRY_IMPORT_COUNTER | FERRY_IMPORT_ENABLE_PEER),
	IOCTL(PEER_ACCESS, peer_access, reserved, true, FERRY_PEER_ENABLE | FERRY_PEER_DISABLE),
	IOCTL(LINK_CONFIG, link_config, bytes_per_second, false, FERRY_LINK_DOWN),
	IOCTL(STATS, stats, out_link_ops, true, 0),
	IOCTL(LIST, list, out_count, true, FERRY_LIST_SAME_MACHINE | FERRY_LIST_OWN_MEMORY),
	IOCTL(DEVICE_CONFIG, device_config, out_used, true, 0),
	IOCTL(PORT_CREATE, port_create, out_handle, true, 0),
	IOCTL(PORT_TAKE, port_take, reserved, true, 0),
	IOCTL(PORT_FINISH, port_finish, detail, false, FERRY_FINISH_AGREED),
	IOCTL(MAILBOX_OPEN, mailbox_open, reserved, true, 0),
	IOCTL(MAILBOX_WITHDRAW, mailbox_withdraw, meeting, true, 0),
};

int ferry_call_reply(struct ferry_call *call)
{
	call->replied = true;
	return copy_to_user(call->user_args, call->args, call->reply_size) ? -EFAULT : 0;
}

static long ferry_ioctl(struct file *file, unsigned int command, unsigned long argument)
{
	const struct ferry_ioctl *ioctl;
	union ferry_args args;
	struct ferry_call call = {
		.client = file->private_data,
		.args = &args,
		.user_args = (void __user *)argument,
	};
	unsigned int number = command - FERRY_IOCTL_INFO;
	u32 size;
	int ret;

	if (number >= ARRAY_SIZE(ioctls))
		return -ENOTTY;
	ioctl = &ioctls[array_index_nospec(number, ARRAY_SIZE(ioctls))];

	if (get_user(size, (u32 __user *)call.user_args))
		return -EFAULT;
	if (size < ioctl->min_size)
		return -EINVAL;
	if (size > PAGE_SIZE)
		return -E2BIG;
	ret = copy_struct_from_user(&args, min_t(size_t, ioctl->size, sizeof(args)),
				    call.user_args, size);
	if (ret)
		return ret;
	if (args.header.flags & ~ioctl->flags)
		return -EOPNOTSUPP;
	call.reply_size = min_t(size_t, size, ioctl->size);

	ret = ioctl->handler(&call);
	/* Reply after a failure too, because some outputs explain it. */
	if (ioctl->replies && (ret || !call.replied))
		ret = ferry_call_reply(&call) ?: ret;
	if (call.created)
		ferry_call_settle_handle(&call, !ret);
	return ret;
}

static int ferry_mmap(struct file *file, struct vm_area_struct *vma)
{
	u64 offset = (u64)vma->vm_pgoff << PAGE_SHIFT;
	/* A FERRY_MMAP_PAGE() is an odd number of pages, which no FERRY_MMAP_OFFSET() is. */
	bool in_pages = (vma->vm_pgoff & 1) && vma->vm_pgoff <= U32_MAX;
	u32 handle = in_pages ? vma->vm_pgoff / 2 : upper_32_bits(offset);
	struct ferry_object *object;
	int ret;

	if (!(vma->vm_flags & VM_SHARED) || (!in_pages && lower_32_bits(offset)))
		return -EINVAL;
	object = ferry_object_lookup(file->private_data, handle,
				     FERRY_BUFFER | FERRY_QUEUE | FERRY_MAILBOX);
	if (!object)
		return in_pages ? -EINVAL : -ENOENT;
	if (object->type == FERRY_QUEUE)
		ret = ferry_queue_mmap(to_queue(object), vma);
	else if (object->type == FERRY_MAILBOX)
		ret = ferry_mailbox_mmap(object, vma);
	else
		ret = ferry_buffer_mmap(to_buffer(object), vma);
	/* A release takes locks that must not nest inside the mmap lock. */
	ferry_object_put_atomic(object);
	return ret;
}

static int ferry_open(struct inode *inode, struct file *file)
{
	struct ferry_client *client = kzalloc(sizeof(*client), GFP_KERNEL_ACCOUNT);

	if (!client)
		return -ENOMEM;
	client->user = ferry_user_get();
	if (!client->user) {
		kfree(client);
		return -ENOMEM;
	}
	kref_init(&client->kref);
	client->pid = get_pid(task_tgid(current));
	xa_init_flags(&client->handles, XA_FLAGS_ALLOC1 | XA_FLAGS_ACCOUNT);
	spin_lock_init(&client->links_lock);
	INIT_WORK(&client->revocation_work, ferry_sweep_client);

	file->private_data = client;
	file->f_mapping = ferry_mapping();

	spin_lock(&clients_lock);
	list_add_tail(&client->node, &clients);
	spin_unlock(&clients_lock);
	return nonseekable_open(inode, file);
}

static void free_client(struct kref *kref)
{
	struct ferry_client *client = container_of(kref, struct ferry_client, kref);

	spin_lock(&clients_lock);
	list_del(&client->node);
	spin_unlock(&clients_lock);
	ferry_user_put(client->user);
	put_pid(client->pid);
	kfree(client);
}

void ferry_client_put(struct ferry_client *client)
{
	kref_put(&client->kref, free_client);
}

static int ferry_flush(struct file *file, fl_owner_t files)
{
	if (current->flags & PF_EXITING)
		ferry_pools_exit(files);
	return 0;
}

static int ferry_release(struct inode *inode, struct file *file)
{
	struct ferry_client *client = file->private_data;

	WRITE_ONCE(client->released, true);
	ferry_destroy_all_handles(client);
	ferry_machine_leave(client);
	/* A mapping may have kept the file open, and then the exit has flushed nothing. */
	if (current->flags & PF_EXITING)
		ferry_pools_exit(NULL);
	else
		ferry_await_writes(&client->writes);
	ferry_pool_put(rcu_dereference_protected(client->pool, true));
	ferry_client_put(client);
	return 0;
}

/* Drop the reference to @client, and return one to the next. NULL begins and ends the list. */
static struct ferry_client *next_client(struct ferry_client *client)
{
	struct ferry_client *next = list_prepare_entry(client, &clients, node), *found = NULL;

	spin_lock(&clients_lock);
	list_for_each_entry_continue(next, &clients, node) {
		if (kref_get_unless_zero(&next->kref)) {
			found = next;
			break;
		}
	}
	spin_unlock(&clients_lock);
	if (client)
		ferry_client_put(client);
	return found;
}

void ferry_visit_clients(void (*visit)(struct ferry_client *client, void *data), void *data)
{
	struct ferry_client *client = NULL;

	while ((client = next_client(client))) {
		if (!READ_ONCE(client->released) && !fatal_signal_pending(current))
			visit(client, data);
		cond_resched();
	}
}

static const struct file_operations ferry_fops = {
	.owner = THIS_MODULE,
	.open = ferry_open,
	.flush = ferry_flush,
	.release = ferry_release,
	.unlocked_ioctl = ferry_ioctl,
	.compat_ioctl = compat_ptr_ioctl,
	.mmap = ferry_mmap,
	.get_unmapped_area = thp_get_unmapped_area,
};

static struct miscdevice ferry_device = {
	.minor = MISC_DYNAMIC_MINOR,
	.name = "ferry",
	.fops = &ferry_fops,
	.mode = 0600,
	.groups = ferry_device_groups,
};

static int __init ferry_init(void)
{
	int ret;

	/* Mapping offsets and FIFO indices do not fit a 32-bit long. */
	BUILD_BUG_ON(BITS_PER_LONG != 64);

	ferry_workqueue = alloc_workqueue("ferry", WQ_UNBOUND | WQ_FREEZABLE, 0);
	if (!ferry_workqueue)
		return -ENOMEM;
	ret = ferry_mapping_init();
	if (ret)
		goto destroy_workqueue;
	ret = ferry_networks_init();
	if (ret)
		goto exit_mapping;
	ret = misc_register(&ferry_device);
	if (ret)
		goto exit_networks;
	return 0;

exit_networks:
	ferry_networks_exit();
exit_mapping:
	ferry_mapping_exit();
destroy_workqueue:
	destroy_workqueue(ferry_workqueue);
	return ret;
}
module_init(ferry_init);

static void __exit ferry_exit(void)
{
	misc_deregister(&ferry_device);
	/* File I/O has a reference to the module, so only cancelled work can be left. */
	ferry_wait_for_no_objects();
	ferry_wait_for_no_pools();
	destroy_workqueue(ferry_workqueue);
	ferry_networks_exit();
	ferry_mapping_exit();
}
module_exit(ferry_exit);

MODULE_DESCRIPTION("Software accelerator: batch queues, shared buffers and direct I/O");
MODULE_LICENSE("GPL");
